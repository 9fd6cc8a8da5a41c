// Turns row events into rows of binlog::Values, for the stream, peek, trace_row and verify alike.
//
// A statement is logged as one table map for each table that it may write, and then its row events. A table map gives
// the table a numeric ID, which is valid until the statement's last row event, and lists the columns' storage types.
// It does not say enough to decode them, so it is checked against the table's definition at that position.
//
// This is the stream's hottest loop. Nothing is allocated for a row unless its decimals, padding and compressed
// columns overflow the arena's initial buffer.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "worker/binlog/error.h"
#include "worker/binlog/layout.h"
#include "worker/binlog/rows.h"

namespace cdc::decode {

// How one table's rows are laid out under its latest table map. Every statement repeats the map, so keep this object
// for as long as the definition stays the same.
class MappedLayout {
 public:
  bool is_for(const binlog::TableMap& map) const { return map_columns_ == map.columns; }

  // Checks the map against the definition. If they agree and the map has ENUM or SET labels (binlog_row_metadata=FULL),
  // those replace the definition's. Returns whether any label has changed.
  bool update(const binlog::TableMap& map, schema::Table& definition, const binlog::Format& format);

  // Why the map contradicts the definition, if it does. The rows cannot be decoded then.
  const std::optional<std::string>& mismatch() const { return mismatch_; }
  const binlog::TableLayout& get() const {
    assert(map_columns_ && !mismatch_);
    return layout_;
  }

 private:
  std::optional<std::string> map_columns_;
  binlog::TableLayout layout_;
  std::optional<std::string> mismatch_;
};

// One changed row. Its values point into the event or the arena, and are valid until the next row is read.
struct DecodedRow {
  std::span<const binlog::Value> before;  // empty for an insert
  std::span<binlog::Value> after;         // empty for a delete
  bool has_all_columns;                   // false if a value may be Absent, as with binlog_row_image=MINIMAL
  binlog::Arena& arena;

  // For an update: a column that the after image leaves out has not changed, so copy it from the before image.
  void fill_in_unchanged() const;
};

// `Table` is whatever the caller wants to remember about each table map.
template <typename Table>
class RowDecoder {
 public:
  void take_map(const binlog::TableMap& map, Table table) {
    std::erase_if(tables_, [&](const Entry& entry) { return entry.first == map.table_id; });
    tables_.emplace_back(map.table_id, std::move(table));
  }

  // Calls `handle` with the event's Table. It may then call for_each_row().
  template <typename Handle>
  void take_rows(const binlog::Rows& rows, Handle&& handle) {
    const auto entry = std::ranges::find(tables_, rows.table_id, &Entry::first);
    if (entry != tables_.end()) {
      handle(entry->second);
    } else if (rows.table_id != kDummyTableId) {
      throw binlog::Error("the binlog has a row event with no table map before it");
    }
    if (rows.statement_end) tables_.clear();
  }

  // Calls `visit` with each DecodedRow for as long as it returns true. Returns false if `visit` did.
  template <typename Visit>
  bool for_each_row(const MappedLayout& layout, const binlog::Rows& rows, Visit&& visit) {
    const std::size_t width = layout.get().column_count;
    if (values_.size() < 2 * width) values_.resize(2 * width);
    const std::span before(values_.data(), rows.kind == binlog::Rows::Kind::kInsert ? 0 : width);
    const std::span after(values_.data() + width, rows.kind == binlog::Rows::Kind::kDelete ? 0 : width);
    binlog::RowReader reader(layout.get(), rows);
    const DecodedRow row{before, after, reader.full_images(), arena_};
    for (arena_.release(); reader.next(before, after, arena_); arena_.release()) {
      if (!visit(row)) return false;
    }
    return true;
  }

 private:
  using Entry = std::pair<std::uint64_t, Table>;  // by table ID

  // The server may end a statement with an empty row event for this ID, which has no table map.
  static constexpr std::uint64_t kDummyTableId = 0xFFFFFF;
  static constexpr std::size_t kArenaBytes = 16 << 10;

  std::vector<Entry> tables_;  // of the current statement
  std::vector<binlog::Value> values_;
  std::vector<std::byte> arena_buffer_ = std::vector<std::byte>(kArenaBytes);
  binlog::Arena arena_{arena_buffer_.data(), arena_buffer_.size()};
};

}  // namespace cdc::decode
