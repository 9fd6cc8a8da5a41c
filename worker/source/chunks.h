// Reads a table's rows, a bounded chunk at a time and without locks, as the Values that the stream would give. This is
// the source's side of the DBLog method; README.md has a worked example.
//
// A chunk shows every change up to the request's low watermark, and none after its own high watermark. Changes in
// between may or may not be in it. An Error of kind kBusy means "try later"; one of kind kChanged means that DDL has
// made the request's `table` stale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/binlog/value.h"
#include "worker/schema/table.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"
#include "worker/source/stream.h"

namespace cdc::source {

using Key = std::vector<binlog::Value>;  // in the order of schema::key_columns

struct ChunkRequest {
  schema::Table table;
  std::vector<bool> wanted;  // by column; empty for all. The key always comes, the others as Absent.
  Checkpoint low_watermark;  // with an empty position, the read does not wait for it (fence.h)

  // Either the rows after a cursor (none: from the first row) ...
  std::optional<std::string> after;
  std::size_t max_rows = 20000;
  std::size_t max_bytes = std::size_t{8} << 20;  // exceeded by one row at most
  // ... or, if this is not empty, the rows that have these keys, each made by binlog::pack. MySQL compares them, so a
  // row's key may differ from the one asked for, as 'a' from 'A'.
  std::vector<std::string> keys;
  // If not empty, `keys` hold values of these columns instead, a few hundred at most. All rows that match one are
  // read in pages, by `after`.
  std::vector<std::size_t> match_columns;
};

struct Chunk {
  std::size_t width = 0;                  // the table's columns
  std::vector<binlog::Value> values;      // row after row, in the order of the key's index
  std::unique_ptr<binlog::Arena> arena;   // what they point into
  std::optional<std::string> cursor;      // the last row's packed key; the request's own if there is no row
  bool exhausted = false;                 // no row follows; for keys: all were looked up
  std::size_t keys_done = 0;              // the first so many of the request's keys were looked up, at least one
  binlog::Position high_watermark;        // the binlog's end after the read
  std::optional<std::uint64_t> estimate;  // of the table's rows; in a first chunk only

  std::size_t size() const { return width == 0 ? 0 : values.size() / width; }
  std::span<const binlog::Value> row(std::size_t index) const { return {values.data() + index * width, width}; }
};

// For a table with a key. Reaching another server than the low watermark's is an Error of kind kConnectionLost.
Chunk read_chunk(Connection& connection, const ChunkRequest& request);

// The indexes of the candidates that equal `value` under the column's collation. All text is UTF-8.
std::vector<std::size_t> equal_by_collation(Connection& connection, const schema::Column& column,
                                            std::string_view value, std::span<const std::string> candidates);

}  // namespace cdc::source
