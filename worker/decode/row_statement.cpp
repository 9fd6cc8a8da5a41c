// Collects the text and the table maps of the statement whose row events are being read.
#include "worker/decode/row_statement.h"

#include <algorithm>

#include "worker/binlog/charset.h"

namespace cdc::decode {

void RowStatement::take(const binlog::Event& event) {
  if (const auto* rows = std::get_if<binlog::Rows>(&event)) {
    has_rows = true;
    has_checked_deletes |= rows->foreign_key_checks && rows->kind == binlog::Rows::Kind::kDelete;
    has_checked_updates |= rows->foreign_key_checks && rows->kind == binlog::Rows::Kind::kUpdate;
    const auto table = std::ranges::find(tables, rows->table_id, &OpenedTable::table_id);
    if (table != tables.end()) table->has_rows = true;
  } else if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
    tables.push_back({map->table_id, {std::string(map->database), std::string(map->table)}});
  } else if (const auto* text = std::get_if<binlog::RowsQuery>(&event)) {
    binlog::Arena arena;
    sql = binlog::clean_utf8(text->sql, arena).text;
  }
}

void RowStatement::clear() {
  sql.clear();
  tables.clear();
  has_rows = has_checked_deletes = has_checked_updates = false;
}

}  // namespace cdc::decode
