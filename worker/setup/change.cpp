// No change of the delete mode may let a later resync remove a row that `ignore` has kept or `soft` has marked.
#include "worker/setup/change.h"

#include <algorithm>
#include <cassert>
#include <set>
#include <utility>

#include "worker/catalog/events.h"
#include "worker/catalog/owned.h"
#include "worker/catalog/usage.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/add.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/column_names.h"
#include "worker/setup/columns.h"
#include "worker/setup/dropped_mappings.h"
#include "worker/setup/excluded_columns.h"
#include "worker/setup/history.h"
#include "worker/setup/history_spans.h"
#include "worker/setup/indexes.h"
#include "worker/setup/lost_rows.h"
#include "worker/setup/old_removals.h"
#include "worker/setup/patterns.h"
#include "worker/setup/rights.h"
#include "worker/setup/shard_columns.h"
#include "worker/setup/tracking.h"
#include "worker/setup/type_settings.h"
#include "worker/transform/projection.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;
using catalog::OnDelete;
using catalog::Rule;
using catalog::Urgency;

std::vector<catalog::Source> sources_of(const TargetMappings& target) {
  std::set<catalog::SourceId> ids;
  for (const auto& mapping : target) ids.insert(mapping.source);
  std::vector<catalog::Source> sources;
  for (const auto id : ids) {
    if (auto source = catalog::find_source(id)) sources.push_back(std::move(*source));
  }
  return sources;
}

// DDL that a call needs is checked against the caller's rights, not those of the role that made the mapping.
Mapping acting_as(Mapping mapping, Oid caller) {
  mapping.owner = caller;
  return mapping;
}

void log_for_sources(const TargetMappings& target, const std::string& message) {
  for (const auto& source : sources_of(target)) {
    catalog::log_event(source.id, target.front().target, catalog::EventKind::kMapping, message);
  }
}

void require_nothing_kept(const TargetMappings& target) {
  const std::string name = pg::relation_name(target.front().target);
  const bool ignores = target.front().on_delete == OnDelete::kIgnore;
  if (!ignores && !catalog::marks_are_due(target.front().target)) return;
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  ignores ? "cannot switch " + name + " from ignore to hard"
                          : "cannot switch " + name + " to hard before the rows that ignore kept are marked",
                  "A resync would remove the rows that ignore has kept.",
                  ignores ? "Switch to soft, which marks those rows, call wait_for, and then switch to hard."
                          : "Call wait_for first.");
}

void require_rule_owner(const Rule& rule, Oid caller) {
  if (pg::has_rights_of(caller, rule.owner)) return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                  "permission denied to alter the mapping of database " + schema::quote(rule.subject),
                  "Its tables are created with the rights of " + pg::quoted_role(rule.owner) + ".",
                  "Make the call as that role.");
}

}  // namespace

std::vector<Rule> routes_into(const TargetMappings& target) {
  std::set<catalog::RuleId> ids;
  for (const auto& mapping : target) {
    if (mapping.shares_target()) ids.insert(mapping.rule);
  }
  // A route may have no table yet.
  const RelationName name = name_of(target.front().target);
  std::vector<Rule> routes;
  for (const auto& source : sources_of(target)) {
    for (auto& rule : catalog::source_rules(source.id)) {
      const bool named = rule.is_route() && request_for(rule, {}).target == name;
      if (named || ids.contains(rule.id)) routes.push_back(std::move(rule));
    }
  }
  return routes;
}

void fit_target_and_sync(Mapping& mapping, const std::string& reason) {
  // This function may have renamed columns for another shard since the mapping was read.
  for (auto& stored : catalog::target_mappings(mapping.target)) {
    if (stored.id == mapping.id) mapping = std::move(stored);
  }
  if (const auto tracked = catalog::find_tracked(mapping.source, mapping.table)) {
    if (pg::has_rights_of(mapping.owner, pg::relation_owner(mapping.target))) {
      make_room_for_columns(mapping, tracked->table);
      const bool is_shard = mapping.shares_target();
      if (is_shard) place_columns(mapping, target_columns_of(mapping, tracked->table));
      const TargetColumns layout = with_present_pairs(mapping, target_columns_of(mapping, tracked->table));
      add_missing_columns(mapping, layout);
      if (is_shard || (mapping.created && !mapping.failure.empty())) widen_columns(mapping, layout);
    }
    mapping.columns = complete_columns(mapping, tracked->table);
    ensure_indexes(mapping, tracked->table);
    catalog::update_mapping(mapping);
  }
  // The user expects every row to be read after this call, so a scan under way starts over.
  catalog::request_sync(mapping, reason, Urgency::kRestart);
}

