// The settings that say which columns, types and indexes a target gets. A rule stores them for the tables that it will
// map, and each mapping stores its own, since alter_table changes one target alone.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/spi.h"

namespace cdc::catalog {

enum class Types { kPlain, kNative };

std::string_view to_string(Types types);
Types parse_types(std::string_view text);  // raises unless it names one

// From a MySQL type or a table.column to a PostgreSQL type.
using Casts = std::map<std::string, std::string>;
Casts parse_casts(const std::string& json);  // raises unless it is an object of strings

struct TargetSettings {
  // Unset in a request or a rule: only a target that the extension creates gets them. A mapping has it set.
  std::optional<bool> copy_indexes;
  Types types = Types::kPlain;
  Casts casts;
  std::string time_zone;  // in which DATETIME values were written; empty if unknown
  std::vector<std::string> exclude_columns;

  bool operator==(const TargetSettings&) const = default;
};

// For the tables rule and mapping, which have the same columns for them.
inline constexpr const char* kSettingsColumns = "copy_indexes, types, casts, time_zone, exclude_columns";
std::string settings_values(std::size_t first_parameter);  // for those columns, from append_settings()
void append_settings(const TargetSettings& settings, std::vector<pg::Param>& params);
std::string selected_settings(const std::string& copy_indexes);  // a select list, with that expression first
TargetSettings read_settings(const pg::Record& row, std::size_t first_field);

}  // namespace cdc::catalog
