// Each table is mapped in a subtransaction of its own, so that one failure does not undo the others.
#include "worker/setup/auto_mapping.h"

#include <algorithm>
#include <set>

#include "worker/catalog/events.h"
#include "worker/catalog/former_names.h"
#include "worker/catalog/usage.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/setup/patterns.h"
#include "worker/setup/tracking.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <storage/lock.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;
using catalog::Rule;
using schema::TableName;

constexpr std::size_t kTargetsInABatch = 100;

// A new table stays locked until the commit, and so do its indexes, TOAST table, view and history. The other half of
// the lock table is left to the cluster's other sessions.
bool lock_table_is_half_full() {
  const int held = pg::call([] {
    LockData* locks = GetLockStatusData();
    const int count = locks->nelements;
    pfree(locks->locks);
    pfree(locks);
    return count;
  });
  return held > std::int64_t{max_locks_per_xact} * MaxBackends / 2;
}

bool is_worth_retrying(const pg::Error& error) {
  // A unique violation in pg_catalog means that another source is creating the same schema or table just now.
  return pg::is_transient(error) || (error.sqlstate == ERRCODE_UNIQUE_VIOLATION && error.schema_name == "pg_catalog");
}

Mapping store_without_target(const Rule& rule, const TableName& table) {
  Mapping mapping;
  mapping.source = rule.source;
  mapping.rule = rule.id;
  mapping.kind = rule.kind;
  mapping.table = table;
  mapping.owner = rule.owner;
  mapping.lowercase = rule.options.lowercase;
  mapping.on_delete = rule.options.on_delete;
  mapping.settings = rule.options.settings;
  mapping.id = catalog::insert_mapping(mapping);
  return mapping;
}

void fail(const Rule& rule, const TableName& table, const pg::Error& error, Joined& joined) {
  catalog::fail_mapping(store_without_target(rule, table), pg::describe(error));
  joined.failures.push_back({table, error});
}

// Whether the rule has a mapping for the table, or another mapping already feeds it into the same target.
bool is_served(const Rule& rule, const TableName& table) {
  const auto mappings = catalog::table_mappings(rule.source, table);
  if (mappings.empty()) return false;
  const Oid target = find_relation(request_for(rule, table).target);
  return std::ranges::any_of(mappings, [&](const Mapping& mapping) {
    return mapping.rule == rule.id || (target != InvalidOid && mapping.target == target);
  });
}

// True if a table of the rule was renamed away from this name, and the worker has yet to reach the statement that
// reused the name. It decides then which of the two tables gets the target (ddl/reused_name.h).
bool is_left_to_worker(const Rule& rule, const TableName& table) {
  return std::ranges::any_of(catalog::former_owners(rule.source, table),
                             [&](const catalog::FormerOwner& owner) { return owner.mapping.rule == rule.id; });
}

void join_now(const catalog::Source& source, const Rule& rule, const schema::Table& table, Rows rows, Joined& joined) {
  Mapping mapping;
  if (const auto error = attempt([&] { mapping = map_table(source, request_for(rule, table.name), table); })) {
    return fail(rule, table.name, *error, joined);
  }
  if (rows == Rows::kStartsEmpty && !rule.options.adopt) {
    catalog::skip_copy(mapping.id);
  } else {
    catalog::request_sync(mapping, "", catalog::Urgency::kRestart);
  }
  joined.mappings.push_back(std::move(mapping));
}

void join(const catalog::Source& source, const Rule& rule, const schema::Table& table, Rows rows, Joined& joined) {
  if (rule.is_route() || !lock_table_is_half_full()) {
    return join_now(source, rule, table, rows, joined);
  }
  joined.mappings.push_back(store_without_target(rule, table.name));
  catalog::request_sync(joined.mappings.back(), "", catalog::Urgency::kRestart);
}

pg::Error as_pg_error(const source::Error& error) {
  try {
    throw error;
  } catch (const source::Error&) {
    return pg::current_error();
  }
}

}  // namespace

std::optional<pg::Error> attempt(const std::function<void()>& body) {
  try {
    pg::subtransaction(body);
    return std::nullopt;
  } catch (const source::Error& error) {
    if (error.retryable()) throw;
    return pg::current_error();
  } catch (const std::exception&) {
    pg::Error error = pg::current_error();
    if (is_worth_retrying(error)) throw;
    return error;
  }
}

bool has_failed_to_join(const Mapping& mapping) { return mapping.target == InvalidOid && !mapping.failure.empty(); }

