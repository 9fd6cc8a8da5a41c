// Choosing free relation names, and renaming the extension's own relations when a source table needs their name.
// Mappings and users' views refer to relations by OID, so they are not disturbed.
#include "worker/setup/names.h"

#include <algorithm>
#include <optional>
#include <string>

#include "worker/catalog/events.h"
#include "worker/catalog/owned.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/locks.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;

// A table or view also takes its name as a type. PostgreSQL moves only array types out of the way by itself.
bool names_a_type(const RelationName& name) {
  return !pg::query(R"(
      SELECT FROM pg_type WHERE typname = $2 AND typrelid = 0 AND typarray <> 0
        AND typnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1))",
                    {name.schema, name.name})
              .empty();
}

void move_relation(Oid relation, const RelationName& name) {
  const RelationName present = name_of(relation);
  if (present == name) return;
  lock_for_ddl(relation);
  if (present.schema != name.schema) {
    // Its old name may be in use there, and its new one here.
    const std::string interim = "_cdc_moved_" + std::to_string(relation);
    pg::execute("ALTER TABLE " + pg::relation_name(relation) + " RENAME TO " + interim);
    pg::execute("ALTER TABLE " + pg::relation_name(relation) + " SET SCHEMA " + pg::quote_name(name.schema));
  }
  pg::execute("ALTER TABLE " + pg::relation_name(relation) + " RENAME TO " + pg::quote_name(name.name));
}

// The table that an index or a sequence belongs to, or that a view reads. 0 for other relations.
Oid table_behind(Oid relation) {
  const auto rows = pg::query(R"(
      SELECT indrelid FROM pg_index WHERE indexrelid = $1
      UNION ALL
      SELECT refobjid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
      WHERE classid = 'pg_class'::regclass AND objid = $1 AND refclassid = classid AND deptype IN ('a', 'i')
      UNION ALL
      SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
      WHERE ev_class = $1 AND refclassid = 'pg_class'::regclass AND refobjid <> $1
      LIMIT 1)",
                              {relation});
  return rows.empty() ? InvalidOid : rows[0].oid(0);
}

bool is_created_table(Oid table) {
  return catalog::target_of_history(table) != InvalidOid ||
         std::ranges::any_of(catalog::target_mappings(table), &Mapping::created);
}

// A free name for a target's history or live view, or for any index or sequence of a table that the extension created.
// Unset for any other relation, which must not be renamed.
std::optional<RelationName> spare_name(Oid relation) {
  const RelationName name = name_of(relation);
  if (const Oid target = catalog::target_of_history(relation); target != InvalidOid) {
    if (!catalog::target_mappings(relation).empty()) return std::nullopt;
    return free_name({name.schema, name_of(target).name}, "_history");
  }
  const Oid table = table_behind(relation);
  if (table == InvalidOid) return std::nullopt;
  if (catalog::find_live_view(table) == relation) return free_name({name.schema, name_of(table).name}, "_live");
  const bool is_view = !pg::query("SELECT FROM pg_rewrite WHERE ev_class = $1", {relation}).empty();
  if (is_view || !is_created_table(table)) return std::nullopt;
  // The label at the end says what an index is for, so a long name is cut before it.
  std::size_t label = name.name.rfind("_cdc_");
  if (label == std::string::npos) label = name.name.rfind('_');
  if (label == std::string::npos || name.name.size() - label > NAMEDATALEN / 2) label = name.name.size();
  return free_name({name.schema, name.name.substr(0, label)}, name.name.substr(label));
}

void report_move(const Mapping& newcomer, const RelationName& from, const RelationName& to) {
  const std::string message = quoted(from) + " is now named " + pg::quote_name(to.name) +
                              ", since the source's table " + schema::display(newcomer.table) + " needs that name";
  catalog::log_event(newcomer.source, 0, catalog::EventKind::kMapping, message);
  pg::notice(message);
}

bool move_aside(const Mapping& newcomer, Oid relation) {
  if (!pg::has_rights_of(newcomer.owner, pg::relation_owner(relation))) return false;
  const auto spare = spare_name(relation);
  if (!spare) return false;
  const RelationName name = name_of(relation);
  report_move(newcomer, name, *spare);
  const Oid table = table_behind(relation);
  for (const TargetIndex& index : indexes_of(table)) {
    if (index.stands_in && index.name == name.name) record_stand_in(table, spare->name);
  }
  catalog::record_index_rename(table, name.name, spare->name);
  const pg::AsRole role(newcomer.owner);
  move_relation(relation, *spare);
  return true;
}

