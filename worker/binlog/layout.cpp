// Checks a table map against a definition. Every fact that both have must agree; the map alone gives the sizes.
#include "worker/binlog/layout.h"

#include <algorithm>
#include <bit>
#include <cassert>

#include "worker/binlog/charset.h"
#include "worker/binlog/table_map.h"
#include "worker/schema/charsets.h"

namespace cdc::binlog {
namespace {

using schema::Type;
using Encoding = Field::Encoding;

// What a table map can tell of a column's type, but for its sign.
struct LoggedType {
  WireType type{};
  std::uint64_t length = 0;
  int scale = 0;
  bool operator==(const LoggedType&) const = default;
};

std::string_view charset_of(const schema::Column& column) {
  return column.charset.empty() ? std::string_view("binary") : column.charset;
}

std::uint64_t bytes_for(std::uint64_t number) { return (std::bit_width(number) + 7) / 8; }

LoggedType expected_type(const schema::Column& column, const Format& format) {
  using enum WireType;
  const std::uint64_t bytes = column.length * schema::bytes_per_character(charset_of(column));
  switch (column.type) {
    case Type::kTinyInt:
      return {kTiny};
    case Type::kSmallInt:
      return {kShort};
    case Type::kMediumInt:
      return {kInt24};
    case Type::kInt:
      return {kLong};
    case Type::kBigInt:
      return {kLongLong};
    case Type::kYear:
      return {kYear};
    case Type::kDecimal:
      return {kDecimal, column.length, column.scale};
    case Type::kFloat:
      return {kFloat};
    case Type::kDouble:
      return {kDouble};
    case Type::kBit:
      return {kBit, column.length};
    case Type::kDate:
      return {kDate};
    case Type::kDateTime:
      return {kDateTime, 0, column.scale};
    case Type::kTimestamp:
      return {kTimestamp, 0, column.scale};
    case Type::kTime:
      return {kTime, 0, column.scale};
    case Type::kChar:
    case Type::kBinary:
      return {kChar, bytes};
    case Type::kVarChar:
    case Type::kVarBinary:
      return column.compressed ? LoggedType{kCompressedVarChar, bytes + 1} : LoggedType{kVarChar, bytes};
    case Type::kText:
    case Type::kBlob:
      return {column.compressed ? kCompressedBlob : kBlob, bytes_for(column.length)};
    case Type::kEnum:
      return {kEnum, column.labels.size() < 256 ? 1U : 2U};
    case Type::kSet:
      return {kSet, column.labels.size() > 32 ? 8 : (column.labels.size() + 7) / 8};
    case Type::kJson:
      return {kJson, 4};
    case Type::kGeometry:
      return {kGeometry, 4};
    case Type::kUuid:
    case Type::kInet6:
      return {kChar, 16};
    case Type::kInet4:
      return {kChar, 4};
    case Type::kVector:
      return format.flavor == schema::Flavor::kMySql ? LoggedType{kVector, 4} : LoggedType{kVarChar, column.length * 4};
  }
  return {};
}

// An old temporal type does not tell its scale.
LoggedType actual_type(const MappedColumn& mapped, const schema::Column& column) {
  using enum WireType;
  if (mapped.type == kOldDateTime) return {kDateTime, 0, std::clamp(column.scale, 0, 6)};
  if (mapped.type == kOldTimestamp) return {kTimestamp, 0, std::clamp(column.scale, 0, 6)};
  if (mapped.type == kOldTime) return {kTime, 0, std::clamp(column.scale, 0, 6)};
  return {mapped.type, mapped.length, mapped.scale};
}

std::string describe(const LoggedType& logged_type) {
  using enum WireType;
  const std::string length = std::to_string(logged_type.length);
  const std::string scale = std::to_string(logged_type.scale);
  switch (logged_type.type) {
    case kTiny:
      return "tinyint";
    case kShort:
      return "smallint";
    case kInt24:
      return "mediumint";
    case kLong:
      return "int";
    case kLongLong:
      return "bigint";
    case kYear:
      return "year";
    case kDecimal:
      return "decimal(" + length + "," + scale + ")";
    case kFloat:
      return "float";
    case kDouble:
      return "double";
    case kBit:
      return "bit(" + length + ")";
    case kDate:
      return "date";
    case kDateTime:
      return "datetime(" + scale + ")";
    case kTimestamp:
      return "timestamp(" + scale + ")";
    case kTime:
      return "time(" + scale + ")";
    case kChar:
      return "a fixed string of " + length + " bytes";
    case kVarChar:
      return "a string of up to " + length + " bytes";
    case kCompressedVarChar:
      return "a compressed string of up to " + length + " bytes";
    case kBlob:
      return "a text or blob with a " + length + "-byte length";
    case kCompressedBlob:
      return "a compressed text or blob with a " + length + "-byte length";
    case kEnum:
      return "a " + length + "-byte enum";
    case kSet:
      return "a " + length + "-byte set";
    case kJson:
      return "json";
    case kGeometry:
      return "geometry";
    case kVector:
      return "vector";
    default:
      return "of type " + std::to_string(static_cast<int>(logged_type.type));
  }
}

// The server shows "?" for a character that it lost.
bool is_intact_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > 0 && c < 0x7f && c != '?'; });
}

