// A history table as the catalog describes it, and the searches for a moment in it. Times and positions grow with `id`,
// so each search is a bisection of the primary key, and needs no index of its own.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "worker/history/reading.h"

namespace cdc::recovery {

using catalog::RecordId;

struct RecordedTable {
  history::Track track;
  std::optional<catalog::Mapping> mapping;  // unset once it has been removed
  std::vector<catalog::HistorySpan> spans;
};

// Where a record stands in the binlog.
struct Stamp {
  RecordId id = 0;
  binlog::Position position;
  std::string gtid;
  TimestampTz effective_at = 0;  // 0 unless a transaction of the binlog wrote it
};

// The records with after < id <= last.
struct IdRange {
  RecordId after = 0;
  RecordId last = 0;
};

enum class Among { kAllRecords, kTransactions };

class Recorded {
 public:
  explicit Recorded(Oid history);

  Oid history() const { return history_; }
  const std::list<RecordedTable>& tables() const { return tables_; }
  IdRange ids_of(const catalog::HistorySpan& span) const;

  // The searches look only at the records of one source, and read them as the table's owner.
  std::optional<Stamp> first_in(const std::string& source, IdRange range, Among among) const;
  // The last record that is not `is_late`, or range.after. `is_late` must not turn false again within the range.
  RecordId bisect(const std::string& source, IdRange range, Among among,
                  const std::function<bool(const Stamp&)>& is_late) const;
  // The ranges within which the source's positions only grow. A failover or a reset of the binlog begins another.
  std::vector<IdRange> binlogs_of(const std::string& source) const;
  std::optional<Stamp> bisect_for_gtid(const std::string& source, const std::string& gtid) const;  // may miss it
  std::optional<Stamp> scan_for_gtid(const std::string& source, const std::string& gtid) const;

 private:
  std::optional<Stamp> first_where(const std::string& source, const std::string& condition,
                                   std::vector<pg::Param> params) const;

  Oid history_;
  std::list<RecordedTable> tables_;
  RecordId last_id_ = 0;
};

// The table that holds the target's history, or held it until history was turned off. Raises if there is none.
Oid history_of(Oid target);
// Raises unless the current role holds each privilege on the history table.
void require_privileges(Oid history, const std::vector<std::string>& privileges);
// Raises if records were deleted other than by purge_history and erase.
void require_no_lost_records(const Recorded& recorded);
std::vector<Oid> histories_of_source(const std::string& source);

}  // namespace cdc::recovery