RelationName natural_target_name(const Mapping& mapping, const std::string& schema) {
  return {schema, values::natural_name(mapping.table.table, mapping.lowercase)};
}

// Whether the name is that of the mapping's table, cut and folded, with or without a number.
bool is_named_after_table(const Mapping& mapping, const RelationName& name) {
  const RelationName natural = natural_target_name(mapping, name.schema);
  const std::size_t digits = name.name.find_last_not_of("0123456789");
  return name == natural || (digits != std::string::npos && name.name[digits] == '_' &&
                             name == with_suffix(natural, name.name.substr(digits)));
}

// Whether two tables need one name only because names were cut, folded or numbered. If a user sends two tables of the
// same name to one schema, that is reported as an error instead.
bool collide_by_naming(const Mapping& holder, const Mapping& newcomer, const RelationName& name) {
  if (holder.shares_target() || holder.source != newcomer.source || holder.table == newcomer.table ||
      !is_named_after_table(holder, name)) {
    return false;
  }
  return holder.table.table != newcomer.table.table ||
         values::natural_name(holder.table.database, true) == values::natural_name(newcomer.table.database, true);
}

// Whether the holder's target is renamed for the newcomer, whose exact name it has. A target of add_table never is,
// since the user may have chosen its name.
bool gives_way(const Mapping& holder, const Mapping& newcomer, const RelationName& name) {
  return name.name == newcomer.table.table && name.name != holder.table.table && holder.created &&
         holder.target_follows_name() && pg::has_rights_of(newcomer.owner, pg::relation_owner(holder.target));
}

RelationName numbered_target_name(const Mapping& mapping, const RelationName& natural, bool adopt) {
  for (int n = 2;; ++n) {
    RelationName name = numbered(natural, "", n);
    const Oid relation = find_relation(name);
    if (relation == InvalidOid || relation == mapping.target) return name;
    // An earlier mapping of this table may have left its target here.
    const auto holders = catalog::target_mappings(relation);
    if (holders.empty() ? adopt && table_behind(relation) == InvalidOid && catalog::target_of_history(relation) == 0
                        : holders.front().source == mapping.source && holders.front().table == mapping.table) {
      return name;
    }
  }
}

}  // namespace

RelationName numbered(const RelationName& name, std::string_view suffix, int n) {
  return with_suffix(name, std::string(suffix) + (n == 1 ? "" : "_" + std::to_string(n)));
}

RelationName free_name(const RelationName& name, std::string_view suffix, Oid self) {
  for (int n = 1;; ++n) {
    RelationName candidate = numbered(name, suffix, n);
    const Oid relation = find_relation(candidate);
    if (relation == InvalidOid ? !names_a_type(candidate) : relation == self) return candidate;
  }
}

RelationName claim_target_name(const Mapping& mapping, const RelationName& natural, bool adopt) {
  const Oid relation = find_relation(natural);
  if (relation == InvalidOid || relation == mapping.target || move_aside(mapping, relation)) return natural;
  auto holders = catalog::target_mappings(relation);
  if (holders.empty() || !collide_by_naming(holders.front(), mapping, natural)) return natural;
  Mapping& holder = holders.front();
  if (!gives_way(holder, mapping, natural)) return numbered_target_name(mapping, natural, adopt);

  const RelationName spare = free_name(natural_target_name(holder, natural.schema), "");
  report_move(mapping, natural, spare);
  holder.owner = mapping.owner;
  move_target(holder, spare);
  return natural;
}

void move_target(const Mapping& mapping, const RelationName& to) {
  const Oid view = catalog::find_live_view(mapping.target);
  const pg::AsRole role(mapping.owner);
  move_relation(mapping.target, to);
  if (view != InvalidOid) move_relation(view, free_name(to, "_live", view));
  if (mapping.history != InvalidOid) move_relation(mapping.history, free_name(to, "_history", mapping.history));
}

}  // namespace cdc::setup
