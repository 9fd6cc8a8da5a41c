// Checks the arguments against the source, and leaves the rest to target.h for one table and to auto_mapping.h for a
// rule.
#include "worker/setup/add.h"

#include <algorithm>
#include <cassert>

#include "worker/catalog/events.h"
#include "worker/catalog/usage.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/setup/excluded_columns.h"
#include "worker/setup/patterns.h"
#include "worker/setup/rewind.h"
#include "worker/setup/rights.h"
#include "worker/setup/tracking.h"
#include "worker/setup/type_settings.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;
using catalog::Rule;

constexpr std::size_t kFailuresShown = 10;

// Returns the name as the binlog spells it, which differs under lower_case_table_names.
std::string require_database(source::Connection& connection, const std::string& name) {
  const bool folds = source::describe(connection).lower_case_table_names != 0;
  for (const auto& database : source::list_databases(connection)) {
    if (database == name || (folds && pg_strcasecmp(database.c_str(), name.c_str()) == 0)) return database;
  }
  throw pg::Error(ERRCODE_UNDEFINED_DATABASE, "the source has no database " + schema::quote(name),
                  "The server's own databases cannot be mapped as a whole.",
                  "Check the name and its case, and that the MySQL account has SELECT on it.");
}

void require_same_settings(const Rule& rule, const Mapping& shard) {
  require_same_types(rule.options.settings, shard);
  const auto& options = rule.options;
  const auto differs = [](const std::string& wanted, const std::string& name) {
    return !wanted.empty() && wanted != name;
  };
  if (options.on_delete == shard.on_delete && options.history == (shard.history != InvalidOid) &&
      !differs(options.deleted_column, shard.deleted_column) &&
      !differs(options.deleted_at_column, shard.deleted_at_column)) {
    return;
  }
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  "the routes into " + pg::relation_name(shard.target) + " have other settings",
                  "All routes into one target share its mode, marks and history.",
                  "Pass on_delete => '" + std::string(catalog::to_string(shard.on_delete)) + "' and history => " +
                      (shard.history != InvalidOid ? "true" : "false") + ", and no names for the marks.");
}

}  // namespace

void report(const catalog::Source& source, const Joined& joined) {
  for (std::size_t i = 0; i < std::min(joined.failures.size(), kFailuresShown); ++i) {
    const auto& [table, error] = joined.failures[i];
    pg::warning(schema::display(table) + " cannot be mapped: " + error.message, error.hint);
  }
  if (joined.failures.size() > kFailuresShown) {
    pg::warning(std::to_string(joined.failures.size() - kFailuresShown) + " more tables cannot be mapped",
                "The view mysql_cdc.tables gives the reasons.");
  }
  if (const auto waiting = std::ranges::count(joined.mappings, InvalidOid, &Mapping::target); waiting > 0) {
    pg::notice("the worker will create the last " + std::to_string(waiting) + " targets",
               "One transaction has no room for their locks. wait_for waits for them too.");
  }
  warn_about_writer(source, joined.mappings);
}

Oid add_table(const catalog::Source& source, source::Connection& connection, const schema::TableName& name,
              Request request, bool snapshot) {
  assert(catalog::is_locked_for_configuration(source.id));
  const auto read = source::read_table(connection, name);
  if (!read) {
    throw pg::Error(ERRCODE_UNDEFINED_TABLE, "the source has no table " + schema::display(name),
                    "Views and sequences cannot be mapped.",
                    "Check the name and its case, and that the MySQL account has SELECT on it.");
  }
  const schema::Table table = track(source.id, *read, source::describe(connection).identity).table;
  track_ancestors(source, connection, table);
  if (request.target.name.empty()) {
    request.named_after_table = true;
    request.target = {values::natural_name(table.name.database, request.options.lowercase),
                      values::natural_name(table.name.table, request.options.lowercase)};
  }
  const bool has_moved = !snapshot && catalog::has_started(source.id);
  const Mapping mapping = map_table(source, request, table);
  require_cast_columns(request.options.settings.casts, {mapping});

  if (snapshot) {
    catalog::request_sync(mapping, "", catalog::Urgency::kRestart);
  } else {
    rewind_tracked(source, connection, table.name, has_row(mapping.target, "true"));
    catalog::skip_copy(mapping.id);
  }
  if (has_moved) {
    pg::warning("the source has moved past start_from, so " + schema::display(table.name) + " begins at " +
                    binlog::to_string(catalog::load_checkpoint(source.id).position),
                "Add all tables with snapshot => false in the transaction of the first one, or use another source.");
  }
  warn_about_writer(source, {mapping});
  return mapping.target;
}

std::size_t add_database(const catalog::Source& source, source::Connection& connection, Rule rule) {
  assert(catalog::is_locked_for_configuration(source.id) && !rule.is_route());
  require_pattern(rule.include, "include");
  require_pattern(rule.exclude, "exclude");
  rule.subject = require_database(connection, rule.subject);
  if (catalog::find_rule(source.id, rule.kind, rule.subject)) {
    throw pg::Error(ERRCODE_DUPLICATE_OBJECT, "database " + schema::quote(rule.subject) + " is already mapped", "",
                    "Change it with alter_database.");
  }
  if (rule.target_schema.empty()) rule.target_schema = values::natural_name(rule.subject, rule.options.lowercase);
  ensure_schema(rule.target_schema, rule.owner);
  prepare_types(rule.options.settings, rule.owner);
  rule.id = catalog::insert_rule(rule);

  const Joined joined = map_covered(source, connection, rule);
  check_rule_exclusions(rule);
  require_cast_columns(rule.options.settings.casts, catalog::rule_mappings(rule));
  // A role that may not create tables can still map existing ones.
  if (joined.mappings.empty()) require_may_create(rule.target_schema, rule.owner);
  report(source, joined);
  return joined.mappings.size();
}

std::size_t add_route(const catalog::Source& source, source::Connection& connection, Rule rule) {
  assert(catalog::is_locked_for_configuration(source.id) && rule.is_route());
  if (rule.subject.empty()) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "pattern is empty", "",
                    R"(It is matched against db.table, as in 'shop_\d+\.orders_\d+'.)");
  }
  require_pattern(rule.subject, "pattern");
  if (catalog::find_rule(source.id, rule.kind, rule.subject)) {
    throw pg::Error(ERRCODE_DUPLICATE_OBJECT, "the source already has a route " + pg::quote_text(rule.subject), "",
                    "Remove it first with remove_route.");
  }
  const Request request = request_for(rule, {});
  if (const Oid target = find_relation(request.target); target == InvalidOid) {
    require_may_create(rule.target_schema, rule.owner);
  } else if (const auto shards = require_usable_target(request, target); !shards.empty()) {
    require_same_settings(rule, shards.front());
  }
  prepare_types(rule.options.settings, rule.owner);
  rule.id = catalog::insert_rule(rule);

  const Joined joined = map_covered(source, connection, rule);
  check_rule_exclusions(rule);
  if (joined.mappings.empty()) {
    // If every matching table failed, the call itself is wrong, and no rule should be left behind.
    if (!joined.failures.empty()) throw pg::Error(joined.failures.front().error);
    pg::notice("the route has no table yet", "Its pattern must match the whole of db.table.");
  } else {
    require_cast_columns(rule.options.settings.casts, catalog::target_mappings(joined.mappings.front().target));
  }
  report(source, joined);
  return joined.mappings.size();
}

}  // namespace cdc::setup
