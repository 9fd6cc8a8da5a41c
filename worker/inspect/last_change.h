// Searches the binlog files that the source still has for the last change of one row, for trace_row.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "worker/binlog/position.h"
#include "worker/catalog/sources.h"
#include "worker/inspect/changelog.h"
#include "worker/pg/types.h"
#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::inspect {

struct RowHistory {
  struct Event {
    binlog::Position position;
    std::string what;  // a noun phrase, such as "a TRUNCATE"
  };
  struct LastChange : Event {
    bool removes = false;
    std::string json;
  };
  std::optional<LastChange> last_change;
  // The last event after it that may have changed the row without a row event, such as a cascade or an ALTER TABLE.
  std::optional<Event> last_unseen;
};

// What `last_change` shows of a change's old or new row, as jsonb.
using ShowRow = std::function<pg::Param(const LoggedChange& change, bool after)>;

// `key` is a jsonb object of the table's key columns, as Converter::to_jsonb writes them. A TRUNCATE or DROP counts as
// the last change only if the row was there before: by an earlier row event, or else by `existed`.
RowHistory search_binlog(const catalog::Source& source, source::Connection& connection, const schema::Table& table,
                         Datum key, bool existed, const ShowRow& show_row);

// The same for the part of the binlog after `from`, without what the change shows.
RowHistory search_binlog_after(const catalog::Source& source, source::Connection& connection,
                               const schema::Table& table, Datum key, const source::Checkpoint& from);

}  // namespace cdc::inspect
