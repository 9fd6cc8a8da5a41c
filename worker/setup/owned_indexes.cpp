// upkeep/ decides which copies a target should have. This file has what setup and DDL need to know of them.
#include "worker/setup/owned_indexes.h"

#include <algorithm>
#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/jobs.h"
#include "worker/catalog/tracked.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/columns.h"
#include "worker/setup/indexes.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

// Version 0.1.0 copied only for add_database, and only an index's first columns if the rest might be too long.
bool mirrors_source_index(const catalog::Mapping& mapping, const schema::Table& table,
                          const std::vector<std::string>& columns) {
  if (!mapping.target_follows_name() || !mapping.settings.copy_indexes.value_or(false)) return false;
  return std::ranges::any_of(table.indexes, [&](const schema::Index& index) {
    return index.kind <= schema::Index::Kind::kPlain && index.parts.size() >= columns.size() &&
           std::equal(columns.begin(), columns.end(), index.parts.begin(), [&](const auto& column, const auto& part) {
             return target_column(mapping, part.column) == column;
           });
  });
}

// Version 0.1.0 let PostgreSQL name its indexes. An index keeps the names that its columns had then.
std::set<std::string> plain_indexes_with_default_names(Oid target) {
  std::set<std::string> names;
  for (const pg::Record& row : pg::query(R"(
      SELECT relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam,
        LATERAL (SELECT string_agg(attname, '_' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid) a (columns)
      WHERE indrelid = $1 AND amname = 'btree' AND indisvalid AND NOT indisunique AND indexprs IS NULL
        AND indpred IS NULL AND indnatts = indnkeyatts AND 0 = ALL (indoption::int2[]) AND reloptions IS NULL
        AND NOT EXISTS (SELECT FROM pg_opclass WHERE oid = ANY (indclass::oid[]) AND NOT opcdefault)
        AND relname ~ '_idx\d*$' AND (strpos(relname, '_' || columns || '_idx') > 0 OR octet_length(relname) > 58))",
                                         {target})) {
    names.insert(row.text(0));
  }
  return names;
}

void take_over_indexes_of(Oid target) {
  const std::set<std::string> candidates = plain_indexes_with_default_names(target);
  if (candidates.empty()) return;
  const std::vector<TargetIndex> indexes = indexes_of(target);
  for (const catalog::Mapping& mapping : catalog::target_mappings(target)) {
    const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
    if (!tracked) continue;
    for (const TargetIndex& index : indexes) {
      // It never made a second index on the same columns.
      const bool is_oldest = &*std::ranges::find(indexes, index.columns, &TargetIndex::columns) == &index;
      if (is_oldest && candidates.contains(index.name) &&
          (mirrors_source_index(mapping, tracked->table, index.columns) ||
           is_cascade_index(mapping, tracked->table, index.name))) {
        catalog::record_index(target, {index.name, ""});
      }
    }
  }
}

}  // namespace

bool is_owned_index(Oid target, const std::string& name) {
  const std::vector<catalog::OwnedIndex> owned = catalog::owned_indexes(target);
  return std::ranges::count(owned, name, &catalog::OwnedIndex::name) != 0;
}

void drop_owned_index(const catalog::Mapping& mapping, const std::string& name) {
  catalog::remove_job(mapping.target, name);
  catalog::forget_index(mapping.target, name);
  for (const pg::Record& row : pg::query(
           "SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = $1 AND relname = $2",
           {mapping.target, name})) {
    run_as_owner(mapping, {"DROP INDEX " + pg::relation_name(row.oid(0))});
  }
}

void drop_owned_indexes_for_retype(const catalog::Mapping& mapping, const std::string& column) {
  for (const pg::Record& row : pg::query(R"(
      SELECT DISTINCT relname
      FROM pg_attribute JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
        JOIN pg_class c ON classid = c.tableoid AND objid = c.oid JOIN pg_index ON indexrelid = c.oid
      WHERE attrelid = $1 AND attname = $2
        AND (indexprs IS NOT NULL OR relam <> (SELECT oid FROM pg_am WHERE amname = 'btree')
             OR EXISTS (SELECT FROM pg_opclass WHERE oid = ANY (indclass::oid[]) AND NOT opcdefault)))",
                                         {mapping.target, column})) {
    if (is_owned_index(mapping.target, row.text(0))) drop_owned_index(mapping, row.text(0));
  }
  catalog::request_upkeep(mapping.id);
}

void require_indexable(const catalog::Mapping& mapping, Oid caller) {
  const bool copies = mapping.settings.copy_indexes.value_or(false);
  if (!copies && catalog::owned_indexes(mapping.target).empty()) return;
  if (copies && has_foreign_rows(mapping.target)) {
    throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED, "cannot copy indexes to " + pg::relation_name(mapping.target),
                    "It keeps rows in a foreign table, which can have no index.",
                    "Leave copy_indexes out, and create the indexes on the foreign server.");
  }
  catalog::Mapping by_caller = mapping;
  by_caller.owner = caller;
  try {
    require_may_alter(by_caller);
    require_may_alter(mapping);
  } catch (pg::Error& error) {
    error.detail = "Only a table's owner may create and drop its indexes, as copy_indexes asks.";
    throw;
  }
}

void accept_existing_target(const catalog::Mapping& mapping) {
  if (mapping.settings.copy_indexes.value_or(false)) return require_indexable(mapping, mapping.owner);
  for (const catalog::OwnedIndex& index : catalog::owned_indexes(mapping.target)) {
    catalog::forget_index(mapping.target, index.name);
  }
}

void take_over_old_indexes(catalog::SourceId source) {
  const pg::AsRole role(catalog::extension_owner());
  for (const Oid target : catalog::targets_without_notes(source)) {
    take_over_indexes_of(target);
    catalog::store_target_notes(target, {});
  }
}

}  // namespace cdc::setup
