// The settings of a server and a session that decide how a statement's text is to be read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/schema/error.h"

#include "worker/schema/table.h"

namespace cdc::schema {

// Bits of sql_mode, as a query event carries them.
inline constexpr std::uint64_t kRealAsFloat = 1ULL << 0;
inline constexpr std::uint64_t kAnsiQuotes = 1ULL << 2;
inline constexpr std::uint64_t kOracleMode = 1ULL << 9;
inline constexpr std::uint64_t kMaxDbMode = 1ULL << 12;
inline constexpr std::uint64_t kNoBackslashEscapes = 1ULL << 20;
inline constexpr std::uint64_t kStrictModes = 3ULL << 21;
inline constexpr std::uint64_t kPadCharToFullLength = 1ULL << 31;
inline constexpr std::uint64_t kEmptyStringIsNull = 1ULL << 32;  // on MariaDB only

struct Dialect {
  Flavor flavor = Flavor::kMySql;
  std::uint32_t version = 80400;  // as in a version comment: 50720, 101106
  std::uint64_t sql_mode = 0;
  std::string database;  // the session's default
  bool lower_case_table_names = false;
  bool explicit_defaults_for_timestamp = true;
  std::vector<std::uint16_t>
      default_collations{};  // the ids of those that the session made their character set's default
};

}  // namespace cdc::schema
