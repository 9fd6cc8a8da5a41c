// The SQL that reads a history table in today's columns. The baseline, as_of, purge_history and undo_sql share it. Run
// it under use_stable_formats().
#pragma once

#include <span>
#include <string>
#include <vector>

#include "worker/catalog/history_tracks.h"

namespace cdc::history {

// A track with all that is needed to read its records.
struct Track : catalog::HistoryTrack {
  // `present` is the track's mapping, or null if that has been removed.
  Track(catalog::HistoryTrack stored, const catalog::Mapping* present);

  const catalog::HistoryLayout& layout_by_id(int id) const;
  // The number of the column whose values belong in the target's column of that name today; 0 if there is none.
  int number_of(const std::string& target_column) const;

  std::vector<catalog::HistoryLayout> layouts;
  std::string source_table;                          // its present name
  std::vector<std::pair<std::string, int>> numbers;  // by the target's columns
};

// The records of a track with base_id < id <= last_id, read as the table was under that layout.
struct Slice {
  const Track* track = nullptr;
  int layout = 0;
  catalog::RecordId base_id = 0;
  catalog::RecordId last_id = 0;
};

struct WantedColumn {
  std::string name;
  std::string type;  // as recorded_type() gives it
};

// The table as whose owner to run this SQL, which can reach code of the target's owner through casts and generated
// columns. It is the target, unless that role may not read all of a history that another role owns. It raises if the
// target then has a type whose owner lacks that other role's rights.
Oid reading_owner(const catalog::HistoryTrack& track);

// In these parts the record is `h`, and `s.track` and `s.layout` say whose it is.
class RecordSql {
 public:
  explicit RecordSql(std::vector<Slice> slices);  // at least one, all of one history table

  // FROM and WHERE. With `by_key`, only the records whose `key` is in the jsonb[] parameter $1.
  std::string from_where(bool by_key = false) const;
  std::string row_name() const;  // text that is equal in the records of one row of a track that has a key
  std::string value(const WantedColumn& column) const;
  // The name of a column whose type cannot hold the recorded value, or NULL.
  std::string lossy_column(std::span<const WantedColumn> columns) const;

 private:
  template <typename F>
  std::string by_layout(F expression) const;

  std::vector<Slice> slices_;
};

// A query for the live rows after the slices' last records. Its columns are `copies`, `partial`, `lossy` (as above),
// and then c0, c1 and so on. `copies` is 1 unless the table has no key; it is negative if more were deleted than
// inserted.
std::string live_rows_sql(const std::vector<Slice>& slices, std::span<const WantedColumn> columns, bool by_key = false);
inline constexpr std::size_t kFirstLiveValue = 3;
std::string value_names(std::size_t count);  // ", c0, c1"

}  // namespace cdc::history
