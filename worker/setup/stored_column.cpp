// A created target loses the column. A user's own keeps it, with NULL in every row, and so does a route's target while
// other shards write to it.
#include "worker/setup/stored_column.h"

#include <algorithm>
#include <map>
#include <set>

#include "worker/catalog/ddl_state.h"
#include "worker/catalog/enum_types.h"
#include "worker/catalog/events.h"
#include "worker/catalog/former_names.h"
#include "worker/catalog/owned.h"
#include "worker/catalog/traces.h"
#include "worker/catalog/tracked.h"
#include "worker/history/forget_columns.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/schema/redaction.h"
#include "worker/schema/text.h"
#include "worker/setup/columns.h"
#include "worker/setup/former_columns.h"
#include "worker/setup/indexes.h"
#include "worker/setup/live_view.h"
#include "worker/setup/marks.h"
#include "worker/setup/relation.h"
#include "worker/setup/replica_identity.h"
#include "worker/setup/rights.h"
#include "worker/setup/shadow_tables.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::ColumnPair;
using catalog::Mapping;

bool writes_column(const Mapping& mapping, const std::string& column) {
  return std::ranges::count(mapping.columns, column, &ColumnPair::target) != 0;
}

// Takes the columns out of the mapping's pairs, and returns the target's columns that hold their values.
std::set<std::string> unpair(Mapping& mapping, const catalog::ColumnNames& names) {
  // A query's outputs can have any names. What it no longer yields is told by the layout.
  const auto tracked = mapping.query.empty() ? std::nullopt : catalog::find_tracked(mapping.source, mapping.table);
  const TargetColumns layout = tracked ? target_columns_of(mapping, tracked->table) : TargetColumns{};
  const auto is_excluded = [&](const ColumnPair& pair) {
    return tracked ? std::ranges::count(layout.columns, pair.source, &TargetColumns::Column::source) == 0
                   : catalog::has_name(names, pair.source);
  };
  catalog::ColumnNames stems = names;
  for (const ColumnPair& pair : mapping.columns) {
    if (is_excluded(pair)) stems.push_back(pair.target);
  }
  std::erase_if(mapping.columns, is_excluded);
  std::set<std::string> columns;
  for (const std::string& stem : stems) {
    for (std::string& column : columns_named_after(mapping, stem)) columns.insert(std::move(column));
  }
  return columns;
}

void drop_excluded_column(const Mapping& acting, const std::string& column) {
  try {
    drop_keyless_index(acting);
    without_live_view(acting, {}, [&] { alter_target(acting, "DROP " + pg::quote_name(column)); });
  } catch (pg::Error& error) {
    if (error.sqlstate == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST) {
      error.hint = "An excluded column is dropped. First drop what depends on it.";
    }
    throw;
  }
}

void clear_excluded_column(const Mapping& acting, const std::string& column, const std::string& rows) {
  const std::string name = pg::quote_name(column);
  alter_target(acting, "ALTER " + name + " DROP NOT NULL");
  ensure_replica_identity(acting);
  const pg::AsOwner owner(acting.target);
  pg::execute("UPDATE " + pg::relation_name(acting.target) + " SET " + name + " = NULL WHERE " + rows + " AND " + name +
              " IS NOT NULL");
}

// As replay/left_out.h would have done, had the columns always been excluded. Only the first record of a long statement
// has all its text, so the others are found by their transaction.
void forget_statements_naming(catalog::SourceId source, const std::vector<std::string>& tables) {
  for (const Oid history : catalog::source_histories(source)) {
    const std::string name = pg::relation_name(history);
    const pg::AsOwner owner(history);
    pg::execute("UPDATE " + name +
                    " SET statement = NULL WHERE statement IS NOT NULL AND position IN (SELECT position" + " FROM " +
                    name + " WHERE EXISTS (SELECT FROM unnest($1::text[]) t" +
                    " WHERE strpos(lower(statement), lower(t)) > 0))",
                {tables});
  }
}

void forget_in_catalog(const Mapping& mapping) {
  // A table map has the table's name between two NUL bytes and its length.
  const std::string mapped_name =
      mapping.table.database + '\0' + static_cast<char>(mapping.table.table.size()) + mapping.table.table + '\0';
  catalog::forget_prepared_if(mapping.source,
                              [&](std::string_view event) { return event.find(mapped_name) != std::string::npos; });
  // With no key, a scan knows the rows by all their values. Rows may also await a refetch by a foreign key.
  if (catalog::has_stored_keys(mapping.id)) catalog::forget_scan_keys(mapping, "a column was excluded");
}

