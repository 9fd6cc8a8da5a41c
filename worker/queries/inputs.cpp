// Reads what a plan needs to know of a target or result.
#include "worker/queries/inputs.h"

#include <algorithm>

#include "worker/catalog/owned.h"
#include "worker/catalog/queries.h"
#include "worker/catalog/tracked.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/queries/plan.h"
#include "worker/queries/result_table.h"
#include "worker/setup/marks.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/store/target_info.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/relation.h>
#include <catalog/pg_class.h>
#include <parser/parsetree.h>
#include <rewrite/rewriteHandler.h>
#include <utils/acl.h>
#include <utils/lsyscache.h>
#include <utils/rls.h>
}

namespace cdc::queries {
namespace {

constexpr int kBytesPerCharacter = 4;

// The table and attribute that a column of a view was taken from, if it is a plain column.
std::pair<Oid, std::int16_t> origin_of(Oid view, std::int16_t attribute) {
  Relation relation = pg::call([&] { return relation_open(view, AccessShareLock); });
  const TargetEntry* entry =
      pg::call([&] { return get_tle_by_resno(get_view_query(relation)->targetList, attribute); });
  const auto origin =
      entry == nullptr ? std::pair<Oid, std::int16_t>() : std::pair(entry->resorigtbl, entry->resorigcol);
  pg::call([&] { relation_close(relation, NoLock); });
  return origin;
}

void note_widths(Input& input, const std::vector<catalog::Mapping>& mappings) {
  for (const catalog::Mapping& mapping : mappings) {
    const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
    for (const catalog::ColumnPair& pair : mapping.columns) {
      const auto place =
          tracked && mapping.query.empty() ? schema::find_column(tracked->table, pair.source) : std::nullopt;
      std::uint64_t width = kUnbounded;
      if (place) {
        const schema::Column& column = tracked->table.columns[*place];
        using enum schema::Type;
        if (column.type == kChar || column.type == kVarChar || column.type == kBinary || column.type == kVarBinary) {
          width = column.length * kBytesPerCharacter;
        } else if (column.type == kEnum) {
          width = 0;
          for (const std::string& label : column.labels) width = std::max<std::uint64_t>(width, label.size());
        }
      }
      int& known = input.widths[pair.target];
      known = std::max(known, static_cast<int>(std::min<std::uint64_t>(width + 8, kUnbounded)));
    }
  }
}

std::vector<std::string> key_of(Oid relation) {
  for (const bool wants_primary : {true, false}) {
    for (const store::TargetIndex& index : store::indexes_of(relation)) {
      if (!index.finds_one_row || std::ranges::count(index.columns, "") > 0) continue;
      if (!wants_primary || index.primary || index.stands_in) return index.columns;
    }
  }
  return {};
}

void find_members(Input& input) {
  Relation relation = pg::call([&] { return relation_open(input.relation, AccessShareLock); });
  const store::TargetInfo target = store::inspect_target(relation, {});
  pg::call([&] { relation_close(relation, NoLock); });
  if (target.by_sql) {
    refuse("the input " + input.name + ", whose rows are not in ordinary tables of this database",
           "Map the source's table a second time, into an ordinary table, and read that.");
  }
  input.members = target.members;
}

}  // namespace

Oid table_behind(Oid relation) {
  if (pg::call([&] { return get_rel_relkind(relation); }) != RELKIND_VIEW) return relation;
  const Oid table = origin_of(relation, 1).first;
  if (table != InvalidOid && catalog::find_live_view(table) == relation) return table;
  refuse("the view " + pg::relation_name(relation),
         "Put the view's query into a WITH clause, or make it a continuous query of its own and read its result.");
}

std::int16_t attribute_behind(Oid view, std::int16_t attribute) { return origin_of(view, attribute).second; }

void require_readable(const Input& input) {
  const Oid role = pg::current_role();
  if (pg::call([&] { return pg_class_aclcheck(input.relation, role, ACL_SELECT); }) != ACLCHECK_OK) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for table " + input.name,
                    "The owner of a continuous query needs SELECT on the whole of each table that it reads.",
                    "Have the table's owner run: " + setup::grant_sql("SELECT", input.relation, role));
  }
  if (pg::call([&] { return check_enable_rls(input.relation, role, true); }) == RLS_ENABLED) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    "row security on table " + input.name + " applies to role " + pg::quoted_role(role),
                    "A continuous query cannot follow what policies show and hide.",
                    "Have a role that the policies do not bind add the query, and put policies on its result.");
  }
}

Input describe_input(Oid relation) {
  Input input;
  input.relation = relation;
  input.name = pg::relation_name(relation);
  std::vector<catalog::Mapping> mappings = catalog::target_mappings(relation);
  if (!mappings.empty() && !mappings.front().is_internal()) {
    input.key = key_of(relation);
    note_widths(input, mappings);
  } else if (const auto query = catalog::find_query(relation)) {
    mappings = {as_mapping(*query, query->owner)};
    input.key = {kKeyColumn};
    input.hidden = {kKeyColumn, kKeptColumn};
  } else {
    throw pg::Error(
        ERRCODE_WRONG_OBJECT_TYPE, input.name + " is not the target of a mapping or of a continuous query",
        "A continuous query can follow only the tables that its source's worker writes.",
        "Map it with mysql_cdc.add_table(), write its rows as VALUES, or join it in a view over the result.");
  }
  const catalog::Mapping& mapping = mappings.front();
  input.source = mapping.source;
  if (std::ranges::count(mappings, input.source, &catalog::Mapping::source) != std::ssize(mappings)) {
    refuse("the input " + input.name + ", which several sources write",
           "Give each source a target and a query of its own, and combine the results in a view.");
  }
  require_readable(input);
  find_members(input);
  // Marks stay after a switch away from `soft`, and so do the marked rows.
  if (!mapping.deleted_column.empty()) {
    input.mark = mapping.deleted_column;
    input.is_live = setup::is_marked_sql(mapping) + " IS NOT TRUE";
    input.hidden.insert(input.hidden.end(), {mapping.deleted_column, mapping.deleted_at_column});
  }
  return input;
}

}  // namespace cdc::queries
