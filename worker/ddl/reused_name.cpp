// Taking a mapping back to the name that its table was renamed away from.
#include "worker/ddl/reused_name.h"

#include <algorithm>
#include <chrono>

#include "worker/catalog/events.h"
#include "worker/catalog/former_names.h"
#include "worker/catalog/rules.h"
#include "worker/ddl/alter_target.h"
#include "worker/ddl/tables.h"
#include "worker/schema/alter.h"
#include "worker/setup/patterns.h"
#include "worker/setup/rename.h"
#include "worker/setup/tracking.h"

namespace cdc::ddl {
namespace {

using catalog::Mapping;
using schema::TableName;

constexpr std::chrono::microseconds kLongestMigration = std::chrono::hours(24);

bool share_a_column(const schema::Table& a, const schema::Table& b) {
  return std::ranges::any_of(
      a.columns, [&](const schema::Column& column) { return schema::find_column(b, column.name).has_value(); });
}

// The rule under which the mapping would go on at the name; 0 for a mapping of add_table.
std::optional<catalog::RuleId> rule_at(const Mapping& mapping, const TableName& name) {
  if (mapping.is_explicit()) return mapping.rule;
  const auto rule = catalog::find_rule(mapping.source, mapping.kind, name.database);
  if (!rule || rule->owner != mapping.owner || !setup::covers(*rule, name) ||
      std::ranges::count(catalog::table_mappings(mapping.source, name), rule->id, &Mapping::rule) != 0) {
    return std::nullopt;
  }
  return rule->id;
}

void take_back(const Context& context, Mapping mapping, const TableName& name, catalog::RuleId rule) {
  const Known aside = look_up(context, mapping.table);
  // The target's columns fit the table that was renamed aside, so that is the name's last definition.
  if (aside.tracked && !catalog::find_tracked(context.source.id, name)) {
    catalog::store_tracked(context.source.id,
                           {schema::rename_table(aside.tracked->table, name), context.position, context.server});
  }
  if (mapping.target_follows_name()) or_fail(mapping, [&] { setup::rename_target(mapping, name); });
  mapping.table = name;
  mapping.rule = rule;
  catalog::update_mapping(mapping);
  catalog::set_dropped(mapping.id, true);
  catalog::forget_former_names(mapping.id);
  catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema,
                     "another table took the name " + schema::display(name) + ", so the target follows that table and" +
                         " no longer " + schema::display(aside.name));
  if (aside.tracked && !aside.dropped) setup::map_by_rules(context.source, *aside.tracked, setup::Rows::kCopy);
}

}  // namespace

bool is_former_name(const Context& context, const TableName& name) {
  return !catalog::former_owners(context.source.id, name).empty();
}

bool return_to_name(const Context& context, const TableName& name, const schema::Table* newcomer) {
  bool returned = false;
  for (const auto& [mapping, renamed_at] : catalog::former_owners(context.source.id, name)) {
    catalog::forget_former_name(mapping.id, name);
    const auto aside = catalog::find_tracked(context.source.id, mapping.table);
    const bool unrelated = newcomer != nullptr && aside && !share_a_column(aside->table, *newcomer);
    const bool too_late = renamed_at != 0 && context.committed_at - renamed_at > kLongestMigration.count();
    const auto rule = rule_at(mapping, name);
    if (rule && !unrelated && !too_late) {
      take_back(context, mapping, name, *rule);
      returned = true;
    } else {
      catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema,
                         "a new table is named " + schema::display(name) + ", and the target stays with " +
                             schema::display(mapping.table));
    }
  }
  if (returned) setup::forget_unused(context.source.id);
  return returned;
}

}  // namespace cdc::ddl
