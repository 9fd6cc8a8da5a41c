// The part of alter_table and alter_database that changes a target's columns, types or indexes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// The arguments that make up catalog::TargetSettings. What is unset stays as it is.
struct SettingsChange {
  std::optional<bool> copy_indexes;
  std::optional<catalog::Types> types;
  std::optional<catalog::Casts> casts;
  std::optional<std::string> time_zone;
  std::optional<std::vector<std::string>> exclude_columns;

  bool is_empty() const { return !copy_indexes && !types && !casts && !time_zone && !exclude_columns; }
  catalog::TargetSettings applied_to(catalog::TargetSettings settings) const;
};

// Changes all mappings of one target, and the routes into it.
void change_settings(std::vector<catalog::Mapping>& target, Oid caller, SettingsChange change);

}  // namespace cdc::setup