void set_delete_mode(TargetMappings& target, Oid caller, OnDelete mode, const MarkNames& marks) {
  assert(!target.empty());
  Mapping acting = acting_as(target.front(), caller);
  const OnDelete old_mode = acting.on_delete;
  require_may_write(caller, acting.target, privileges_for(mode));
  if (mode == OnDelete::kHard) require_nothing_kept(target);

  if (mode == OnDelete::kSoft || !marks.deleted.empty() || !marks.deleted_at.empty()) {
    std::set<std::string> written;
    for (const auto& mapping : target) {
      for (const auto& pair : mapping.columns) written.insert(pair.target);
    }
    ensure_marks(acting, marks, {written.begin(), written.end()});
  }
  if (old_mode == OnDelete::kHard && mode != OnDelete::kHard) {
    for (const auto& source : sources_of(target)) take_back_delete(acting, source.writer);
  }

  const bool renamed =
      !target.front().deleted_column.empty() && (acting.deleted_column != target.front().deleted_column ||
                                                 acting.deleted_at_column != target.front().deleted_at_column);
  for (auto& mapping : target) {
    mapping.on_delete = mode;
    mapping.deleted_column = acting.deleted_column;
    mapping.deleted_at_column = acting.deleted_at_column;
    catalog::update_mapping(mapping);
  }
  for (auto& mapping : target) {
    if (renamed && !mapping.failure.empty() && !mapping.dropped) fit_target_and_sync(mapping, "the marks were renamed");
    if (old_mode == OnDelete::kIgnore && mode == OnDelete::kSoft) {
      history::require_baseline(mapping);
      catalog::request_sync(mapping, "the rows that ignore kept are to be marked", Urgency::kRestart);
      catalog::expect_marks(mapping.id);
    }
  }
  for (auto& route : routes_into(target)) {
    route.options.on_delete = mode;
    catalog::update_rule(route);
  }
  if (mode != old_mode) log_for_sources(target, "on_delete is now " + std::string(catalog::to_string(mode)));
}

void set_history(TargetMappings& target, Oid caller, bool history) {
  assert(!target.empty());
  const Mapping acting = acting_as(target.front(), caller);
  require_may_write(caller, acting.target, privileges_for(acting.on_delete));
  if (history == (acting.history != InvalidOid)) return;
  catalog::record_owned(acting);
  const Oid table = history ? ensure_history(sources_of(target), acting) : InvalidOid;
  for (auto& mapping : target) {
    if (!history) stop_recording(mapping);
    mapping.history = table;
    catalog::update_mapping(mapping);
    if (history) start_recording(mapping);
  }
  for (auto& route : routes_into(target)) {
    route.options.history = history;
    catalog::update_rule(route);
  }
  log_for_sources(target, history ? "history is now on" : "history is now off");
}

void set_query(TargetMappings& target, Oid caller, const std::string& query) {
  assert(!target.empty());
  Mapping& mapping = target.front();
  require_may_write(caller, mapping.target, privileges_for(mapping.on_delete));
  if (query == mapping.query) return;
  if (mapping.shares_target()) {
    throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED, "a route cannot have a query", "",
                    "Create a view over " + pg::relation_name(mapping.target) + ".");
  }
  const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
  if (!tracked || mapping.dropped) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, schema::display(mapping.table) + " has been dropped", "",
                    "Change the query once the table is back.");
  }
  if (!query.empty()) transform::require_query_table(query, mapping.table);

  // The old query may no longer compile against the table, which may be why it is being replaced.
  TargetColumns before;
  attempt([&] { before = target_columns_of(mapping, tracked->table); });
  mapping.query = query;
  // A query runs with the rights of the mapping's owner, which the caller must not gain by writing it.
  if (!pg::has_rights_of(caller, mapping.owner)) mapping.owner = caller;
  make_room_for_columns(mapping, tracked->table);
  if (mapping.created) fit_to_query(mapping, before, target_columns_of(mapping, tracked->table));

  const auto old_columns = std::exchange(mapping.columns, match_columns(mapping, tracked->table));
  for (const auto& old : old_columns) {
    if (std::ranges::count(mapping.columns, old.target, &catalog::ColumnPair::target) > 0 ||
        find_exact(columns_of(mapping.target), old.target) == nullptr) {
      continue;
    }
    pg::notice("column " + pg::quote_name(old.target) + " of " + pg::relation_name(mapping.target) +
                   " is no longer written, and keeps its values",
               "Drop it if they must go.");
  }
  ensure_indexes(mapping, tracked->table);
  require_defaults(mapping);
  catalog::update_mapping(mapping);
  catalog::request_sync(mapping, "the query changed", Urgency::kRestart);
}

void warn_about_writers(const TargetMappings& target) {
  for (const auto& source : sources_of(target)) warn_about_writer(source, {target.front()});
}

