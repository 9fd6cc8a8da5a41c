// A target cannot be a lookup if it keeps deleted rows as live ones (ignore), filters or renames (a query), changes a
// key's type, or has no index on the foreign key. Nor can it for collated text, which needs an index on the fold
// (collation.h).
#include "worker/cascade/plan.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <numeric>
#include <set>

#include "worker/cascade/collation.h"
#include "worker/catalog/access.h"
#include "worker/pg/postgres.h"
#include "worker/pg/transaction.h"
#include "worker/setup/shadow_tables.h"
#include "worker/values/types.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace cdc::cascade {
namespace {

// Creating or dropping a table takes locks until the commit, and the cluster's lock table is limited.
constexpr int kMostShadowTablesAtOnce = 100;

const catalog::ColumnPair* find_pair(const dispatch::ActiveMapping& active, std::size_t column) {
  const auto found = std::ranges::find(active.mapping.columns, active.table->definition().columns[column].name,
                                       &catalog::ColumnPair::source);
  return found == active.mapping.columns.end() ? nullptr : &*found;
}

bool keeps_values(Oid natural, Oid target) {
  const auto is_integer = [](Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; };
  return natural == target || (is_integer(natural) && is_integer(target)) ||
         (natural == TEXTOID && target == VARCHAROID);
}

struct TargetColumn {
  Oid type = 0;
  bool leads_index = false;
};
using TargetColumns = std::map<std::string, TargetColumn>;

// In one statement, since this is done again after each schema change.
std::map<catalog::MappingId, TargetColumns> read_targets(const std::vector<dispatch::Table*>& tables) {
  std::vector<std::string> ids;
  for (const dispatch::Table* table : tables) {
    if (!can_use_lookup(*table)) continue;
    for (const dispatch::ActiveMapping* active : table->mappings) ids.push_back(std::to_string(active->mapping.id));
  }
  std::map<catalog::MappingId, TargetColumns> targets;
  if (ids.empty()) return targets;
  // An index of a route may begin with the two columns that name the shard, which a lookup gives as constants.
  for (const pg::Record& row : catalog::query(R"(
      SELECT m.id, a.attname, a.atttypid, a.attnum = ANY (indexed.columns)
      FROM mysql_cdc.mapping m, LATERAL (
        SELECT coalesce(array_agg(i.indkey[0]) || array_agg(i.indkey[2]) FILTER (WHERE m.kind = 'route'), '{}')
        FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am am ON am.oid = c.relam
        WHERE i.indrelid = m.target AND i.indisvalid AND i.indpred IS NULL AND am.amname IN ('btree', 'hash')
      ) indexed (columns), pg_attribute a
      WHERE m.id = ANY ($1::integer[]) AND a.attrelid = m.target AND a.attnum > 0)",
                                              {ids})) {
    targets[static_cast<catalog::MappingId>(row.integer(0))][row.text(1)] = {row.oid(2), row.boolean(3)};
  }
  return targets;
}

TargetColumn target_column(const dispatch::ActiveMapping& active, const TargetColumns& target, std::size_t column) {
  const catalog::ColumnPair* pair = find_pair(active, column);
  const auto found = pair == nullptr ? target.end() : target.find(pair->target);
  return found == target.end() ? TargetColumn{} : found->second;
}

bool has_columns(const dispatch::ActiveMapping& active, const TargetColumns& target,
                 const std::vector<std::size_t>& columns) {
  return std::ranges::all_of(columns, [&](std::size_t column) {
    return keeps_values(values::natural_type(active.table->definition().columns[column]).oid,
                        target_column(active, target, column).type);
  });
}

bool is_indexed(const dispatch::ActiveMapping& active, const TargetColumns& target,
                const dispatch::Reference& reference) {
  return std::ranges::any_of(reference.child_columns,
                             [&](std::size_t column) { return target_column(active, target, column).leads_index; });
}

// With snapshot => false, a target lacks the older rows. That harms only other targets, which a cascade would have to
// reach through those rows.
bool lacks_rows_for_others(const dispatch::ActiveMapping& active) {
  const auto is_other = [&](const dispatch::ActiveMapping* each) {
    return each != &active && !each->mapping.is_internal();
  };
  const bool is_never_copied = active.mapping.is_explicit() && active.scan.asked == 0;
  return is_never_copied && (!active.table->children.empty() || std::ranges::any_of(active.table->mappings, is_other));
}

bool target_serves(const dispatch::ActiveMapping& active, const TargetColumns& target,
                   const std::vector<std::size_t>& columns) {
  const catalog::Mapping& mapping = active.mapping;
  if (mapping.is_internal() || mapping.on_delete == catalog::OnDelete::kIgnore) return false;
  if (!mapping.query.empty() || lacks_rows_for_others(active) || !has_columns(active, target, columns)) return false;
  return std::ranges::all_of(active.table->parents, [&](const dispatch::Reference* reference) {
    const auto is_text = [&](std::size_t column) { return is_collated(active.table->definition().columns[column]); };
    return std::ranges::none_of(reference->child_columns, is_text) && is_indexed(active, target, *reference);
  });
}

