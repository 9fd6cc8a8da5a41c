// Moves definitions, foreign keys and mappings to their tables' new names. README.md has the steps and an example.
#include "worker/ddl/rename.h"

#include <algorithm>
#include <cassert>
#include <map>

#include "worker/catalog/ancestors.h"
#include "worker/catalog/ddl_state.h"
#include "worker/catalog/former_names.h"
#include "worker/catalog/rules.h"
#include "worker/ddl/alter_target.h"
#include "worker/ddl/altered_target.h"
#include "worker/ddl/exclusions.h"
#include "worker/ddl/reused_name.h"
#include "worker/ddl/tables.h"
#include "worker/schema/alter.h"
#include "worker/setup/patterns.h"
#include "worker/setup/rename.h"
#include "worker/setup/tracking.h"
#include "worker/source/tables.h"

namespace cdc::ddl {
namespace {

using catalog::Mapping;
using schema::TableName;

using NewNames = std::map<TableName, TableName>;

// The former name of each table, by its new one.
NewNames former_names(std::span<const schema::RenameTables::Step> steps) {
  NewNames former;
  for (const auto& step : steps) {
    const auto earlier = former.extract(step.from);
    former[step.to] = earlier ? earlier.mapped() : step.from;
  }
  std::erase_if(former, [](const auto& names) { return names.first == names.second; });
  return former;
}

// Foreign keys go with the table that they refer to, also in a swap.
void redirect_foreign_keys(const Context& context, const NewNames& former) {
  NewNames renamed;
  std::map<TableName, catalog::Tracked> children;
  for (const auto& [to, from] : former) {
    renamed[from] = to;
    for (catalog::Tracked& child : catalog::tracked_children(context.source.id, from)) {
      if (!look_up(context, child.table.name).ahead) children.emplace(child.table.name, child);
    }
  }
  for (auto& [name, child] : children) {
    for (schema::ForeignKey& key : child.table.foreign_keys) {
      if (const auto found = renamed.find(key.parent); found != renamed.end()) key.parent = found->second;
    }
    catalog::store_tracked(context.source.id, child);
  }
}

// Mappings that were renamed away from a name in an earlier statement return to it (reused_name.h), before this
// statement moves other mappings there.
void return_to_names(const Context& context, const NewNames& former) {
  for (const auto& [to, from] : former) {
    const Known newcomer = look_up(context, from);
    // A table that is renamed back brings its mappings itself.
    for (const Mapping& mapping : newcomer.mappings) {
      if (!newcomer.ahead) catalog::forget_former_name(mapping.id, to);
    }
    if (!is_former_name(context, to) || look_up(context, to).ahead) continue;
    if (newcomer.is_current()) {
      return_to_name(context, to, &newcomer.tracked->table);
    } else {
      const auto found = source::read_tables(context.connection(), std::vector{to}).at(0).found;
      return_to_name(context, to, found ? &found->table : nullptr);
    }
  }
}

// A table that the user took out of a database's rule stays out under its new name, unless that name is mapped.
void keep_removed_tables_out(const Context& context, const NewNames& former) {
  const auto rules = catalog::source_rules(context.source.id);
  for (const auto& [to, from] : former) {
    const bool removed = std::ranges::any_of(rules, [&name = from](const catalog::Rule& rule) {
      return rule.subject == name.database && std::ranges::count(rule.removed_tables, name.table) != 0;
    });
    if (!removed || is_former_name(context, to)) continue;
    const auto mappings = catalog::table_mappings(context.source.id, to);
    for (const catalog::Rule& rule : rules) {
      if (!rule.is_route() && setup::covers(rule, to) && std::ranges::count(mappings, rule.id, &Mapping::rule) == 0) {
        catalog::note_removed(rule.id, to.table);
      }
    }
  }
}

// One statement's renames, in two phases, so that tables can trade names: first every mapping leaves its old name or
// stays with it, and then each new name gets its definition.
class Rename {
 public:
  Rename(const Context& context, const NewNames& former) : context_(context), former_(former) {
    for (const auto& [to, from] : former) {
      known_.emplace(from, look_up(context, from));
      known_.emplace(to, look_up(context, to));
    }
  }

  void run() {
    for (const auto& [to, from] : former_) depart(known_.at(from), to);
    for (const auto& [to, from] : former_) arrive(known_.at(from), to);
    for (const auto& [to, from] : former_) {
      if (!former_.contains(from) && !known_.at(from).ahead &&
          catalog::table_mappings(context_.source.id, from).empty()) {
        catalog::forget_tracked(context_.source.id, from);
      }
    }
    read(context_, unknown_, "another table took its name", IfGone::kAwait);
  }

 private:
  // Whether the name is on a cycle of renames, as in a TO tmp, b TO a, tmp TO b.
  bool is_traded(const TableName& name) const {
    auto step = former_.find(name);
    while (step != former_.end() && step->second != name) step = former_.find(step->second);
    return step != former_.end();
  }

  // A mapping stays with its name if another table takes that name. The exception is tables that add_table mapped and
  // that trade names: each keeps its own target.
  bool stays_with_name(const Mapping& mapping) const {
    const auto newcomer = former_.find(mapping.table);
    if (newcomer == former_.end()) return false;
    const Known& other = known_.at(newcomer->second);
    return !mapping.is_explicit() || other.ahead || !is_traded(mapping.table) ||
           std::ranges::none_of(other.mappings, &Mapping::is_explicit);
  }

