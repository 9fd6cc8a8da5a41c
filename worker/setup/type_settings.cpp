// A change of the settings converts the rows in place, in the caller's transaction. It resyncs only where the old type
// has lost something that the new one would keep.
#include "worker/setup/type_settings.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <cassert>
#include <map>

#include "worker/catalog/tracked.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/schema/text.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/convert_columns.h"
#include "worker/setup/indexes.h"
#include "worker/setup/rights.h"
#include "worker/setup/stored_keys.h"
#include "worker/setup/types.h"
#include "worker/transform/cast_rules.h"
#include "worker/transform/projection.h"
#include "worker/values/extension_types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_type.h>
#include <utils/lsyscache.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;
using transform::CastRule;
using values::PgType;

// Resolves the rule's type, and gives it the spelling that is stored.
PgType check_rule(CastRule& rule) {
  boost::algorithm::trim(rule.type);
  if (schema::same_name(rule.type, "citext")) {
    rule.type = "citext";
    const pg::AsRole safe_path(pg::current_role());
    ensure_citext(pg::current_role());
  }
  const PgType type = rule.resolve();
  const pg::AsRole safe_path(pg::current_role());
  if (pg::call([&] { return get_typtype(type.oid); }) == TYPTYPE_PSEUDO) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "cannot cast \"" + rule.key + "\" to the pseudo-type " + rule.type,
                    "", "Name a type that a column can have.");
  }
  if (rule.type != "citext" && !pg::call([&] { return TypeIsVisible(type.oid); })) rule.type = values::type_sql(type);
  if (rule.is_for_column()) return type;
  try {
    transform::require_cast(values::natural_type(rule.subject), type, "");
  } catch (pg::Error& error) {
    if (error.sqlstate != ERRCODE_DATATYPE_MISMATCH) throw;
    error.message = "cannot cast " + rule.key + " to " + values::type_sql(type);
    error.hint = "Change that rule in casts, or convert the values in a query.";
    throw;
  }
  return type;
}

bool names_table_of(const CastRule& rule, const Mapping& mapping) {
  if (rule.names(mapping.table)) return true;
  if (!mapping.shares_target() || mapping.target == InvalidOid) return false;
  const RelationName target = name_of(mapping.target);
  return rule.names({target.schema, target.name});
}

bool has_column_rule(const Mapping& mapping, const schema::Column& column) {
  const std::vector<CastRule> rules = transform::cast_rules(mapping.settings.casts);
  const CastRule* rule = transform::find_rule(rules, column);
  return rule != nullptr && rule->is_for_column();
}

// What one mapping writes to a column of the target, under its old settings and its new ones.
struct SettingsEffect {
  const Mapping* mapping;
  TargetColumns::Column before;
  TargetColumns::Column after;
};

std::map<std::string, std::vector<SettingsEffect>> effects_by_column(const std::vector<Mapping>& before,
                                                                     const std::vector<Mapping>& after) {
  std::map<std::string, std::vector<SettingsEffect>> effects;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const auto tracked = catalog::find_tracked(after[i].source, after[i].table);
    if (!tracked) continue;
    const TargetColumns layout = target_columns_of(after[i], tracked->table);
    // A type that an old rule names may have been dropped, which may be why the rule is being replaced.
    TargetColumns old;
    attempt([&] { old = target_columns_of(before[i], tracked->table); });
    for (const TargetColumns::Column& column : layout.columns) {
      const std::string name = target_column(after[i], column.source);
      if (name.empty() || !column.definition) continue;
      const auto found = std::ranges::find(old.columns, column.source, &TargetColumns::Column::source);
      effects[name].push_back({&after[i], found == old.columns.end() ? column : *found, column});
    }
  }
  return effects;
}

// Decides, column by column, what a change of the settings does to one target.
class TypeChange {
 public:
  TypeChange(Mapping acting, std::string old_zone, bool all_columns)
      : acting_(std::move(acting)), old_zone_(std::move(old_zone)), all_columns_(all_columns) {}

