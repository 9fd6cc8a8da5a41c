// A row as Datums, and the place in the source that a change came from. A Row only points to its arrays, so copying it
// is shallow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "worker/pg/types.h"

namespace cdc::values {

enum class Cell : std::uint8_t {
  kValue,
  kNull,       // the Datum is 0, or -infinity if the NULL replaces a date
  kAbsent,     // not in a partial image
  kJsonPatch,  // the Datum is a bytea of binlog::JsonPatch
};

// A source row has one entry for each column of its table, in the natural type (types.h). A target row has one for each
// column that the mapping writes (store/target_info.h).
struct Row {
  Datum* values = nullptr;
  Cell* cells = nullptr;
  std::uint32_t replaced = 0;        // values that PostgreSQL could not hold
  std::uint16_t replaced_dates = 0;  // those of them that are dates; the others are text or JSON
  bool key_replaced = false;         // one of them is in the key
};

Row absent_row(std::size_t columns);  // in the current memory context

enum class Cause { kChange, kCopy, kCascade, kTruncate, kResync };

// The views need last only for the call that is given the ChangeSource. Only history reads them.
struct ChangeSource {
  Cause cause = Cause::kChange;
  TimestampTz committed_at = 0;
  std::string_view binlog_file;
  std::uint64_t binlog_offset = 0;
  std::string_view gtid;
  std::optional<std::uint32_t> connection_id;
  std::string_view statement;  // valid UTF-8
  // These are set only for a transaction of the binlog.
  TimestampTz effective_at = 0;  // the latest commit time up to it
  std::string_view scope;        // decode::Scope::entries
};

}  // namespace cdc::values
