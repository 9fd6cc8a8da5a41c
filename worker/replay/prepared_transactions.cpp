// Copies a prepared XA transaction's events into the catalog, without what the mappings leave out, and reads them back.
#include "worker/replay/prepared_transactions.h"

#include <algorithm>

#include "worker/catalog/xa.h"
#include "worker/replay/left_out.h"

namespace cdc::replay {
namespace {

void copy(const pg::Spool& from, pg::Spool& to) {
  from.for_each_piece([&](std::string_view piece) { to.append_piece(piece); });
}

// Of a write that was logged as a statement, only the fact and the event's list of databases matter.
std::string without_literals(std::string_view bytes, const binlog::Query& query) {
  return std::string(bytes.data(), query.sql.data()) + "DO 0";
}

}  // namespace

void PreparedTransactions::keep(const decode::Transaction& prepared, const binlog::Format& format,
                                dispatch::TableRegistry& registry) {
  pg::Spool storable;
  decode::RowStatement statement;
  std::string text_event;
  bool lacks_tracked_rows = false;
  prepared.events.for_each([&](std::string_view bytes) {
    const binlog::Event event = binlog::parse_event(bytes, format);
    const auto* rows = std::get_if<binlog::Rows>(&event);
    if (rows != nullptr && !statement.has_rows && may_store_text(statement, registry, server_))
      storable.append(text_event);
    statement.take(event);
    if (rows != nullptr) {
      const auto table =
          std::ranges::find(statement.tables, rows->table_id, &decode::RowStatement::OpenedTable::table_id);
      const bool is_cut = table != statement.tables.end() && !is_mapped_in_full(registry, table->name);
      lacks_tracked_rows |= is_cut && registry.find(table->name) != nullptr;
      storable.append(is_cut ? decode::stub_of(bytes, *rows) : bytes);
      if (rows->statement_end) statement.clear();
    } else if (const auto* query = std::get_if<binlog::Query>(&event)) {
      storable.append(without_literals(bytes, *query));
    } else if (std::holds_alternative<binlog::RowsQuery>(event)) {
      text_event = bytes;
    } else {
      storable.append(bytes);
    }
  });
  catalog::store_prepared(source_, prepared.xid, storable);
  whole_.erase(prepared.xid);
  if (lacks_tracked_rows) copy(prepared.events, whole_[prepared.xid]);
}

bool PreparedTransactions::load(const std::string& xid, pg::Spool& events) const {
  const auto whole = whole_.find(xid);
  if (whole == whole_.end()) return catalog::load_prepared(source_, xid, events);
  copy(whole->second, events);
  return true;
}

void PreparedTransactions::forget(const std::string& xid) {
  whole_.erase(xid);
  catalog::forget_prepared(source_, xid);
}

}  // namespace cdc::replay
