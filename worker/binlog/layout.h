// The layout of one table's rows in a row event: a table map, checked against the tracked definition. Both are needed.
// The map gives sizes, but not always signs, character sets or labels; the definition gives those, but may be stale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "worker/binlog/event.h"
#include "worker/schema/table.h"

namespace cdc::binlog {

// How one column is stored.
struct Field {
  enum class Encoding : std::uint8_t {
    kSigned,
    kUnsigned,  // also ENUM and SET
    kYear,
    kBit,
    kFloat,
    kDouble,
    kDecimal,
    kDate,
    kDateTime,
    kTimestamp,
    kTime,
    kOldDateTime,  // the old ones are from before MySQL 5.6 and MariaDB 10.1
    kOldTimestamp,
    kOldTime,
    kString,
    kPadded,  // logged without its trailing zero bytes
    kCompressed,
    kJson,
  };
  Encoding encoding = Encoding::kSigned;
  std::uint8_t width = 0;  // bytes of the value, or of the length before it
  std::uint8_t precision = 0;
  std::uint8_t scale = 0;
  std::uint16_t padded_size = 0;
  bool bare_doubles = false;  // as in JsonBinary

  static constexpr std::uint16_t kSkipped = 0xFFFF;
  std::uint16_t column = kSkipped;  // its index in schema::Table::columns, if it is one of those
};

struct TableLayout {
  std::vector<Field> fields;     // in the order of the row event
  std::size_t column_count = 0;  // of the schema::Table
};

struct Mismatch {
  std::string reason;  // such as: column "a" is int in the definition, but bigint in the binlog
};

// Throws Error if the map itself is malformed.
std::variant<TableLayout, Mismatch> make_layout(const TableMap& map, const schema::Table& table, const Format& format);

// Takes the ENUM and SET labels from a map that agrees with the table and has them (binlog_row_metadata=FULL), since
// SHOW CREATE TABLE prints some characters as "?". True if any changed.
bool adopt_labels(const TableMap& map, schema::Table& table, const Format& format);

// Notes in a table with denied columns how many columns its first table map has, so that make_layout notices when that
// number changes. True if the table changed.
bool adopt_column_count(const TableLayout& layout, schema::Table& table);

}  // namespace cdc::binlog
