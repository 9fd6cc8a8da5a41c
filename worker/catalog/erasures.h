// What remains of an erased row: an event that says who erased in which table, and in history_erasure the times and
// transactions of the records that are gone. Neither has a value of the row.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/sources.h"

namespace cdc::catalog {

// Call it before the records are deleted. It reads them as the current role.
void note_erasure(Oid history, const std::vector<std::string>& record_ids);
// In the name of the current role. A target that has no source any more has no events, so the server's log gets it.
void log_erasure(const std::vector<SourceId>& sources, Oid target);

// Whether an erased row may have been live at a moment that follows that record. `at` is 0 unless the moment is a time.
// It reads the history table as the current role.
bool may_lack_erased_rows(Oid history, std::int64_t last_id, TimestampTz at);
bool has_erased_records(Oid history, const std::string& position_or_gtid);

// The table <target>_deleted of a cut-over, or 0.
void record_deleted_table(Oid target, Oid deleted);
Oid find_deleted_table(Oid target);
// The same for the results of the continuous queries that read the target, also through other results.
struct DeletedResult {
  Oid table = 0;
  std::string deleted_at_column;  // empty if the result had no marks
};
void record_deleted_result(Oid target, const DeletedResult& deleted);
std::vector<DeletedResult> find_deleted_results(Oid target);
void rename_deleted_result_column(Oid table, const std::string& from, const std::string& to);

void forget_dropped_erasures();  // call it from the sql_drop event trigger

}  // namespace cdc::catalog
