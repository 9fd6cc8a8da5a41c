// Names and records the <column>_former columns of a target.
#include "worker/setup/former_columns.h"

#include <algorithm>
#include <string_view>

#include "worker/catalog/owned.h"
#include "worker/setup/relation.h"

namespace cdc::setup {
namespace {

// For a target with no record, as version 0.1.0 left it.
bool has_former_suffix(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem.ends_with(stem == name ? "_former" : "_former_");
}

}  // namespace

std::string spare_column_name(Oid target, const std::string& column) {
  const auto columns = columns_of(target);
  for (int n = 1;; ++n) {
    std::string spare = with_suffix({"", column}, n == 1 ? "_former" : "_former_" + std::to_string(n)).name;
    if (find_exact(columns, spare) == nullptr) return spare;
  }
}

std::string new_former_column(Oid target, const std::string& column) {
  std::vector<std::string> names = former_columns(target);
  names.push_back(spare_column_name(target, column));
  catalog::record_former_columns(target, names);
  return names.back();
}

std::vector<std::string> former_columns(Oid target) {
  const auto recorded = catalog::owned_objects(target).former_columns;
  std::vector<std::string> names;
  if (recorded && recorded->empty()) return names;
  for (const auto& column : columns_of(target)) {
    if (recorded ? std::ranges::count(*recorded, column.name) != 0 : has_former_suffix(column.name)) {
      names.push_back(column.name);
    }
  }
  return names;
}

}  // namespace cdc::setup
