// PostgreSQL's errors for a row that does not fit a page, and for values that do not fit an index. Both have one
// SQLSTATE, and their remedies differ.
#pragma once

#include "worker/pg/error.h"
#include "worker/store/target_info.h"

namespace cdc::store {

bool is_row_too_big(const pg::Error& error);
// Such an error names the index in constraint_name, unless the entry is larger than a page.
bool is_index_entry_too_big(const pg::Error& error);

// Adds a hint with the remedy to either error. It reads no catalog, so it may be called before the abort.
void explain_size_limit(pg::Error& error, const TargetInfo& target);

}  // namespace cdc::store