Request request_for(const Rule& rule, const TableName& table) {
  Request request{.kind = rule.kind,
                  .rule = rule.id,
                  .owner = rule.owner,
                  .target = {rule.target_schema, rule.target_table},
                  .named_after_table = catalog::traits_of(rule.kind).target_follows_name,
                  .query = {},
                  .options = rule.options};
  if (request.named_after_table) {
    request.target.name = values::natural_name(table.table, rule.options.lowercase);
  } else if (const Oid target = catalog::route_target(rule.id); target != InvalidOid) {
    request.target = name_of(target);
  }
  return request;
}

std::vector<TableName> covered_tables(source::Connection& connection, const Rule& rule) {
  std::vector<TableName> names;
  const bool is_route = rule.is_route();
  for (const auto& database : is_route ? source::list_databases(connection) : std::vector{rule.subject}) {
    for (auto& table : source::list_tables(connection, database)) {
      if (!is_route && is_helper_table(table)) {
        pg::notice(schema::display({database, table}) + " is left out as the helper table of an online schema change",
                   "If it is not one, map it with add_table.");
      }
      if (TableName name{database, std::move(table)}; covers(rule, name)) names.push_back(std::move(name));
    }
  }
  return names;
}

Joined map_covered(const catalog::Source& source, source::Connection& connection, const Rule& rule) {
  for (const auto& mapping : catalog::rule_mappings(rule)) {
    if (has_failed_to_join(mapping)) catalog::delete_mapping(mapping.id);
  }
  // Forgets the definitions of the failed tables, so that they are tried as they are now, even if the worker has yet to
  // reach the ALTER that corrected them.
  forget_unused(source.id);
  const std::string server = source::describe(connection).identity;
  catalog::note_listing(rule.id, source::binlog_end(connection), server);
  auto names = covered_tables(connection, rule);
  std::erase_if(names, [&](const TableName& name) { return is_served(rule, name) || is_left_to_worker(rule, name); });
  // Tables whose names need no cutting or folding go first. Otherwise another table whose name folds to the same could
  // adopt the target that one of them left behind.
  std::stable_partition(names.begin(), names.end(), [&](const TableName& name) {
    return values::natural_name(name.table, rule.options.lowercase) == name.table;
  });

  const auto results = source::read_tables(connection, names);
  Joined joined;
  std::vector<schema::Table> tables;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto& [found, error] = results[i];
    if (error && error->retryable()) throw source::Error(*error);
    if (error) fail(rule, names[i], as_pg_error(*error), joined);
    if (found) tables.push_back(track(source.id, *found, server).table);
  }
  for (const auto& table : tables) {
    const auto error =
        table.foreign_keys.empty() ? std::nullopt : attempt([&] { track_ancestors(source, connection, table); });
    if (error) {
      fail(rule, table.name, *error, joined);
    } else {
      join(source, rule, table, Rows::kCopy, joined);
    }
  }
  return joined;
}

void map_by_rules(const catalog::Source& source, const catalog::Tracked& tracked, Rows rows) {
  catalog::store_tracked(source.id, tracked);
  const TableName& name = tracked.table.name;
  Joined joined;
  for (const auto& rule : catalog::source_rules(source.id)) {
    if (covers(rule, name) && !is_served(rule, name)) join(source, rule, tracked.table, rows, joined);
  }
  for (const auto& mapping : joined.mappings) {
    catalog::log_event(source.id, mapping.target, catalog::EventKind::kMapping, schema::display(name) + " has joined");
  }
}

void fail_by_rules(catalog::SourceId source, const TableName& name, const pg::Error& error) {
  Joined joined;
  for (const auto& rule : catalog::source_rules(source)) {
    if (covers(rule, name) && !is_served(rule, name)) fail(rule, name, error, joined);
  }
}

bool make_waiting_targets(const catalog::Source& source) {
  std::size_t made = 0;
  for (const auto& mapping : catalog::source_mappings(source.id)) {
    if (mapping.target != InvalidOid || !mapping.failure.empty()) continue;
    if (made == kTargetsInABatch || (made > 0 && lock_table_is_half_full())) break;
    ++made;
    catalog::delete_mapping(mapping.id);
    const auto rule = catalog::find_rule(mapping.rule);
    const auto tracked = catalog::find_tracked(source.id, mapping.table);
    Joined joined;
    if (rule && tracked && !mapping.dropped) join_now(source, *rule, tracked->table, Rows::kCopy, joined);
  }
  return made > 0;
}

}  // namespace cdc::setup
