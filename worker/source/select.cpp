// Conditions are written so that MySQL seeks: (a, b) > (x, y) scans, and so does > on an ENUM.
#include "worker/source/select.h"

#include <algorithm>
#include <cassert>

#include "worker/source/fields.h"

namespace cdc::source {
namespace {

using schema::Type;

// A larger SET has too many values to list.
constexpr std::size_t kMostListedSetLabels = 10;

void join(std::string& list, std::string_view separator, std::string_view item) {
  if (!list.empty()) list += separator;
  list += item;
}

// MySQL compares a SET as a signed number, or as a double, but sorts it unsigned.
std::string operand(const schema::Column& column, const binlog::Value& value) {
  constexpr std::size_t kExactBits = 53;
  const bool wide = column.type == Type::kSet && column.labels.size() > kExactBits;
  return wide && std::holds_alternative<std::uint64_t>(value) ? select_expression(column) : schema::quote(column.name);
}

std::string equal(const schema::Column& column, const binlog::Value& value) {
  return operand(column, value) + " = " + value_literal(column, value);
}

std::string beyond(const schema::Column& column, const binlog::Value& value, bool greater) {
  const auto* number = std::get_if<std::uint64_t>(&value);
  const bool is_enum = column.type == Type::kEnum;
  const bool is_small_set = column.type == Type::kSet && column.labels.size() <= kMostListedSetLabels;
  if (number == nullptr || !(is_enum || is_small_set)) {
    return operand(column, value) + (greater ? " > " : " < ") + value_literal(column, value);
  }
  const std::uint64_t end = is_enum ? column.labels.size() + 1 : std::uint64_t{1} << column.labels.size();
  std::string list;
  for (std::uint64_t i = 0; i < end; ++i) {
    if (greater ? i > *number : i < *number) join(list, ",", std::to_string(i));
  }
  return list.empty() ? "FALSE" : schema::quote(column.name) + " IN (" + list + ")";
}

}  // namespace

Select::Select(const Connection& connection, const ChunkRequest& request)
    : table_(request.table), index_(schema::key_index(table_)), from_(schema::quote(table_.name)) {
  const std::vector<std::size_t> key = schema::key_columns(table_);
  // Older servers take DESC in a definition and ignore it.
  const bool can_descend = connection.version() >= (connection.flavor() == schema::Flavor::kMySql ? 80000 : 100800);
  for (std::size_t i = 0; i < key.size(); ++i) parts_.push_back({key[i], can_descend && index_->parts[i].descending});
  matched_ = request.match_columns.empty() ? key : request.match_columns;
  if (index_ != nullptr && !index_->hashed && request.match_columns.empty()) {
    const bool primary = index_->kind == schema::Index::Kind::kPrimary;
    from_ += " FORCE INDEX (" + (primary ? "PRIMARY" : schema::quote(index_->name)) + ")";
  }
  for (std::size_t i = 0; i < table_.columns.size(); ++i) {
    if (request.wanted.empty() || request.wanted.at(i) || std::find(key.begin(), key.end(), i) != key.end()) {
      selected_.push_back(i);
      join(columns_, ", ", select_expression(table_.columns[i]));
    }
  }
  if (columns_.empty()) columns_ = "1";
}

std::string Select::order() const {
  std::string list;
  for (const Part& part : parts_) {
    join(list, ", ", schema::quote(table_.columns[part.column].name) + (part.descending ? " DESC" : ""));
  }
  return " ORDER BY " + list;
}

bool Select::index_is_ordered() const {
  assert(index_ != nullptr);
  return std::all_of(index_->parts.begin(), index_->parts.end(), [](const auto& part) { return part.prefix == 0; });
}

bool Select::has_large_values() const {
  return std::any_of(selected_.begin(), selected_.end(), [&](std::size_t i) {
    const Type type = table_.columns[i].type;
    return type == Type::kText || type == Type::kBlob || type == Type::kJson || type == Type::kGeometry;
  });
}

std::string Select::compare(std::span<const binlog::Value> key, bool later) const {
  if (key.size() != parts_.size()) throw Error(Error::Kind::kChanged, "the cursor is of another key than the table's");
  std::string alternatives;
  std::string same_so_far;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const schema::Column& column = table_.columns[parts_[i].column];
    std::string alternative = same_so_far;
    join(alternative, " AND ", beyond(column, key[i], later != parts_[i].descending));
    join(alternatives, " OR ", alternative);
    join(same_so_far, " AND ", equal(column, key[i]));
  }
  if (!later) join(alternatives, " OR ", same_so_far);
  return "(" + alternatives + ")";
}

std::string Select::among(std::span<const std::string> packed_keys) const {
  std::string alternatives;
  for (const std::string& packed : packed_keys) {
    const Key key = binlog::unpack(packed);
    if (key.size() != matched_.size()) throw Error(Error::Kind::kChanged, "a key is not of the table's form");
    std::string all;
    for (std::size_t i = 0; i < key.size(); ++i) join(all, " AND ", equal(table_.columns.at(matched_[i]), key[i]));
    join(alternatives, " OR ", all);
  }
  return alternatives.empty() ? "FALSE" : "(" + alternatives + ")";
}

std::string Select::key_columns() const {
  std::string list;
  for (const Part& part : parts_) join(list, ", ", select_expression(table_.columns[part.column]));
  return list;
}

std::string Select::pack_key_fields(RawRow fields) const {
  binlog::Arena arena;
  Key key;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    key.push_back(parse_field(table_.columns[parts_[i].column], fields[i], arena));
  }
  return binlog::pack(key);
}

Chunk Select::empty_chunk() const {
  Chunk chunk;
  chunk.width = table_.columns.size();
  chunk.arena = std::make_unique<binlog::Arena>();
  return chunk;
}

std::size_t Select::append(Chunk& chunk, RawRow fields) const {
  assert(chunk.width == table_.columns.size());
  const std::size_t first = chunk.values.size();
  chunk.values.resize(first + chunk.width);
  std::size_t bytes = chunk.width * sizeof(binlog::Value);
  for (std::size_t i = 0; i < selected_.size(); ++i) {
    chunk.values[first + selected_[i]] = parse_field(table_.columns[selected_[i]], fields[i], *chunk.arena);
    bytes += fields[i].size();
  }
  return bytes;
}

std::string Select::pack_key(std::span<const binlog::Value> row) const {
  Key key;
  for (const Part& part : parts_) key.push_back(row[part.column]);
  return binlog::pack(key);
}

void require_same_server(const Connection& connection, const ChunkRequest& request) {
  if (!request.low_watermark.server.empty() && request.low_watermark.server != connection.identity()) {
    throw Error(Error::Kind::kConnectionLost,
                "the server at " + address(connection.options()) + " is not the one whose binlog is being read");
  }
}

}  // namespace cdc::source