void index_shadow_table(const dispatch::ActiveMapping& shadow, const TargetColumns& target) {
  const schema::Table& table = shadow.table->definition();
  const std::string relation = pg::relation_name(shadow.mapping.target);
  for (const dispatch::Reference* reference : shadow.table->parents) {
    std::vector<std::string> lists;
    std::string plain;
    for (const std::size_t column : reference->child_columns) {
      const std::string name = pg::quote_name(find_pair(shadow, column)->target);
      plain += (plain.empty() ? "" : ", ") + name;
      // Each fold gets an index of its own, since Lookup::spellings searches one column at a time.
      if (is_collated(table.columns[column])) lists.push_back("(" + fold_sql(name) + ")");
    }
    if (!lists.empty() || !is_indexed(shadow, target, *reference)) lists.push_back(plain);
    for (const std::string& list : lists) {
      const std::string name = "link_" + std::to_string(shadow.mapping.id) + "_" +
                               catalog::query("SELECT left(md5($1), 16)", {list}).at(0).text(0);
      const bool exists = !catalog::query(
                               "SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid"
                               " WHERE i.indrelid = $1 AND c.relname = $2",
                               {shadow.mapping.target, name})
                               .empty();
      if (!exists) catalog::execute("CREATE INDEX " + name + " ON " + relation + " (" + list + ")");
    }
  }
}

// A lookup would have to store the excluded column. Without one, each cascade that reaches the table resyncs it.
bool cascades_by_excluded(const dispatch::Table& table) {
  const auto excludes = [](const dispatch::Table& of, const std::vector<std::size_t>& columns) {
    return std::ranges::find_first_of(columns, of.excluded) != columns.end();
  };
  // Unless a target has the foreign key anyway, its values are those of the parent's column.
  const bool has_target =
      std::ranges::any_of(table.mappings, [](auto* active) { return !active->mapping.is_internal(); });
  const auto as_child = [&](const dispatch::Reference* key) {
    return excludes(table, key->child_columns) || (!has_target && excludes(*key->parent, key->parent_columns));
  };
  const auto as_parent = [&](const dispatch::Reference& key) { return excludes(table, key.parent_columns); };
  return excludes(table, table.key) || std::ranges::any_of(table.parents, as_child) ||
         std::ranges::any_of(table.children, as_parent);
}

bool reaches_a_target(const dispatch::Table& table) {
  const auto has_target = [](const dispatch::Table* each) {
    return std::ranges::any_of(each->mappings,
                               [](const dispatch::ActiveMapping* active) { return !active->mapping.is_internal(); });
  };
  return has_target(&table) || std::ranges::any_of(table.descendants, has_target);
}

}  // namespace

std::vector<std::size_t> lookup_columns(const dispatch::Table& table) {
  if (table.key.empty()) {
    std::vector<std::size_t> all(table.definition().columns.size());
    std::iota(all.begin(), all.end(), 0);
    std::erase_if(all, [&](std::size_t column) { return std::ranges::count(table.excluded, column) != 0; });
    return all;
  }
  std::set<std::size_t> columns(table.key.begin(), table.key.end());
  for (const dispatch::Reference* own : table.parents)
    columns.insert(own->child_columns.begin(), own->child_columns.end());
  for (const dispatch::Reference& child : table.children) {
    columns.insert(child.parent_columns.begin(), child.parent_columns.end());
  }
  return {columns.begin(), columns.end()};
}

bool can_use_lookup(const dispatch::Table& table) {
  const auto is_in_key = [&](std::size_t column) { return std::ranges::find(table.key, column) != table.key.end(); };
  const auto refers_to_key = [&](const dispatch::Reference& each) {
    return std::ranges::all_of(each.parent_columns, is_in_key);
  };
  const bool key_suffices = table.key.empty() || std::ranges::all_of(table.children, refers_to_key);
  return (!table.parents.empty() || !key_suffices) && reaches_a_target(table) && !cascades_by_excluded(table);
}

Plan plan_lookups(dispatch::TableRegistry& registry, const std::set<schema::TableName>& asked) {
  assert(pg::in_transaction());
  const std::vector<dispatch::Table*> tables = registry.unplanned();
  std::map<catalog::MappingId, TargetColumns> targets = read_targets(tables);
  int changes = 0;
  for (dispatch::Table* each : tables) {
    dispatch::Table& table = *each;
    const bool uses_lookup = can_use_lookup(table);
    const bool needs_lookup = uses_lookup && (!table.parents.empty() || asked.contains(table.definition().name));
    const std::vector<std::size_t> columns = uses_lookup ? lookup_columns(table) : std::vector<std::size_t>{};
    for (dispatch::ActiveMapping* active : table.mappings) {
      if (!uses_lookup || !target_serves(*active, targets[active->mapping.id], columns)) continue;
      if (table.lookup == nullptr || (table.lookup->needs_sync() && !active->needs_sync())) table.lookup = active;
    }
    for (dispatch::ActiveMapping* active : table.mappings) {
      if (!active->mapping.is_internal()) continue;
      if (uses_lookup && table.lookup == nullptr && has_columns(*active, targets[active->mapping.id], columns)) {
        table.lookup = active;
        index_shadow_table(*active, targets[active->mapping.id]);
      } else {
        setup::drop_shadow_table(active->mapping);
        ++changes;
      }
    }
    if (needs_lookup && table.lookup == nullptr) {
      std::vector<std::string> names;
      names.reserve(columns.size());
      for (const std::size_t column : columns) names.push_back(table.definition().columns[column].name);
      setup::create_shadow_table(registry.source(), table.definition(), names);
      ++changes;
    }
    if (changes >= kMostShadowTablesAtOnce) break;
  }
  if (changes != 0) return Plan::kChanged;
  registry.mark_planned();
  return Plan::kReady;
}

}  // namespace cdc::cascade