  // The rule under which a mapping goes on at the new name: one that covers it and has no mapping for it yet. That is
  // its own, or else the one by which the same owner has mapped the database that the table moved to.
  std::optional<catalog::RuleId> next_rule(const Mapping& mapping, const TableName& to) const {
    if (mapping.is_explicit()) return mapping.rule;
    if (mapping.is_internal() || mapping.target == 0) return std::nullopt;
    const auto rule = mapping.shares_target() ? catalog::find_rule(mapping.rule)
                                              : catalog::find_rule(mapping.source, mapping.kind, to.database);
    if (!rule || rule->owner != mapping.owner || !setup::covers(*rule, to) ||
        std::ranges::count(known_.at(to).mappings, rule->id, &Mapping::rule) != 0) {
      return std::nullopt;
    }
    return rule->id;
  }

  void move(Mapping mapping, const TableName& to, catalog::RuleId rule) {
    assert(!mapping.is_internal());
    or_fail(mapping, [&] {
      if (mapping.target_follows_name()) setup::rename_target(mapping, to);
      if (!mapping.shares_target()) return;
      const AlteredTarget target(mapping, false);
      target.execute("UPDATE " + target.name() + " SET " + catalog::kRouteTableColumn + " = " +
                     pg::quote_text(schema::display(to)) + " WHERE " + target.own_rows());
    });
    // A route's target does not depend on the names of its tables.
    if (!mapping.shares_target() && !former_.contains(mapping.table)) {
      catalog::note_former_name(mapping.id, mapping.table, context_.committed_at);
    }
    const Known& from = known_.at(mapping.table);
    mapping.table = to;
    mapping.rule = rule;
    catalog::update_mapping(mapping);
    if (from.tracked) adopt_rule_exclusions(mapping, from.tracked->table);
    moved_.push_back(mapping.id);
  }

  void depart(const Known& from, const TableName& to) {
    if (from.ahead) return;
    for (const Mapping& mapping : from.mappings) {
      if (stays_with_name(mapping)) continue;
      if (!mapping.is_internal() && put_aside_from(to) == from.name) {
        catalog::set_dropped(mapping.id, true);  // until the second step of the swap
      } else if (const auto rule = next_rule(mapping, to)) {
        move(mapping, to, *rule);
      } else {
        leave(context_, mapping, from);
      }
    }
  }

  void arrive(const Known& from, const TableName& to) {
    Known here = known_.at(to);
    here.mappings.clear();
    std::vector<Mapping> arrivals;
    for (const Mapping& mapping : catalog::table_mappings(context_.source.id, to)) {
      (std::ranges::count(moved_, mapping.id) != 0 ? arrivals : here.mappings).push_back(mapping);
    }
    const std::string reason = "table " + schema::display(from.name) + " was renamed to " + schema::display(to);

    if (from.is_current() && !here.ahead && !predates_rules(context_, here)) {
      if (arrivals.empty() && !is_wanted(context_, here)) return;
      define(context_, here, {schema::rename_table(from.tracked->table, to), context_.position, context_.server},
             reason, setup::Rows::kCopy);
      for (const Mapping& mapping : arrivals) {
        // The keys that a scan has stored for a shard include _cdc_table, which has just changed.
        if (mapping.shares_target() && mapping.is_active() && catalog::has_stored_keys(mapping.id)) {
          catalog::request_sync(mapping, reason, catalog::Urgency::kRestart);
        }
      }
      return;
    }
    // All mappings of a name must fit one definition.
    if (from.tracked && !arrivals.empty()) {
      if (here.tracked) {
        for (const Mapping& mapping : arrivals)
          alter_target_by_name(context_, mapping, from.tracked->table, here.tracked->table, reason);
      } else {
        catalog::store_tracked(context_.source.id,
                               {schema::rename_table(from.tracked->table, to), context_.position, context_.server});
      }
    }
    if (!here.ahead && (!arrivals.empty() || is_wanted(context_, here))) unknown_.push_back(to);
  }

  const Context& context_;
  const NewNames& former_;
  std::map<TableName, Known> known_;  // before the statement
  std::vector<catalog::MappingId> moved_;
  std::vector<TableName> unknown_;
};

}  // namespace

std::optional<TableName> put_aside_from(const TableName& name) {
  const std::string& table = name.table;
  if (!table.starts_with('_') || table.size() <= 5 || !(table.ends_with("_del") || table.ends_with("_old")))
    return std::nullopt;
  return TableName{name.database, table.substr(1, table.size() - 5)};
}

void rename_tables(const Context& context, std::span<const schema::RenameTables::Step> steps) {
  const NewNames former = former_names(steps);
  keep_removed_tables_out(context, former);
  for (const auto& [to, from] : former) {
    if (!look_up(context, from).ahead) carry_exclusions(context.source.id, from, to);
  }
  return_to_names(context, former);
  redirect_foreign_keys(context, former);
  // A name may lose its mappings or its definition, and then the parents that it had may no longer be needed.
  std::vector<TableName> concerned;
  for (const auto& [to, from] : former) {
    for (const TableName& name : {to, from}) {
      concerned.push_back(name);
      const auto tracked = catalog::find_tracked(context.source.id, name);
      if (!tracked) continue;
      for (const schema::ForeignKey& key : tracked->table.foreign_keys) concerned.push_back(key.parent);
    }
  }
  Rename(context, former).run();
  setup::forget_unused(context.source.id, concerned);
}

}  // namespace cdc::ddl
