// The tables history_track, history_layout and history_span, which say how to read a history table and which moments it
// covers. sql/install/14_history.sql describes each column, and worker/history/README.md the whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/catalog/mappings.h"

namespace cdc::catalog {

using RecordId = std::int64_t;  // the column `id` of a history table; 0 is before every record

struct HistoryTrack {
  int id = 0;
  Oid history = 0;
  Oid target = 0;
  MappingId mapping = 0;
  std::string source;
  bool is_shard = false;
  int layout = 0;
  RecordId base_id = 0;
  bool has_old_records = false;
  bool needs_baseline = false;
  RecordId joined_id = 0;
  TimestampTz joined_at = 0;  // 0 until the worker has seen the track
  binlog::Position joined_position;
  RecordId oldest_id = 0;
  RecordId purged_id = 0;
};

std::optional<HistoryTrack> track_of_mapping(MappingId mapping);
std::vector<HistoryTrack> tracks_of_history(Oid history);  // in the order of their ids, as are all lists here
std::vector<HistoryTrack> tracks_of_source(const std::string& source);
void store_track(HistoryTrack& track);  // inserts it if its id is 0. It does not change oldest_id.
void store_oldest_id(Oid history, RecordId id);

inline constexpr std::string_view kDefaultValue = "DEFAULT";

struct HistoryLayout {
  struct Column {
    int number = 0;
    std::string source;       // as in ColumnPair
    std::string target;       // its name in the records
    std::string type;         // of the target's column; for a domain, its base type
    std::string initial{};    // an SQL literal, kDefaultValue, or empty if it is not known
    std::string time_zone{};  // of a DATETIME under the setting of that name
  };
  int id = 0;
  std::string source_table;
  bool has_query = false;
  std::vector<Column> columns;
  std::vector<int> key;  // sorted

  const Column* find(int number) const;
};

std::vector<HistoryLayout> layouts_of_track(int track);
int insert_layout(int track, const HistoryLayout& layout);

// A place between two transactions of the binlog.
struct HistoryPoint {
  binlog::Position position;
  TimestampTz at = 0;  // on the source's clock
};

enum class SpanEnd { kSchema, kRefetch, kResync, kFailure, kBinlog, kDrop, kOff, kRemoval };

struct HistorySpan {
  std::int64_t id = 0;
  int track = 0;
  int layout = 0;
  RecordId base_id = 0;
  RecordId first_id = 0;
  HistoryPoint from;
  bool whole_seconds = false;
  std::optional<RecordId> last_id;
  HistoryPoint until;
  bool ends_in_transaction = false;
  std::optional<SpanEnd> ended_by;  // unset while it is open
};

std::optional<HistorySpan> last_span(int track);
std::vector<HistorySpan> spans_of_track(int track);
void store_span(HistorySpan& span);  // inserts it if its id is 0
void delete_spans(int track, std::int64_t up_to_span);

// A mapping with history that has no open span, or one that does not fit its state.
struct Uncovered {
  MappingId id = 0;
  schema::TableName table;
  bool wants_scan = false;
  bool wants_refetch = false;
  std::int64_t scans_asked = 0;
  bool is_in_known_gap = false;  // it waits for a scan or refetch, and its track says so already
};
std::vector<Uncovered> uncovered_mappings(SourceId source, const std::optional<std::vector<MappingId>>& only);
// Whether the target has ever been compared with its table, or began together with it. Not so after snapshot => false.
bool has_all_rows(const Mapping& mapping);

// Ends the track's open span. If the table leaves or the binlog breaks during a gap, an empty span records that.
void end_span(const HistoryTrack& track, SpanEnd cause, const HistoryPoint& until, std::optional<RecordId> last_id,
              bool in_transaction = false);
HistoryPoint stored_point(SourceId source);  // its time is 0 if no transaction has been applied
// Ends the mapping's open span at the source's stored position, and detaches its track. It works with every catalog.
void release_track(MappingId mapping);
// Call it from the sql_drop event trigger.
void forget_dropped_tracks();

}  // namespace cdc::catalog
