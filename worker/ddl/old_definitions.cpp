// Completes and corrects the definitions that version 0.1.0 stored, from the source's present ones.
#include "worker/ddl/old_definitions.h"

#include <algorithm>
#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/ancestors.h"
#include "worker/ddl/guesses.h"
#include "worker/ddl/tables.h"
#include "worker/pg/role.h"
#include "worker/schema/charsets.h"
#include "worker/setup/dropped_mappings.h"

namespace cdc::ddl {
namespace {

using schema::Table;
using schema::TableName;

constexpr const char* kReason = "its stored definition held a wrong guess";

bool is_in_cascading_key(const Table& table, const schema::Column& column) {
  return std::ranges::any_of(table.foreign_keys, [&](const schema::ForeignKey& key) {
    return key.cascades() && std::ranges::count(key.columns, column.name) != 0;
  });
}

// Each missing collation gets a placeholder of its own. Those that the later statements leave in place are the present
// ones. Returns false if a cascade depends on one that they replace.
bool complete_collations(Table& table, const Future& future, const schema::Dialect& dialect) {
  Table marked = table;
  if (marked.collation.empty()) marked.collation = "?";
  for (schema::Column& column : marked.columns) {
    if (!column.charset.empty() && column.collation.empty()) column.collation = "?" + column.name;
  }
  const Table predicted = future.kind == Future::Kind::kKnown ? predict(marked, future).value_or(Table{}) : Table{};

  if (table.collation.empty()) {
    const bool is_kept = predicted.collation == "?" && future.present.charset == table.charset;
    table.collation = is_kept ? future.present.collation : schema::default_collation(table.charset, dialect);
  }
  bool is_complete = true;
  for (schema::Column& column : table.columns) {
    if (column.charset.empty() || !column.collation.empty()) continue;
    const auto kept = std::ranges::find(predicted.columns, "?" + column.name, &schema::Column::collation);
    const auto place = kept == predicted.columns.end() ? std::nullopt : schema::find_column(future.present, kept->name);
    if (place && future.present.columns[*place].charset == column.charset) {
      column.collation = future.present.columns[*place].collation;
    } else {
      column.collation = schema::default_collation(column.charset, dialect);
      is_complete = is_complete && !is_in_cascading_key(table, column);
    }
  }
  return is_complete;
}

// Version 0.1.0 did not note which LONGTEXT columns are MariaDB's JSON.
void complete_json_columns(Table& table, const Table& present) {
  for (schema::Column& column : table.columns) {
    const auto place = schema::find_column(present, column.name);
    column.is_json = place && present.columns[*place].is_json && column.type == schema::Type::kText &&
                     column.length == present.columns[*place].length;
  }
}

// Nor did it keep comments and the expressions of indexes. Statements that are still to come set them again.
void complete_remarks(Table& table, const Table& present) {
  table.comment = present.comment;
  for (schema::Column& column : table.columns) {
    if (const auto place = schema::find_column(present, column.name)) column.comment = present.columns[*place].comment;
  }
  for (schema::Index& index : table.indexes) {
    if (const auto same = std::ranges::find(present.indexes, index); same != present.indexes.end()) index = *same;
  }
}

// Completes the definition from the source's present one. False if it has turned out wrong.
bool correct(Table& table, const Future& future, const schema::Dialect& dialect) {
  const bool has_collations = complete_collations(table, future, dialect);
  complete_json_columns(table, future.present);
  complete_remarks(table, future.present);
  if (future.kind == Future::Kind::kUnseen) return true;
  // A later statement makes the table resync when the stream meets it.
  if (future.kind == Future::Kind::kUnclear || !predict(table, future)) return has_collations;
  table.engine = engine_of(future).value_or(table.engine);
  const bool has_keys = confirm_foreign_keys(table, future) || (!has_cascade(table) && !has_cascade(future.present));
  if (table.engine != "innodb") table.foreign_keys.clear();
  return has_collations && has_keys &&
         (confirm_timestamps(table, future, false) || confirm_timestamps(table, future, true));
}

// Cascades that were followed by a wrong definition may have left wrong rows in the descendants too.
void resync_descendants(const Context& context, const std::vector<TableName>& wrong) {
  std::set<TableName> seen(wrong.begin(), wrong.end());
  for (const TableName& parent : wrong) {
    for (const TableName& name : catalog::cascading_descendants(context.source.id, parent)) {
      if (!seen.insert(name).second) continue;
      for (const catalog::Mapping& mapping : catalog::table_mappings(context.source.id, name)) {
        if (!mapping.is_active()) continue;
        catalog::request_sync(mapping, "the stored definition of " + schema::display(parent) + " held a wrong guess",
                              catalog::Urgency::kRestart);
      }
    }
  }
}

}  // namespace

void check_old_definitions(const Context& context) {
  const pg::AsRole role(catalog::extension_owner());
  const std::vector<TableName> names = catalog::unchecked_names(context.source.id);
  if (names.empty()) return;
  std::vector<TableName> wrong;
  for (const TableName& name : names) {
    const Known known = look_up(context, name);
    if (known.dropped) {
      // Version 0.1.0 left such mappings failed for ever.
      for (const catalog::Mapping& mapping : known.mappings) setup::clear_failure_if_nothing_is_owed(mapping);
      continue;
    }
    catalog::Tracked tracked = known.tracked.value();
    const Future future = context.lookahead.future_of(context, name, std::max(context.position, tracked.read_at));
    if (!correct(tracked.table, future, context.dialect)) wrong.push_back(name);
    catalog::store_tracked(context.source.id, tracked);
  }
  read(context, wrong, kReason, IfGone::kAwait);
  resync_descendants(context, wrong);
  catalog::mark_all_checked(context.source.id);
}

}  // namespace cdc::ddl
