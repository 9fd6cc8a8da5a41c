// A source transaction as users name it: by the `position` or the `gtid` of its records.
#pragma once

#include <optional>
#include <string>

#include "worker/recovery/recorded.h"

namespace cdc::recovery {

struct TransactionName {
  std::string text;                          // as history spells it
  std::optional<binlog::Position> position;  // unset for a GTID
};
// Nothing if the text is neither. Letter case in a GTID, and white space around the text, do not matter.
std::optional<TransactionName> parse_transaction(const std::string& text);
[[noreturn]] void throw_not_a_transaction(const std::string& text);

struct Transaction {
  binlog::Position position;  // where it ends
  // A position can recur after a failover or a reset. If a record of the transaction is known, these tell which is
  // meant.
  TimestampTz effective_at = 0;
  std::optional<TimestampTz> binlog_ended_at;
};
Transaction transaction_of(const Recorded& recorded, const std::string& source, const Stamp& stamp);

// Looks in all histories of the source, and in `likely` first.
std::optional<Transaction> find_gtid(const std::string& source, const std::string& gtid, Oid likely = 0);

// Whether the span gives the rows as they were just before the transaction, if the worker has come that far.
bool covers_start(const catalog::HistorySpan& span, const Transaction& transaction);

}  // namespace cdc::recovery
