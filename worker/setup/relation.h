// Finding and naming relations. Their columns and indexes are described by store/relation_info.h. Like all of setup/,
// these functions expect a safe search_path.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/types.h"
#include "worker/store/relation_info.h"

namespace cdc::setup {

using store::columns_of;
using store::find_exact;
using store::indexes_of;
using store::TargetColumn;
using store::TargetIndex;

struct RelationName {
  std::string schema;
  std::string name;
  bool operator==(const RelationName&) const = default;
};
std::string quoted(const RelationName& name);
// Appends the suffix, truncating the name first if the result would exceed NAMEDATALEN.
RelationName with_suffix(const RelationName& name, std::string_view suffix);

Oid find_relation(const RelationName& name);  // 0 if there is none
RelationName name_of(Oid relation);
bool has_foreign_rows(Oid relation);  // it is a foreign table, or has one as a partition

// Records that the index of this name, which is about to be made or renamed, stands in for the primary key.
void record_stand_in(Oid relation, const std::string& index);

std::string column_list(const std::vector<std::string>& names);  // quoted, with commas

}  // namespace cdc::setup