std::vector<std::string> utf8_labels(const std::vector<std::string_view>& stored, const schema::Column& column) {
  const CharsetConverter converter(charset_of(column));
  Arena arena;
  std::vector<std::string> labels;
  labels.reserve(stored.size());
  for (const std::string_view label : stored) labels.emplace_back(converter.to_utf8(label, arena).text);
  return labels;
}

std::string in_quotes(std::string_view text) {
  Arena arena;
  return '"' + std::string(clean_utf8(text, arena).text) + '"';
}

std::optional<Mismatch> compare(const MappedColumn& mapped, const schema::Column& column, const Format& format) {
  const auto differ = [&](const std::string& defined, const std::string& logged) {
    return Mismatch{"column " + in_quotes(column.name) + " " + defined + " in the definition, but " + logged +
                    " in the binlog"};
  };
  if (mapped.name && *mapped.name != column.name) return differ("has that name", in_quotes(*mapped.name));

  const LoggedType expected = expected_type(column, format);
  const LoggedType logged = actual_type(mapped, column);
  if (expected != logged) return differ("is " + describe(expected), describe(logged));

  if (schema::is_integer(column.type) && mapped.is_unsigned.value_or(column.is_unsigned) != column.is_unsigned) {
    return column.is_unsigned ? differ("is unsigned", "signed") : differ("is signed", "unsigned");
  }
  const std::string_view charset = charset_of_collation(mapped.collation, format.flavor);
  if (!charset.empty() && charset != charset_of(column)) {
    return differ("has the character set " + std::string(charset_of(column)), std::string(charset));
  }
  if (!mapped.labels) return std::nullopt;
  const std::vector<std::string> labels = utf8_labels(*mapped.labels, column);
  if (labels.size() != column.labels.size()) {
    return differ("has " + std::to_string(column.labels.size()) + " labels", std::to_string(labels.size()));
  }
  for (std::size_t i = 0; i < labels.size(); ++i) {
    // The definition may have lost other characters; adopt_labels corrects those.
    if (labels[i] != column.labels[i] && is_intact_ascii(column.labels[i]) && is_intact_ascii(labels[i])) {
      return differ("has the label " + in_quotes(column.labels[i]), in_quotes(labels[i]));
    }
  }
  return std::nullopt;
}

Field make_field(const MappedColumn& mapped, const schema::Column& column) {
  using enum WireType;
  const Encoding integer = column.is_unsigned ? Encoding::kUnsigned : Encoding::kSigned;
  const auto length = static_cast<std::uint8_t>(mapped.length);
  const std::uint8_t prefix = mapped.length > 255 ? 2 : 1;
  const auto old_scale = static_cast<std::uint8_t>(column.scale);
  switch (mapped.type) {
    case kTiny:
      return {integer, 1};
    case kShort:
      return {integer, 2};
    case kInt24:
      return {integer, 3};
    case kLong:
      return {integer, 4};
    case kLongLong:
      return {integer, 8};
    case kNull:
      return {Encoding::kUnsigned, 0};
    case kYear:
      return {Encoding::kYear};
    case kFloat:
      return {Encoding::kFloat};
    case kDouble:
      return {Encoding::kDouble};
    case kDecimal:
      return {Encoding::kDecimal, 0, length, mapped.scale};
    case kBit:
      return {Encoding::kBit, static_cast<std::uint8_t>((length + 7) / 8)};
    case kDate:
      return {Encoding::kDate};
    case kDateTime:
      return {Encoding::kDateTime, 0, 0, mapped.scale};
    case kTimestamp:
      return {Encoding::kTimestamp, 0, 0, mapped.scale};
    case kTime:
      return {Encoding::kTime, 0, 0, mapped.scale};
    case kOldDateTime:
      return {Encoding::kOldDateTime, 0, 0, old_scale};
    case kOldTimestamp:
      return {Encoding::kOldTimestamp, 0, 0, old_scale};
    case kOldTime:
      return {Encoding::kOldTime, 0, 0, old_scale};
    case kEnum:
    case kSet:
      return {Encoding::kUnsigned, length};
    case kChar:
      if (column.type == Type::kChar) return {Encoding::kString, prefix};
      return {Encoding::kPadded, prefix, 0, 0, static_cast<std::uint16_t>(mapped.length)};
    case kVarChar:
      return {Encoding::kString, prefix};
    case kCompressedVarChar:
      return {Encoding::kCompressed, prefix};
    case kBlob:
    case kGeometry:
    case kVector:
      return {Encoding::kString, length};
    case kCompressedBlob:
      return {Encoding::kCompressed, length};
    case kJson:
    case kTypedArray:
      return {Encoding::kJson, length};
  }
  return {};
}

