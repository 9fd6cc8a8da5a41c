// Finds the tables whose foreign keys the account cannot see, and resyncs them after a statement that may cascade.
#include "worker/replay/hidden_cascades.h"

namespace cdc::replay {
namespace {

bool hides_foreign_keys(const dispatch::Table& table) {
  const auto& grants = table.definition().column_grants;
  return grants && grants->hides_foreign_keys;
}

}  // namespace

HiddenCascades::HiddenCascades(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs)
    : registry_(registry), repairs_(repairs) {
  for (const auto& [name, table] : registry.unusual_tables()) {
    if (!hides_foreign_keys(*table)) continue;
    watches_rows_ = true;
    if (table->definition().column_grants->may_inherit_null) inheriting_null_.push_back(table);
  }
}

void HiddenCascades::after_rows(const decode::RowStatement& statement, const binlog::Position& end) {
  if (!statement.has_checked_deletes && !statement.has_checked_updates) return;
  bool may_cascade = false;
  for (const decode::RowStatement::OpenedTable& opened : statement.tables) {
    if (opened.has_rows) continue;
    may_cascade = true;
    dispatch::Table* table = registry_.find(opened.name);
    if (table != nullptr && hides_foreign_keys(*table)) resync(*table, end);
  }
  if (!may_cascade || !statement.has_checked_deletes) return;
  for (dispatch::Table* table : inheriting_null_) resync(*table, end);
}

void HiddenCascades::resync(dispatch::Table& table, const binlog::Position& end) {
  const schema::Table& definition = table.definition();
  repairs_.request_resync_from(table, end,
                               "a statement may have cascaded into " + schema::display(definition.name) +
                                   ", whose foreign keys are hidden from the account; to follow them instead, run on "
                                   "MariaDB: GRANT SHOW VIEW ON " +
                                   schema::quote(definition.name) + " TO " + definition.column_grants->account + ";");
}

}  // namespace cdc::replay
