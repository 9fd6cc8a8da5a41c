// Stores the row changes of an undo as bytes, and writes the conditions that find their rows in MySQL.
#include "worker/recovery/row_changes.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cstring>

#include "worker/pg/records.h"

namespace cdc::recovery {
namespace {

struct ChangeHeader {
  const ChangedTable* table;
  bool is_cascade, has_before, has_after;
};

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void add_condition(std::string& conditions, const std::string& condition) {
  conditions += (conditions.empty() ? "" : " AND ") + condition;
}

}  // namespace

bool RowChange::changes(const Columns& columns) const {
  return !before || !after ||
         std::ranges::any_of(columns, [&](std::size_t i) { return (*before)[i].literal != (*after)[i].literal; });
}

void append_change(const RowChange& change, std::string& bytes) {
  bytes += bytes_of(ChangeHeader{change.table, change.is_cascade, change.before.has_value(), change.after.has_value()});
  for (const std::optional<Image>* image : {&change.before, &change.after}) {
    if (!*image) continue;
    for (const MySqlValue& value : **image) {
      pg::append_record(bytes, value.literal);
      pg::append_record(bytes, value.digest);
      pg::append_record(bytes, bytes_of(value.hash));
    }
  }
}

RowChange read_change(std::string_view bytes) {
  ChangeHeader header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  std::vector<std::string_view> fields;
  pg::for_each_record(bytes.substr(sizeof header), [&](std::string_view field) { fields.push_back(field); });
  std::size_t next = 0;
  const auto read_image = [&](bool is_there) -> std::optional<Image> {
    if (!is_there) return std::nullopt;
    Image image(header.table->definition->columns.size());
    for (MySqlValue& value : image) {
      value.literal = fields.at(next++);
      value.digest = fields.at(next++);
      std::memcpy(&value.hash, fields.at(next++).data(), sizeof value.hash);
    }
    return image;
  };
  return {header.table, header.is_cascade, read_image(header.has_before), read_image(header.has_after)};
}

void append_ordered(std::uint64_t number, std::string& bytes) {
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
}

bool has_values(const Image& image, const Columns& columns) {
  return std::ranges::all_of(columns, [&](std::size_t i) { return image[i].is_known() && !image[i].is_null(); });
}

std::uint64_t hash_of(const void* owner, const Image& image, const Columns& columns) {
  std::size_t hash = std::hash<std::string_view>()(bytes_of(owner));
  for (const std::size_t column : columns) boost::hash_combine(hash, image[column].hash);
  return hash;
}

std::string columns_condition(const schema::Table& table, const Columns& columns, const Image& image,
                              const Columns& image_columns, Match match) {
  std::string conditions;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const schema::Column& column = table.columns[columns[i]];
    const std::string is_equal = is_equal_sql(column, image[image_columns[i]]);
    const std::string is_same = is_same_sql(column, image[image_columns[i]]);
    add_condition(conditions, is_equal);
    if (match == Match::kExactly && is_same != is_equal) add_condition(conditions, is_same);
  }
  return conditions;
}

std::string row_condition(const ChangedTable& table, const Image& image) {
  const schema::Table& definition = *table.definition;
  std::string conditions = columns_condition(definition, table.key, image, table.key, Match::kExactly);
  for (std::size_t i = 0; i < image.size(); ++i) {
    const schema::Column& column = definition.columns[i];
    if (!image[i].is_known() || column.generated != schema::Generated::kNo || std::ranges::count(table.key, i) != 0) {
      continue;
    }
    add_condition(conditions, is_same_sql(column, image[i]));
  }
  return conditions.empty() ? "TRUE" : conditions;
}

}  // namespace cdc::recovery
