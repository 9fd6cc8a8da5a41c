// Parses a position or a GTID, and finds the transaction that it names in a source's histories.
#include "worker/recovery/transactions.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

namespace cdc::recovery {
namespace {

bool is_gtid(const std::string& text) {
  return pg::query(R"(SELECT $1 ~ '^([0-9]+-[0-9]+-|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(:[a-z_][a-z0-9_]*)?:))"
                   R"([0-9]+$')",
                   {text})
      .at(0)
      .boolean(0);
}

}  // namespace

std::optional<TransactionName> parse_transaction(const std::string& text) {
  const std::string trimmed = boost::trim_copy(text, std::locale::classic());
  if (std::string lower = boost::to_lower_copy(trimmed, std::locale::classic()); is_gtid(lower)) {
    return TransactionName{std::move(lower), std::nullopt};
  }
  const std::optional<binlog::Position> position = binlog::parse_position(trimmed);
  if (!position || position->file.empty()) return std::nullopt;
  return TransactionName{binlog::to_string(*position), position};
}

void throw_not_a_transaction(const std::string& text) {
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  pg::quote_text(text) + " is not the position or GTID of a transaction", "",
                  "Take the column position or gtid of a history record, such as 'binlog.000002:1234'.");
}

Transaction transaction_of(const Recorded& recorded, const std::string& source, const Stamp& stamp) {
  Transaction transaction{stamp.position, stamp.effective_at, std::nullopt};
  for (const RecordedTable& table : recorded.tables()) {
    for (const catalog::HistorySpan& span : table.spans) {
      if (table.track.source != source || span.ended_by != catalog::SpanEnd::kBinlog || span.last_id < stamp.id)
        continue;
      transaction.binlog_ended_at = std::min(transaction.binlog_ended_at.value_or(span.until.at), span.until.at);
    }
  }
  return transaction;
}

std::optional<Transaction> find_gtid(const std::string& source, const std::string& gtid, Oid likely) {
  std::vector<Oid> histories = histories_of_source(source);
  std::stable_partition(histories.begin(), histories.end(), [&](Oid history) { return history == likely; });
  for (const auto search : {&Recorded::bisect_for_gtid, &Recorded::scan_for_gtid}) {
    for (const Oid history : histories) {
      const Recorded recorded(history);
      if (const auto stamp = (recorded.*search)(source, gtid)) return transaction_of(recorded, source, *stamp);
    }
  }
  return std::nullopt;
}

bool covers_start(const catalog::HistorySpan& span, const Transaction& transaction) {
  // Files are ordered by their number alone, so another server's name could seem to lie within the span.
  const auto base_name = [](const std::string& file) { return file.substr(0, file.rfind('.')); };
  const std::string name = base_name(transaction.position.file);
  if (name != base_name(span.from.position.file) && name != base_name(span.until.position.file)) return false;
  if (transaction.position <= span.from.position) return false;
  if (span.ended_by && transaction.position > span.until.position) return false;

  const bool is_of_earlier_binlog = span.ended_by && span.until.at < transaction.effective_at;
  // A span of the transaction's own binlog can begin within the second in which that binlog ended.
  const bool is_of_later_binlog = transaction.binlog_ended_at && span.from.at >= *transaction.binlog_ended_at &&
                                  !(span.ended_by && span.until.at <= *transaction.binlog_ended_at);
  return !is_of_earlier_binlog && !is_of_later_binlog;
}

}  // namespace cdc::recovery
