// Compares the rows that the records leave with those of the target, and appends the difference.
#include "worker/history/baseline.h"

#include <algorithm>
#include <cstdlib>

#include "worker/history/history.h"
#include "worker/history/reading.h"
#include "worker/history/recorded_types.h"
#include "worker/history/tracks.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/process.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

namespace cdc::history {
namespace {

// A trigger may change the values that the target stores, and the records then have the better ones.
enum class Compare { kRowsAndValues, kRows };

class Baseline {
 public:
  Baseline(const catalog::Mapping& mapping, const Track& track, const std::string& live_rows,
           const binlog::Position& applied)
      : track_(track) {
    const catalog::HistoryLayout& layout = track.layouts.back();
    const std::vector<store::TargetColumn> present = store::columns_of(mapping.target);
    const auto add = [&](const std::string& name, bool is_key) {
      const store::TargetColumn* column = store::find_exact(present, name);
      if (column == nullptr) {
        throw pg::Error(ERRCODE_UNDEFINED_COLUMN,
                        "target table " + pg::relation_name(mapping.target) + " has no column " + pg::quote_name(name));
      }
      if (is_key) key_.push_back(columns_.size());
      wanted_.push_back({name, recorded_type(column->type)});
      target_values_ += ", " + pg::quote_name(name) + "::" + wanted_.back().type;
      columns_.push_back(*column);
    };
    for (const char* constant : mapping.constant_columns()) add(constant, !layout.key.empty());
    for (const auto& column : layout.columns) add(column.target, std::ranges::count(layout.key, column.number) != 0);
    target_values_ += " FROM " + pg::relation_name(mapping.target) + " WHERE " + live_rows;
    change_source_.committed_at = pg::now();
    change_source_.binlog_file = applied.file;
    change_source_.binlog_offset = applied.offset;
  }

  void write_all() { write("SELECT 1::bigint, false, false" + target_values_); }

  // Raises a data exception if a row of the history cannot be read in today's columns, or lacks its key.
  void write_differences(catalog::RecordId last_id, Compare compare) {
    const std::string values = value_names(columns_.size());
    const std::string row = "ROW(0" + values + ")::text COLLATE \"C\"";
    std::string key;
    for (const std::size_t entry : key_) key += ", c" + std::to_string(entry);
    const std::string is_unreadable = "partial OR lossy IS NOT NULL OR num_nulls(0" + key + ") > 0";
    key = "ROW(0" + key + ")::text COLLATE \"C\"";
    const std::string both = "SELECT -copies AS copies, " + is_unreadable + " AS unreadable" + values + " FROM (" +
                             live_rows_sql({{&track_, track_.layout, track_.base_id, last_id}}, wanted_) +
                             ") recorded UNION ALL SELECT 1, false" + target_values_;
    const std::string summed = "SELECT DISTINCT ON (" + row + ") (sum(copies) OVER same)::bigint AS copies," +
                               " bool_or(unreadable) OVER same AS unreadable" + values + " FROM (" + both +
                               ") signed WINDOW same AS (PARTITION BY " + row + ')';
    const std::string is_update = key_.empty() ? "false" : "count(*) OVER (PARTITION BY " + key + ") = 2";
    const std::string differences = "SELECT copies, unreadable, " + is_update + " AS is_update" + values + " FROM (" +
                                    summed + ") summed WHERE copies <> 0 OR unreadable";
    write("SELECT * FROM (" + differences + ") differences" +
          (compare == Compare::kRows ? " WHERE unreadable OR NOT is_update" : "") + " ORDER BY " + key + ", copies");
  }

 private:
  // The query gives how many copies of a row to add, whether it is unreadable, whether it is half of an update, and its
  // values.
  void write(const std::string& sql) {
    Recording recording(track_.history, columns_, key_);
    recording.layout = track_.layout;
    recording.lacks_oldest_id = track_.oldest_id == 0;
    History history(recording, InvalidOid);
    std::vector<Datum> datums(columns_.size());
    std::vector<values::Cell> cells(columns_.size());
    pg::for_each(sql, {}, [&](std::span<const Datum> fields, std::span<const bool> nulls) {
      if (DatumGetBool(fields[1])) throw pg::Error(ERRCODE_DATA_EXCEPTION, "a record does not fit today's columns");
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        datums[i] = fields[kFirstLiveValue + i];
        cells[i] = nulls[kFirstLiveValue + i] ? values::Cell::kNull : values::Cell::kValue;
      }
      const std::int64_t copies = DatumGetInt64(fields[0]);
      const bool is_update = DatumGetBool(fields[2]);
      const HistoryOp op = copies > 0 ? (is_update ? HistoryOp::kAfterUpdate : HistoryOp::kInsert)
                                      : (is_update ? HistoryOp::kBeforeUpdate : HistoryOp::kDelete);
      change_source_.cause = op == HistoryOp::kInsert ? values::Cause::kCopy : values::Cause::kResync;
      for (std::int64_t left = std::abs(copies); left > 0; --left) {
        pg::check_interrupts();
        history.record({op, {datums.data(), cells.data()}, &change_source_});
      }
    });
    history.close();
  }

  const Track& track_;
  std::vector<store::TargetColumn> columns_;
  std::vector<WantedColumn> wanted_;
  std::vector<std::size_t> key_;
  std::string target_values_;  // the end of a SELECT
  values::ChangeSource change_source_;
};

void make_agree(const catalog::Mapping& mapping, catalog::HistoryTrack& track, const std::string& live_rows,
                const binlog::Position& applied, Compare compare) {
  const pg::AsOwner owner(reading_owner(track));
  use_stable_formats();
  const Track readable(track, &mapping);
  Baseline baseline(mapping, readable, live_rows, applied);
  const catalog::RecordId last_id = last_record(track.history);
  bool is_written = false;
  try {
    if (last_id > track.base_id) {
      pg::subtransaction([&] { baseline.write_differences(last_id, compare); });
      is_written = true;
    }
  } catch (const pg::Error& error) {
    // The records are of no use for the present, so it starts afresh. They still serve the spans before.
    if (pg::is_transient(error)) throw;
  }
  if (!is_written) {
    track.base_id = last_id;
    baseline.write_all();
  }
  track.needs_baseline = false;
  catalog::store_track(track);
}

}  // namespace

void write_baseline(const catalog::Mapping& mapping, catalog::HistoryTrack& track, const std::string& live_rows,
                    const binlog::Position& applied) {
  make_agree(mapping, track, live_rows, applied, Compare::kRowsAndValues);
}

void forget_lost_rows(const catalog::Mapping& mapping, catalog::HistoryTrack& track, const std::string& live_rows,
                      const binlog::Position& applied) {
  make_agree(mapping, track, live_rows, applied, Compare::kRows);
}

}  // namespace cdc::history
