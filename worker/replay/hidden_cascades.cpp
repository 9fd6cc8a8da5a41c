#include "worker/replay/hidden_cascades.h"

#include <algorithm>

namespace cdc::replay {
namespace {

bool hides_foreign_keys(const dispatch::Table& table) {
  const auto& grants = table.definition().column_grants;
  return grants && grants->hides_foreign_keys;
}

}  // namespace

HiddenCascades::HiddenCascades(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs) : repairs_(repairs) {
  for (dispatch::Table& table : registry.tables()) {
    if (!hides_foreign_keys(table)) continue;
    is_needed_ = true;
    if (table.definition().column_grants->may_inherit_null) inheriting_null_.push_back(&table);
  }
}

void HiddenCascades::take(const binlog::Rows& rows, const binlog::Position& end) {
  // Only the first map of a table is marked, so a second one counts as opened for a cascade.
  const auto written = std::ranges::find(opened_, rows.table_id, &OpenedTable::table_id);
  if (written != opened_.end()) written->has_rows = true;
  has_deletes_ |= rows.foreign_key_checks && rows.kind == binlog::Rows::Kind::kDelete;
  has_updates_ |= rows.foreign_key_checks && rows.kind == binlog::Rows::Kind::kUpdate;
  if (!rows.statement_end) return;

  std::erase_if(opened_, [](const OpenedTable& each) { return each.has_rows; });
  for (const OpenedTable& each : opened_) {
    if ((has_deletes_ || has_updates_) && each.table != nullptr && hides_foreign_keys(*each.table)) {
      resync(*each.table, end);
    }
  }
  if (has_deletes_ && !opened_.empty()) {
    for (dispatch::Table* table : inheriting_null_) resync(*table, end);
  }
  opened_.clear();
  has_deletes_ = has_updates_ = false;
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
