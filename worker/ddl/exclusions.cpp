// Updates the exclusions of mappings and rules for a statement. In doubt, it excludes more.
#include "worker/ddl/exclusions.h"

#include <algorithm>

#include "worker/catalog/events.h"
#include "worker/catalog/rules.h"
#include "worker/catalog/tracked.h"
#include "worker/ddl/alter_target.h"
#include "worker/schema/text.h"
#include "worker/setup/columns.h"
#include "worker/setup/patterns.h"
#include "worker/setup/stored_column.h"

namespace cdc::ddl {
namespace {

using catalog::ColumnNames;
using catalog::has_name;
using catalog::Mapping;

// Makes the rule exclude these columns of the table, for a later mapping of it. The shards of a route are alike, so
// there it holds for all.
void add_to_rule(catalog::Rule rule, const schema::Table& table, const ColumnNames& names) {
  std::vector<std::string>& entries = rule.options.settings.exclude_columns;
  const ColumnNames listed = catalog::excluded_names(entries, table, rule.target_table);
  const std::size_t count = entries.size();
  for (const std::string& name : names) {
    if (has_name(listed, name) || !schema::find_column(table, name)) continue;
    entries.push_back(to_string(catalog::ExclusionEntry{{"", rule.is_route() ? "" : table.name.table}, name}));
  }
  if (entries.size() != count) catalog::update_rule(rule);
}

void store_names(Mapping& mapping, const schema::Table& table, const ColumnNames& names) {
  catalog::set_excluded_names(mapping, names);
  catalog::update_mapping(mapping);
  catalog::forget_excluded_defaults(mapping.source, mapping.table);
  if (const auto rule = catalog::find_rule(mapping.rule)) add_to_rule(*rule, table, names);
}

void stop_storing_or_fail(Mapping& mapping, const ColumnNames& names) {
  if (names.empty() || mapping.target == 0) return;
  Mapping changed = mapping;
  if (or_fail(mapping, [&] { setup::stop_storing({{&changed, names}}, mapping.owner); })) {
    mapping = std::move(changed);
  } else if (mapping.failure.empty()) {
    mapping.failure = "an excluded column could not be removed";
  }
}

}  // namespace

std::vector<std::string> follow_exclusions(Mapping& mapping, const DefinitionChange& change) {
  if (mapping.settings.exclude_columns.empty()) return {};
  ColumnNames before = catalog::excluded_names(mapping, change.before);
  std::vector<catalog::ExcludedRename> renames = catalog::excluded_renames(mapping.id);
  const std::vector<catalog::ExcludedRename> earlier = renames;

  // An entry for a column that is dropped, or that has never been there, waits for a column of its name.
  ColumnNames after = before;
  ColumnNames new_names;
  for (std::size_t i = 0; i < change.origins.size(); ++i) {
    const std::string& name = change.after.columns[i].name;
    if (!change.origins[i]) {
      const auto had_the_name = [&](const auto& rename) { return schema::same_name(rename.former, name); };
      if (has_name(before, name) || std::ranges::any_of(earlier, had_the_name)) new_names.push_back(name);
      continue;
    }
    const std::string& old_name = change.before.columns[*change.origins[i]].name;
    if (!has_name(before, old_name) || schema::same_name(old_name, name)) continue;
    std::erase_if(after, [&](const std::string& each) { return schema::same_name(each, old_name); });
    new_names.push_back(name);
    for (std::size_t r = 0; r < earlier.size(); ++r) {
      if (schema::same_name(earlier[r].present, old_name)) renames[r].present = name;
    }
    renames.push_back({old_name, name});
  }
  for (const std::string& name : new_names) {
    if (!has_name(after, name)) after.push_back(name);
  }

  // A column that has been arriving can be renamed to an excluded name.
  ColumnNames caught;
  const std::vector<std::size_t> key = schema::key_columns(change.before);
  for (std::size_t i = 0; i < change.origins.size(); ++i) {
    if (!change.origins[i] || !has_name(after, change.after.columns[i].name)) continue;
    const std::string& old_name = change.before.columns[*change.origins[i]].name;
    if (!has_name(before, old_name) && std::ranges::count(key, *change.origins[i]) == 0) caught.push_back(old_name);
  }
  before.insert(before.end(), caught.begin(), caught.end());

  catalog::store_excluded_renames(mapping.id, renames);
  store_names(mapping, change.after, after);
  stop_storing_or_fail(mapping, caught);
  Mapping earlier_mapping = mapping;
  catalog::set_excluded_names(earlier_mapping, before);
  return earlier_mapping.settings.exclude_columns;
}

void exclude_possible_renames(Mapping& mapping, const schema::Table& before, const schema::Table& after) {
  ColumnNames names = catalog::excluded_names(mapping, before);
  const auto gone = std::ranges::find_if(names, [&](const std::string& name) {
    return schema::find_column(before, name) && !schema::find_column(after, name);
  });
  if (gone == names.end()) return;
  const std::string old_name = *gone;
  for (const schema::Column& column : after.columns) {
    if (schema::find_column(before, column.name) || has_name(names, column.name)) continue;
    names.push_back(column.name);
    catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema,
                       "column " + schema::quote(column.name) + " is excluded, since it may be the excluded column " +
                           schema::quote(old_name) + " under a new name; if it is not, change exclude_columns");
  }
  store_names(mapping, after, names);
}

void carry_exclusions(catalog::SourceId source, const schema::TableName& from, const schema::TableName& to) {
  for (const Mapping& mapping : catalog::table_mappings(source, from)) {
    if (mapping.rule == 0 || mapping.settings.exclude_columns.empty()) continue;
    auto tracked = catalog::find_tracked(source, from);
    if (!tracked) continue;
    const ColumnNames names = catalog::excluded_names(mapping, tracked->table);
    tracked->table.name = to;
    for (const catalog::Rule& rule : catalog::source_rules(source)) {
      if (setup::covers(rule, to)) add_to_rule(rule, tracked->table, names);
    }
  }
}

void adopt_rule_exclusions(Mapping& mapping, const schema::Table& table) {
  const auto rule = catalog::find_rule(mapping.rule);
  if (!rule) return;
  schema::Table renamed = table;
  renamed.name = mapping.table;
  ColumnNames names = catalog::excluded_names(mapping, renamed);
  // What the rule said under the old name too has been applied, and may have been changed by alter_table since.
  const ColumnNames as_before = catalog::excluded_names(rule->options.settings.exclude_columns, table);
  const bool is_same_rule = setup::covers(*rule, table.name);
  ColumnNames added = catalog::excluded_names(rule->options.settings.exclude_columns, renamed);
  std::erase_if(added,
                [&](const auto& name) { return has_name(names, name) || (is_same_rule && has_name(as_before, name)); });
  if (added.empty()) return;
  names.insert(names.end(), added.begin(), added.end());
  store_names(mapping, renamed, names);
  const auto check = [&] { setup::target_columns_of(mapping, renamed); };  // raises for a key column
  if (or_fail(mapping, check)) stop_storing_or_fail(mapping, added);
}

}  // namespace cdc::ddl
