// The columns as a table map describes them. Which of the optional facts it has depends on binlog_row_metadata.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/binlog/event.h"

namespace cdc::binlog {

enum class WireType : std::uint8_t {
  kTiny = 1,
  kShort = 2,
  kLong = 3,
  kFloat = 4,
  kDouble = 5,
  kNull = 6,
  kOldTimestamp = 7,
  kLongLong = 8,
  kInt24 = 9,
  kDate = 10,
  kOldTime = 11,
  kOldDateTime = 12,
  kYear = 13,
  kVarChar = 15,
  kBit = 16,
  kTimestamp = 17,
  kDateTime = 18,
  kTime = 19,
  kTypedArray = 20,  // the hidden column of a multi-valued index
  kCompressedBlob = 140,
  kCompressedVarChar = 141,
  kVector = 242,
  kJson = 245,
  kDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kChar = 254,
  kGeometry = 255,
};

struct MappedColumn {
  WireType type{};
  // The most bytes of a CHAR or VARCHAR, digits of a DECIMAL, bits of a BIT, bytes of an ENUM or SET, and bytes of the
  // length of a BLOB and its kin.
  std::uint32_t length = 0;
  std::uint8_t scale = 0;
  std::optional<bool> is_unsigned;
  std::uint32_t collation = 0;
  std::optional<std::string_view> name;
  std::optional<std::vector<std::string_view>> labels;  // in the column's character set
};

std::vector<MappedColumn> parse_columns(const TableMap& map, const Format& format);

}  // namespace cdc::binlog