std::size_t position_in_event(const schema::Table& table, std::size_t column) {
  if (!table.column_grants) return column;
  assert(table.column_grants->positions.size() == table.columns.size());
  return table.column_grants->positions[column];
}

std::optional<Mismatch> compare_counts(const std::vector<MappedColumn>& mapped, const schema::Table& table,
                                       const Format& format) {
  std::size_t least = table.columns.size();
  std::size_t most = least + schema::hidden_columns(table);
  if (schema::has_denied_columns(table)) {
    const std::size_t known = table.column_grants->logged_columns;
    least = known != 0 ? known : table.column_grants->positions.back() + 1;
    most = known != 0 ? known : mapped.size();
  } else if (format.has_implicit_keys && schema::key_index(table) == nullptr && mapped.size() > least &&
             mapped.back().type == WireType::kLongLong) {
    ++most;
  }
  if (mapped.size() >= least && mapped.size() <= most) return std::nullopt;
  return Mismatch{"the table has " + std::to_string(least) + " columns in the definition, but " +
                  std::to_string(mapped.size()) + " in the binlog"};
}

// In MariaDB's old temporal formats the size depends on the scale, which only the definition tells.
bool has_unknown_size(const MappedColumn& mapped, const Format& format) {
  using enum WireType;
  return format.flavor == schema::Flavor::kMariaDb &&
         (mapped.type == kOldDateTime || mapped.type == kOldTimestamp || mapped.type == kOldTime);
}

}  // namespace

std::variant<TableLayout, Mismatch> make_layout(const TableMap& map, const schema::Table& table, const Format& format) {
  const std::vector<MappedColumn> mapped = parse_columns(map, format);
  if (std::optional<Mismatch> mismatch = compare_counts(mapped, table, format)) return *mismatch;
  TableLayout layout;
  layout.column_count = table.columns.size();
  std::size_t column = 0;
  for (std::size_t i = 0; i < mapped.size(); ++i) {
    if (column == table.columns.size() || position_in_event(table, column) != i) {
      if (has_unknown_size(mapped[i], format)) {
        return Mismatch{"column " + std::to_string(i + 1) +
                        " has an old temporal format, which cannot be skipped without a grant on it"};
      }
      layout.fields.push_back(make_field(mapped[i], {}));
      continue;
    }
    if (std::optional<Mismatch> mismatch = compare(mapped[i], table.columns[column], format)) return *mismatch;
    Field& field = layout.fields.emplace_back(make_field(mapped[i], table.columns[column]));
    field.bare_doubles = format.version < 80000;
    field.column = static_cast<std::uint16_t>(column++);
  }
  assert(column == layout.column_count);
  return layout;
}

bool adopt_column_count(const TableLayout& layout, schema::Table& table) {
  if (!schema::has_denied_columns(table) || table.column_grants->logged_columns != 0) return false;
  table.column_grants->logged_columns = layout.fields.size();
  return true;
}

bool adopt_labels(const TableMap& map, schema::Table& table, const Format& format) {
  const std::vector<MappedColumn> mapped = parse_columns(map, format);
  bool changed = false;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    schema::Column& column = table.columns[i];
    const std::size_t position = position_in_event(table, i);
    if (position >= mapped.size() || !mapped[position].labels) continue;
    std::vector<std::string> labels = utf8_labels(*mapped[position].labels, column);
    if (labels.size() != column.labels.size() || labels == column.labels) continue;
    column.labels = std::move(labels);
    changed = true;
  }
  return changed;
}

}  // namespace cdc::binlog
