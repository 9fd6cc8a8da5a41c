// What PostgreSQL's catalogs say of a relation. Like all of setup/, these functions expect a safe search_path.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/types.h"
#include "worker/values/types.h"

namespace cdc::setup {

struct RelationName {
  std::string schema;
  std::string name;
  bool operator==(const RelationName&) const = default;
};
std::string quoted(const RelationName& name);
// The name with the suffix, for which it is cut if need be.
RelationName with_suffix(const RelationName& name, std::string_view suffix);

Oid find_relation(const RelationName& name);  // 0 if there is none
RelationName name_of(Oid relation);
bool has_foreign_rows(Oid relation);  // it is a foreign table, or has one as a partition

struct TargetColumn {
  std::string name;
  values::PgType type;
  bool generated = false;
  bool needs_value = false;  // NOT NULL, and nothing fills it
};
std::vector<TargetColumn> columns_of(Oid relation);
const TargetColumn* find_exact(const std::vector<TargetColumn>& columns, std::string_view name);

struct TargetIndex {
  std::string name;
  std::string constraint;            // if the index stands behind one
  std::vector<std::string> columns;  // an expression is an empty name
  bool primary = false;
  bool finds_one_row = false;  // unique, valid, immediate and not partial
  bool finds_rows = false;     // a valid B-tree that is not partial
  bool stands_in = false;      // the extension made it in place of a primary key
};
std::vector<TargetIndex> indexes_of(Oid relation);
// Records that the index of this name, which is about to be made or renamed, stands in for the primary key.
void record_stand_in(Oid relation, const std::string& index);

std::string column_list(const std::vector<std::string>& names);  // quoted, with commas

}  // namespace cdc::setup
