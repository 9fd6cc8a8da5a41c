// They are made with the rights of the extension's owner. Neither runs any code of the query's owner, who has the
// rights of the source's owner and so could remove the mapping altogether.
#include "worker/queries/input_objects.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <span>

#include "worker/catalog/access.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/setup/relation.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <commands/defrem.h>
#include <commands/trigger.h>
#include <utils/lsyscache.h>
}

namespace cdc::queries {
namespace {

using Names = std::vector<std::string>;

const std::string kTrigger = "mysql_cdc_query";
constexpr const char* kIndexLabel = "cdc_query";

struct PresentIndex {
  std::string name;
  Names columns;  // an expression is an empty name
  bool is_hash = false;
  bool is_unique = false;
  bool is_ours = false;
};

std::vector<PresentIndex> present_indexes(Oid table) {
  std::vector<PresentIndex> indexes;
  for (const pg::Record& row : catalog::query(R"(
      SELECT c.relname, ARRAY(
          SELECT coalesce(a.attname::text, '') FROM unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY k (number, place)
          LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number ORDER BY k.place),
        m.amname = 'hash', i.indisunique, c.relispartition
      FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
      WHERE i.indrelid = $1 AND i.indisvalid AND i.indpred IS NULL AND m.amname IN ('btree', 'hash')
      ORDER BY c.oid)",
                                              {table})) {
    // One that a partitioned index has adopted can go only with that.
    const bool is_ours = !row.boolean(4) && catalog::is_index_for(catalog::IndexPurpose::kQuery, table, row.text(0));
    indexes.push_back({row.text(0), row.texts(1), row.boolean(2), row.boolean(3), is_ours});
  }
  // Another index that serves is preferred, so that ours can go.
  std::ranges::stable_sort(indexes, {}, &PresentIndex::is_ours);
  return indexes;
}

bool serves(const PresentIndex& index, const WantedIndex& wanted) {
  // One of ours must go once its column can hold values that are too long for it.
  if (index.is_ours)
    return index.is_hash == wanted.is_hash && std::ranges::is_permutation(index.columns, wanted.columns);
  const auto is_wanted = [&](const std::string& column) { return std::ranges::count(wanted.columns, column) > 0; };
  const std::size_t leading = std::min(index.columns.size(), wanted.columns.size());
  return (index.is_unique || leading == wanted.columns.size()) &&
         std::ranges::all_of(std::span(index.columns).first(leading), is_wanted);
}

std::string create_index(const WantedIndex& wanted) {
  const Oid table = wanted.input->relation;
  const std::string columns = boost::algorithm::join(wanted.columns, "_");
  const std::string name = pg::call([&] {
    return ChooseRelationName(get_rel_name(table), columns.c_str(), kIndexLabel, get_rel_namespace(table), false);
  });
  catalog::execute("CREATE INDEX " + pg::quote_name(name) + " ON " + wanted.input->name +
                   (wanted.is_hash ? " USING hash (" : " (") + setup::column_list(wanted.columns) + ")");
  catalog::record_index_for(catalog::IndexPurpose::kQuery, table, name);
  return name;
}

// The names of our indexes that the plan uses. A missing one is made if `creates`, and else is an empty name.
Names used_indexes(const Plan& plan, bool creates) {
  Names names;
  for (const WantedIndex& wanted : plan.indexes) {
    const std::vector<PresentIndex> present = present_indexes(wanted.input->relation);
    const auto index = std::ranges::find_if(present, [&](const PresentIndex& one) { return serves(one, wanted); });
    if (index == present.end()) {
      names.push_back(creates ? create_index(wanted) : "");
    } else if (index->is_ours) {
      names.push_back(index->name);
    }
  }
  return names;
}

void drop_index(Oid table, const PresentIndex& index) {
  catalog::execute("DROP INDEX " + setup::quoted({setup::name_of(table).schema, index.name}));
  catalog::forget_index(table, index.name);
}

bool has_firing_trigger(Oid table) {
  return !catalog::query("SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgname = $2 AND tgenabled = 'A'",
                         {table, kTrigger})
              .empty();
}

void create_trigger(Oid table) {
  const std::string name = pg::relation_name(table);
  catalog::execute("CREATE OR REPLACE TRIGGER " + kTrigger + " AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON " +
                   name + " EXECUTE FUNCTION mysql_cdc.note_write()");
  catalog::execute("ALTER TABLE ONLY " + name + " ENABLE ALWAYS TRIGGER " + kTrigger);
  catalog::execute("ALTER TRIGGER " + kTrigger + " ON " + name + " DEPENDS ON EXTENSION mysql_cdc");
}

}  // namespace

bool has_write_trigger(Oid relation) {
  return pg::call([&] { return get_trigger_oid(relation, kTrigger.c_str(), true); }) != InvalidOid;
}

void note_inputs(catalog::ContinuousQuery& query, const Plan& plan) {
  query.inputs.clear();
  query.members.clear();
  for (const auto& [relation, input] : plan.inputs) {
    query.inputs.push_back(relation);
    query.members.insert(query.members.end(), input.members.begin(), input.members.end());
  }
}

bool has_input_objects(const catalog::ContinuousQuery& query, const Plan& plan) {
  // An index of ours that another has made needless stays until the next build.
  const auto is_noted = [&](const std::string& name) { return std::ranges::count(query.indexes, name) > 0; };
  const Names used = used_indexes(plan, false);
  return std::ranges::all_of(query.members, has_firing_trigger) && std::ranges::all_of(used, is_noted);
}

void ensure_input_objects(catalog::ContinuousQuery& query, const Plan& plan) {
  note_inputs(query, plan);
  for (const Oid member : query.members) {
    if (!has_firing_trigger(member)) create_trigger(member);
  }
  query.indexes = used_indexes(plan, true);
  for (const Oid input : query.inputs) {
    // Without statistics the planner would take any join for a large one.
    if (catalog::query("SELECT FROM pg_class WHERE oid = $1 AND reltuples < 0", {input}).empty()) continue;
    catalog::execute("ANALYZE (SKIP_LOCKED) " + pg::relation_name(input));
  }
}

void drop_query_indexes(Oid table, const std::string& column) {
  for (const PresentIndex& index : present_indexes(table)) {
    if (index.is_ours && std::ranges::count(index.columns, column) > 0) drop_index(table, index);
  }
}

void give_up_indexes(Oid result) {
  const std::optional<catalog::ContinuousQuery> query = catalog::find_query(result);
  if (!query || query->indexes.empty()) return;
  catalog::execute("UPDATE mysql_cdc.continuous_query SET indexes = '{}' WHERE id = $1", {query->id});
  drop_unused_input_objects(query->members);
}

void drop_unused_input_objects(const std::vector<Oid>& tables) {
  for (const Oid table : tables) {
    const std::vector<catalog::ContinuousQuery> readers = catalog::queries_reading(table);
    if (readers.empty() && has_write_trigger(table)) {
      catalog::execute("DROP TRIGGER " + kTrigger + " ON " + pg::relation_name(table));
    }
    for (const PresentIndex& index : present_indexes(table)) {
      const auto uses = [&](const catalog::ContinuousQuery& query) {
        return std::ranges::count(query.indexes, index.name) > 0;
      };
      if (!index.is_ours || std::ranges::any_of(readers, uses)) continue;
      drop_index(table, index);
    }
  }
}

}  // namespace cdc::queries