// An error of the worker can quote a whole row, and a schema change a default.
void forget_in_messages(catalog::SourceId source, Oid target, const catalog::ColumnNames& names) {
  const std::string name = pg::relation_name(target);
  catalog::rewrite_messages(source, [&](const catalog::StoredMessage& message) {
    if (message.kind == "schema") return schema::redacted(message.text, names, {});
    if (message.kind != "error" || message.target != name) return message.text;
    return std::string("an error whose text was removed, since it may have quoted a column that is now excluded");
  });
}

}  // namespace

std::vector<std::string> columns_named_after(const Mapping& mapping, const std::string& name) {
  if (mapping.target == InvalidOid) return {};
  const std::string stem = values::natural_name(name, true);
  const std::vector<std::string> former = former_columns(mapping.target);
  std::vector<std::string> named;
  for (const TargetColumn& column : columns_of(mapping.target)) {
    const bool is_former = std::ranges::count(former, column.name) != 0 &&
                           values::natural_name(column.name, true).starts_with(with_suffix({"", stem}, "_former").name);
    const bool is_ours = writes_column(mapping, column.name) || column.name == mapping.deleted_column ||
                         column.name == mapping.deleted_at_column ||
                         std::ranges::count(mapping.constant_columns(), column.name) != 0;
    if ((is_former || schema::same_name(column.name, stem)) && !is_ours && !column.generated) {
      named.push_back(column.name);
    }
  }
  return named;
}

void drop_shadows_with(const Mapping& mapping, const catalog::ColumnNames& names) {
  const auto is_excluded = [&](const ColumnPair& pair) { return catalog::has_name(names, pair.source); };
  for (const Mapping& other : catalog::table_mappings(mapping.source, mapping.table)) {
    if (other.is_internal() && std::ranges::any_of(other.columns, is_excluded)) drop_shadow_table(other);
  }
}

void stop_storing(const std::vector<NewExclusion>& exclusions, Oid role) {
  if (exclusions.empty()) return;
  const Mapping& first = *exclusions.front().mapping;
  history::ForgottenColumns in_history(first.history != InvalidOid ? first.history
                                                                   : catalog::owned_objects(first.target).history);
  std::map<std::string, std::vector<const Mapping*>> columns;  // of the target, and whose values each must lose
  std::map<catalog::SourceId, std::vector<std::string>> tables;
  catalog::ColumnNames names;
  for (const auto& [mapping, excluded] : exclusions) {
    const std::set<std::string> held = unpair(*mapping, excluded);
    catalog::update_mapping(*mapping);
    drop_shadows_with(*mapping, excluded);
    catalog::forget_excluded_defaults(mapping->source, mapping->table);
    if (!in_history.add(*mapping, excluded, held) && held.empty()) continue;
    for (const std::string& column : held) columns[column].push_back(mapping);
    tables[mapping->source].push_back(mapping->table.table);
    for (std::string& name : catalog::former_table_names(mapping->id))
      tables[mapping->source].push_back(std::move(name));
    for (const std::string& name : excluded) {
      if (!catalog::has_name(names, name)) names.push_back(name);
    }
    forget_in_catalog(*mapping);
  }
  if (tables.empty()) return;

  Mapping acting = first;
  acting.owner = role;
  require_may_alter(acting);
  const std::vector<Mapping> shards = catalog::target_mappings(acting.target);
  for (const auto& [column, mappings] : columns) {
    const auto writes_it = [&name = column](const Mapping& shard) { return writes_column(shard, name); };
    if (std::ranges::any_of(shards, writes_it)) {
      for (const Mapping* shard : mappings) clear_excluded_column(acting, column, own_rows_sql(*shard));
    } else if (acting.created) {
      drop_excluded_column(acting, column);
    } else {
      clear_excluded_column(acting, column, "true");
    }
  }
  catalog::drop_unused_enum_types();
  in_history.remove();

  for (const auto& [source, table_names] : tables) {
    forget_statements_naming(source, table_names);
    forget_in_messages(source, acting.target, names);
    for (const auto& entry : columns) {
      catalog::log_event(source, acting.target, catalog::EventKind::kMapping,
                         "column " + pg::quote_name(entry.first) + " is now excluded, and its values were removed");
    }
  }
}

}  // namespace cdc::setup
