// Parses the column list of a Table_map event. Each optional metadata field (signedness, collations, labels) has
// entries only for columns of certain types, and MySQL and MariaDB differ in which.
#include "worker/binlog/table_map.h"

#include "worker/binlog/cursor.h"
#include "worker/binlog/decimal.h"

namespace cdc::binlog {
namespace {

using Selection = std::vector<MappedColumn*>;

void read_char(Cursor& in, MappedColumn& column) {
  using enum WireType;
  // The real type comes first, with two more bits of the length hidden in it, inverted.
  const std::uint8_t first = in.u8();
  column.type = static_cast<WireType>(first | 0x30);
  column.length = in.u8() | (~first & 0x30U) << 4;
  const bool fits = column.type == kChar || (column.length >= 1 && column.type == kEnum && column.length <= 2) ||
                    (column.length >= 1 && column.type == kSet && column.length <= 8);
  if (!fits) in.fail("a CHAR, ENUM or SET has an impossible size");
}

void skip_array_element(Cursor& in) {
  using enum WireType;
  const auto element = static_cast<WireType>(in.u8());
  if (element == kVarChar) in.skip(3);
  if (element == kDecimal) in.skip(2);
  if (element == kTime || element == kDateTime || element == kTimestamp) in.skip(1);
}

void read_parameters(Cursor& in, MappedColumn& column) {
  using enum WireType;
  switch (column.type) {
    case kTiny:
    case kShort:
    case kInt24:
    case kLong:
    case kLongLong:
    case kYear:
    case kNull:
    case kDate:
    case kOldTimestamp:
    case kOldTime:
    case kOldDateTime:
      return;
    case kFloat:
    case kDouble:
      return in.skip(1);
    case kTimestamp:
    case kDateTime:
    case kTime:
      column.scale = in.u8();
      if (column.scale > 6) in.fail("a time has more than six digits after the second");
      return;
    case kDecimal:
      column.length = in.u8();
      column.scale = in.u8();
      if (column.length == 0 || column.length > kMaxDecimalDigits || column.scale > column.length) {
        in.fail("a DECIMAL has an impossible size");
      }
      return;
    case kBit:
      column.length = in.u8();
      column.length += 8U * in.u8();
      if (column.length > 64) in.fail("a BIT has more than 64 bits");
      return;
    case kVarChar:
    case kCompressedVarChar:
      column.length = in.u16();
      return;
    case kBlob:
    case kCompressedBlob:
    case kGeometry:
    case kJson:
    case kVector:
      column.length = in.u8();
      if (column.length < 1 || column.length > 4) in.fail("a BLOB has an impossible size");
      return;
    case kChar:
    case kEnum:
    case kSet:
      return read_char(in, column);
    case kTypedArray:
      column.length = 4;
      return skip_array_element(in);
  }
  throw Error("a table map has a column of type " + std::to_string(static_cast<int>(column.type)) +
              ", which is not supported; rebuilding the table with ALTER TABLE ... FORCE replaces obsolete types");
}

Selection select(std::vector<MappedColumn>& columns, std::initializer_list<WireType> types) {
  Selection selected;
  for (MappedColumn& column : columns) {
    for (const WireType type : types) {
      if (column.type == type) selected.push_back(&column);
    }
  }
  return selected;
}

Selection select_strings(std::vector<MappedColumn>& columns, const Format& format) {
  using enum WireType;
  if (format.flavor == schema::Flavor::kMySql) return select(columns, {kChar, kVarChar, kBlob, kVector});
  return select(columns, {kChar, kVarChar, kBlob, kCompressedVarChar, kCompressedBlob, kGeometry});
}

void read_signs(Cursor in, const Selection& columns, const Format& format) {
  using enum WireType;
  std::uint8_t bits = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    // Not every 8.0 gives YEAR a bit, so there the bits after one cannot be placed.
    if (columns[i]->type == kYear && format.flavor == schema::Flavor::kMySql && format.version < 80033) return;
    if (i % 8 == 0) bits = in.u8();
    columns[i]->is_unsigned = (bits << (i % 8) & 0x80) != 0;
  }
}

// The commonest collation, and then the columns that have another.
void read_collation_exceptions(Cursor in, const Selection& columns) {
  const auto common = static_cast<std::uint32_t>(in.packed());
  for (MappedColumn* column : columns) column->collation = common;
  while (!in.empty()) {
    const std::uint64_t index = in.packed();
    if (index >= columns.size()) in.fail("it has a character set for a column that is not there");
    columns[index]->collation = static_cast<std::uint32_t>(in.packed());
  }
}

void read_collations(Cursor in, const Selection& columns) {
  for (MappedColumn* column : columns) column->collation = static_cast<std::uint32_t>(in.packed());
}

void read_labels(Cursor in, const Selection& columns) {
  for (MappedColumn* column : columns) {
    std::vector<std::string_view>& labels = column->labels.emplace();
    for (std::uint64_t count = in.packed(); count > 0; --count) labels.push_back(in.packed_bytes());
  }
}

void read_optional_fact(std::uint8_t kind, Cursor in, std::vector<MappedColumn>& columns, const Format& format) {
  using enum WireType;
  switch (kind) {
    case 1:
      return read_signs(
          in, select(columns, {kTiny, kShort, kInt24, kLong, kLongLong, kYear, kDecimal, kFloat, kDouble}), format);
    case 2:
      return read_collation_exceptions(in, select_strings(columns, format));
    case 3:
      return read_collations(in, select_strings(columns, format));
    case 4:
      for (MappedColumn& column : columns) column.name = in.packed_bytes();
      return;
    case 5:
      return read_labels(in, select(columns, {kSet}));
    case 6:
      return read_labels(in, select(columns, {kEnum}));
    case 10:
      return read_collation_exceptions(in, select(columns, {kEnum, kSet}));
    case 11:
      return read_collations(in, select(columns, {kEnum, kSet}));
    default:
      return;
  }
}

}  // namespace

std::vector<MappedColumn> parse_columns(const TableMap& map, const Format& format) {
  constexpr std::size_t kMaxColumns = 8192;  // twice what the servers allow
  Cursor in(map.columns, "Table_map event");
  const std::string_view types = in.packed_bytes();
  if (types.empty() || types.size() > kMaxColumns) in.fail("it has " + std::to_string(types.size()) + " columns");
  std::vector<MappedColumn> columns(types.size());
  Cursor parameters = in.part(in.packed());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    columns[i].type = static_cast<WireType>(types[i]);
    read_parameters(parameters, columns[i]);
  }
  if (!parameters.empty()) in.fail("it has parameters for no column");
  in.skip((columns.size() + 7) / 8);  // which may be NULL
  while (!in.empty()) {
    const std::uint8_t kind = in.u8();
    read_optional_fact(kind, in.part(in.packed()), columns, format);
  }
  return columns;
}

}  // namespace cdc::binlog
