// Applies changes to a table that holds a bag of rows: a result, or the state table of a kRows or kGroups.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/queries/round.h"

namespace cdc::queries {

// It has the column _cdc_key, with an index. A row that goes and one that comes with the same key are an update.
struct BagTable {
  std::string name;                  // with its schema, quoted
  std::vector<std::string> columns;  // quoted
  Oid relation = 0;                  // set for a result, whose writes other queries may observe
  catalog::OnDelete on_delete = catalog::OnDelete::kHard;
  std::string deleted{};  // the marks, quoted; empty if there are none
  std::string deleted_at{};
  bool has_kept = false;    // it has the column _cdc_kept
  bool has_unique = false;  // a user's index

  std::string is_current() const;  // the condition that a row is neither marked nor kept
};

// `fields` are those of `changes`: _cdc_key, and then one for each of the columns. Returns how many rows it wrote.
std::int64_t write_changes(Round& round, const BagTable& table, const Changes& changes, const Fields& fields);

Fields with_key(Fields fields);

}  // namespace cdc::queries
