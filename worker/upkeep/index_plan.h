// Which indexes stand for the source's secondary indexes on a target. None is unique, since marked and kept rows may
// repeat a value, and none can refuse a value that the source's columns can hold. docs/indexes.md lists the forms.
#pragma once

#include <string>
#include <vector>

#include "worker/upkeep/mapped_table.h"

namespace cdc::upkeep {

struct PlannedIndex {
  std::string definition;  // with the fallback, as in catalog::Job
  // For a value that is longer than the source's type allows, as in a row that was marked before its column was
  // narrowed.
  std::string fallback{};
  const char* label = "idx";                  // the end of its name
  bool has_expressions = false;               // whose statistics only ANALYZE gathers
  std::vector<std::string> source_indexes{};  // that it serves
};

struct IndexPlan {
  std::vector<PlannedIndex> indexes;
  std::vector<std::string> omissions;  // a message for each index that is not copied, or only in part
};

// A route's target gets the indexes of all its shards. Call it with the target locked.
IndexPlan plan_indexes(const std::vector<MappedTable>& tables);

}  // namespace cdc::upkeep