  void add(const TargetColumn& column, const std::vector<SettingsEffect>& effects) {
    // Of several shards, the one with the widest plain type stands for all.
    const SettingsEffect* widest = &effects.front();
    for (const SettingsEffect& effect : effects) {
      if (holding_type(widest->after.type, effect.after.type) == effect.after.type) widest = &effect;
    }
    TargetColumns::Column written = widest->after;
    const auto any = [&](auto holds) { return std::ranges::any_of(effects, holds); };
    if (any([&](const SettingsEffect& each) { return each.after.wanted() != widest->after.wanted(); })) {
      written.chosen.reset();
    }
    const bool is_mixed = any([&](const SettingsEffect& each) { return each.after.type != written.type; });
    const bool shifts = pg::call([&] { return getBaseType(column.type.oid); }) == TIMESTAMPTZOID &&
                        old_zone_ != acting_.settings.time_zone &&
                        any([](const auto& each) { return each.after.definition->type == schema::Type::kDateTime; });

    if (takes_new_type(column, *widest, written)) {
      convert(column.name, written, is_mixed);
    } else if (shifts && is_mixed) {
      needs_resync_ = true;
    } else if (shifts) {
      written.chosen = column.type;
      shift(column.name, written);
    }
  }

  void run() {
    try {
      convert_columns(acting_, conversions_);
    } catch (pg::Error& error) {
      if (error.sqlstate == ERRCODE_UNIQUE_VIOLATION) {
        error.hint = "Two rows would have the same key. Keep that column's type by a rule in casts, or remove a row.";
      }
      throw;
    }
    if (needs_resync_) resync_target(acting_, "the types of its columns changed");
  }

 private:
  bool takes_new_type(const TargetColumn& column, const SettingsEffect& effect,
                      const TargetColumns::Column& written) const {
    if (column.generated || has_wanted_type(column.type, written)) return false;
    if (written.wanted() == effect.after.wanted() && has_column_rule(*effect.mapping, *written.definition)) return true;
    const bool is_changed = effect.before.wanted() != effect.after.wanted();
    if (has_wanted_type(column.type, effect.before) || column.type == written.type) return is_changed || all_columns_;
    if (is_changed) {
      pg::notice("column " + pg::quote_name(column.name) + " of " + pg::relation_name(acting_.target) + " stays " +
                     values::type_sql(column.type) + ", which the settings did not choose",
                 "To convert it all the same, name it in casts.");
    }
    return false;
  }

  void convert(const std::string& column, const TargetColumns::Column& written, bool is_mixed) {
    conversions_.push_back(plan_conversion(acting_, column, written, old_zone_));
    needs_resync_ = needs_resync_ || is_mixed || conversion_may_differ(acting_, column, written, old_zone_);
  }

  // A user's own target may be partitioned by the column, or have its rows on other servers.
  void shift(const std::string& column, const TargetColumns::Column& written) {
    if (acting_.created) return convert(column, written, false);
    const auto error = attempt([&] {
      needs_resync_ = needs_resync_ || conversion_may_differ(acting_, column, written, old_zone_);
      convert_columns(acting_, {plan_conversion(acting_, column, written, old_zone_)});
    });
    if (!error) return;
    needs_resync_ = true;
    pg::notice("column " + pg::quote_name(column) + " cannot be converted in place: " + error->message,
               "A resync gives the live rows their new times. Rows that the source no longer has keep the old ones.");
  }

  Mapping acting_;
  std::string old_zone_;
  bool all_columns_;
  std::vector<Conversion> conversions_;
  bool needs_resync_ = false;
};

}  // namespace

catalog::Casts checked_casts(const catalog::Casts& casts) {
  std::vector<CastRule> rules = transform::cast_rules(casts);
  std::vector<PgType> types;
  catalog::Casts checked;
  for (CastRule& rule : rules) {
    const PgType type = check_rule(rule);
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (types[i] == type || !rules[i].has_same_subject(rule)) continue;
      throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                      "casts has different types for \"" + rules[i].key + "\" and \"" + rule.key + "\"",
                      "Both name the same.", "Remove one of the two.");
    }
    types.push_back(type);
    checked[rule.key] = rule.type;
  }
  return checked;
}

void warn_if_citext_is_hidden() {
  const Oid type = values::find_citext();
  if (type == InvalidOid || pg::call([&] { return TypeIsVisible(type); })) return;
  pg::warning(
      "type " + values::type_sql({type}) + " is not on your search_path, so your comparisons will not ignore case",
      "Add its schema to the search_path of every role that reads the targets.");
}

