// The trigger that logs which rows of a prepared target change, whoever changes them. The entries commit with the
// changes, as unchecked entries of suspect_rows.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/preparation.h"

struct TriggerData;

namespace cdc::precheck {

// `flag` is the column that marks a deleted row, or empty. The old values of the `referenced` columns are logged too.
// Does nothing if the target has that very trigger.
void start_logging(Oid target, const std::string& flag, const std::vector<std::string>& referenced);

void log_change(const TriggerData& trigger);

// Stores what this transaction has logged so far. The commit does so by itself.
void flush_change_log();
bool take_logged_hint();  // whether this process has logged anything since the last call

// Describes the storage, the columns and the trigger of the check's tables. While it stays the same, a row's ctid means
// the same row and no change has escaped the log. Empty if a table is not being logged.
std::string fingerprint(Oid target, Oid parent);

}  // namespace cdc::precheck