void resync(TargetMappings& target, const Connect& connect) {
  assert(!target.empty());
  const auto is_settled = [](const Mapping& mapping) { return mapping.dropped && mapping.failure.empty(); };
  if (std::ranges::all_of(target, is_settled)) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    schema::display(target.front().table) + " has been dropped in the source", "",
                    "The target resyncs by itself if the table returns.");
  }
  for (auto& mapping : target) {
    if (mapping.dropped && !mapping.failure.empty()) retry_dropped(mapping);
    if (mapping.dropped) continue;
    fit_target_and_sync(mapping, "resync was called");
    resync_descendants(mapping);
  }
  if (target.front().shares_target()) place_all_shards(target.front());
  for (const auto& route : routes_into(target)) {
    const auto source = catalog::find_source(route.source);
    if (source && std::ranges::any_of(catalog::rule_mappings(route), has_failed_to_join)) {
      report(*source, map_covered(*source, connect(*source), route));
    }
  }
}

void alter_database(const catalog::Source& source, Rule rule, Oid caller, const DatabaseChange& change,
                    const Connect& connect) {
  assert(catalog::is_locked_for_configuration(source.id) && !rule.is_route());
  require_rule_owner(rule, caller);
  if (change.exclude) convert_old_removals(rule);
  rule.include = change.include.value_or(rule.include);
  rule.exclude = change.exclude.value_or(rule.exclude);
  require_pattern(rule.include, "include");
  require_pattern(rule.exclude, "exclude");
  rule.options.on_delete = change.on_delete.value_or(rule.options.on_delete);
  rule.options.history = change.history.value_or(rule.options.history);
  rule.options.adopt = change.adopt.value_or(rule.options.adopt);
  rule.options.settings = change.settings.applied_to(rule.options.settings);
  if (change.settings.types) prepare_types(rule.options.settings, caller);
  catalog::update_rule(rule);

  const bool new_patterns = change.include || change.exclude;
  bool may_join = new_patterns || (!change.on_delete && !change.history && change.settings.is_empty());
  Joined joined;
  for (auto& mapping : catalog::rule_mappings(rule)) {
    if (new_patterns && !covers(rule, mapping.table)) {
      catalog::record_owned(mapping);
      catalog::delete_mapping(mapping.id);
      continue;
    }
    may_join = may_join || has_failed_to_join(mapping);
    if (mapping.target == InvalidOid) continue;
    TargetMappings target{std::move(mapping)};
    Mapping& changed = target.front();
    if (change.on_delete) {
      const bool first_marks = changed.deleted_column.empty() && change.on_delete == OnDelete::kSoft;
      set_delete_mode(target, caller, *change.on_delete,
                      first_marks ? usable_marks(changed, {rule.options.deleted_column, rule.options.deleted_at_column})
                                  : MarkNames{});
    }
    change_settings(target, caller, change.settings);
    if (change.history) set_history(target, caller, *change.history);
    if (!changed.failure.empty() && !changed.dropped) {
      if (auto error = attempt([&] { fit_target_and_sync(changed, "alter_database retries it"); })) {
        joined.failures.push_back({changed.table, std::move(*error)});
      }
    }
    joined.mappings.push_back(std::move(changed));
  }
  if (may_join) {
    const Joined added = map_covered(source, connect(source), rule);
    joined.mappings.insert(joined.mappings.end(), added.mappings.begin(), added.mappings.end());
    joined.failures.insert(joined.failures.end(), added.failures.begin(), added.failures.end());
  }
  if (change.settings.exclude_columns) check_rule_exclusions(rule);
  if (change.settings.casts) require_cast_columns(*change.settings.casts, catalog::rule_mappings(rule));
  forget_unused(source.id);
  report(source, joined);
}

void remove_target(const TargetMappings& target) {
  assert(!target.empty());
  const auto sources = sources_of(target);
  catalog::record_owned(target.front());
  if (target.front().shares_target()) {
    for (const auto& route : routes_into(target)) catalog::delete_rule(route.id);
  } else {
    const Mapping& mapping = target.front();
    if (catalog::keep_out_of_database(mapping.id)) {
      pg::notice("add_database leaves " + schema::display(mapping.table) + " out from now on",
                 "To follow it again, call add_table with adopt => true.");
    }
    catalog::delete_mapping(mapping.id);
  }
  for (const auto& source : sources) forget_unused(source.id);
}

void remove_rule(const Rule& rule) {
  // A table that two routes send to one target has only one mapping, which the remaining route takes over.
  const RelationName target = request_for(rule, {}).target;
  for (const auto& other : catalog::source_rules(rule.source)) {
    if (!rule.is_route() || !other.is_route() || other.id == rule.id) continue;
    if (request_for(other, {}).target != target) continue;
    for (auto& mapping : catalog::rule_mappings(rule)) {
      if (mapping.target == InvalidOid || !covers(other, mapping.table)) continue;
      mapping.rule = other.id;
      catalog::update_mapping(mapping);
    }
  }
  for (const auto& mapping : catalog::rule_mappings(rule)) catalog::record_owned(mapping);
  catalog::delete_rule(rule.id);
  forget_unused(rule.source);
}

}  // namespace cdc::setup