void require_cast_columns(const catalog::Casts& casts, const std::vector<Mapping>& mappings) {
  for (const CastRule& rule : transform::cast_rules(casts)) {
    if (!rule.is_for_column()) continue;
    const Mapping* named = nullptr;
    const auto has_column = [&](const Mapping& mapping) {
      if (!names_table_of(rule, mapping)) return false;
      named = &mapping;
      // Without a definition the mapping has failed, which is reported.
      const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
      if (!tracked) return true;
      const auto place = schema::find_column(tracked->table, rule.subject.name);
      if (place) type_by_rule(mapping, rule, tracked->table.columns[*place]);
      return place.has_value();
    };
    if (std::ranges::any_of(mappings, has_column)) continue;
    const std::string message = "\"" + rule.key + "\" in casts names no ";
    if (named == nullptr) {
      throw pg::Error(ERRCODE_UNDEFINED_TABLE, message + "table that this call maps", "",
                      "Write table.column or db.table.column, with MySQL's names. Add the rule for a later table once "
                      "it exists.");
    }
    throw pg::Error(ERRCODE_UNDEFINED_COLUMN, message + "column of " + schema::display(named->table), "",
                    "Check the name. For a column that has just been added, call wait_for first.");
  }
}

void require_same_types(const catalog::TargetSettings& settings, const Mapping& shard) {
  const catalog::TargetSettings& present = shard.settings;
  if (settings.types == present.types && settings.casts == present.casts && settings.time_zone == present.time_zone)
    return;
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  "the routes into " + pg::relation_name(shard.target) + " have other types, casts or time_zone",
                  "All routes into one target share them.", "Pass those that the view mysql_cdc.tables shows.");
}

void prepare_types(const catalog::TargetSettings& settings, Oid role) {
  if (settings.types == catalog::Types::kNative) ensure_citext(role);
}

void check_existing_types(const Mapping& mapping, const schema::Table& table) {
  const auto columns = columns_of(mapping.target);
  const std::string target = pg::relation_name(mapping.target);
  std::vector<std::string> plain;
  for (const TargetColumns::Column& wanted : target_columns_of(mapping, table).columns) {
    const std::string name = target_column(mapping, wanted.source);
    const TargetColumn* column = find_exact(columns, name);
    if (column == nullptr || !wanted.definition) continue;
    if (has_wanted_type(column->type, wanted)) {
      extend_enum_type(mapping, name, wanted, LabelUse::kAfterCommit);
    } else if (has_column_rule(mapping, *wanted.definition)) {
      throw pg::Error(ERRCODE_DATATYPE_MISMATCH,
                      "column " + pg::quote_name(name) + " of target table " + target + " is " +
                          values::type_sql(column->type) + ", but casts makes it " + values::type_sql(wanted.wanted()),
                      "", "Leave the rule out. To convert the column, pass the rule to alter_table afterwards.");
    } else if (wanted.chosen && column->type == wanted.type) {
      plain.push_back(name);
    }
  }
  if (plain.empty()) return;
  pg::notice(target + " exists, so these columns keep their plain types: " + column_list(plain),
             "To convert them, run: SELECT mysql_cdc.alter_table(" + pg::quote_text(target) + ", types => '" +
                 std::string(catalog::to_string(mapping.settings.types)) + "');");
}

void change_types(const std::vector<Mapping>& before, const std::vector<Mapping>& after, Oid caller, bool all_columns) {
  assert(!after.empty() && before.size() == after.size());
  Mapping acting = after.front();
  acting.owner = caller;
  // A cast can name a type with the caller's code in it, which would run as the target's owner.
  require_may_alter(acting);
  // If the caller may not, the error comes with the first column that needs it.
  attempt([&] { prepare_types(acting.settings, caller); });

  TypeChange change(acting, before.front().settings.time_zone, all_columns);
  const auto effects = effects_by_column(before, after);
  for (const TargetColumn& column : columns_of(acting.target)) {
    if (const auto found = effects.find(column.name); found != effects.end()) change.add(column, found->second);
  }
  change.run();

  const auto live = std::ranges::find(after, false, &Mapping::dropped);
  Mapping indexed = live == after.end() ? after.front() : *live;
  if (indexed.query.empty()) indexed.owner = caller;  // a query is compiled as its owner
  if (const auto tracked = catalog::find_tracked(indexed.source, indexed.table))
    ensure_indexes(indexed, tracked->table);
  // A value that did not fit its type is the likely reason for this call.
  for (const Mapping& mapping : after) {
    if (mapping.failure.empty() || mapping.dropped) continue;
    catalog::request_sync(mapping, "the types of its columns changed", catalog::Urgency::kRestart);
  }
}

}  // namespace cdc::setup
