// A key keeps its uniqueness through digests. Any other index becomes a hash index, which serves `=` as before.
#include "worker/setup/long_indexes.h"

#include <algorithm>

#include "worker/catalog/events.h"
#include "worker/catalog/preparation.h"
#include "worker/catalog/tracked.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/spi.h"
#include "worker/setup/columns.h"
#include "worker/setup/indexes.h"
#include "worker/setup/locks.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/store/digest_index.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;
using Names = std::vector<std::string>;

// A route's constants are short, and a shard's rows are found by them.
std::string digest_for(const Mapping& mapping, const std::vector<TargetColumn>& columns, const std::string& name) {
  const bool is_constant = std::ranges::count(mapping.constant_columns(), name) != 0;
  const TargetColumn* column = find_exact(columns, name);
  return is_constant || column == nullptr ? "" : store::digest_sql(name, column->type.oid);
}

// A hash index has one column, and the last of a composite index usually narrows most. Empty if none can be long.
std::string last_long_column(const Mapping& mapping, const Names& names) {
  const auto columns = columns_of(mapping.target);
  const auto found = std::find_if(names.rbegin(), names.rend(),
                                  [&](const std::string& name) { return !digest_for(mapping, columns, name).empty(); });
  return found == names.rend() ? "" : *found;
}

// The index's first column or expression as SQL, if the index has an expression. Else empty.
std::string expression_of(Oid target, const TargetIndex& index) {
  const auto rows = pg::query(R"(
      SELECT pg_get_indexdef(indexrelid, 1, false) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      WHERE indrelid = $1 AND relname = $2 AND indexprs IS NOT NULL)",
                              {target, index.name});
  return rows.empty() ? "" : rows[0].text(0);
}

// Whether the source's types allow an entry that is larger than a page. True where that cannot be told.
bool may_exceed_a_page(const Mapping& mapping, const schema::Table& table, const Names& columns) {
  constexpr std::uint64_t kBytesPerCharacter = 4;
  if (!mapping.query.empty()) return true;
  std::uint64_t bytes = 0;
  for (const schema::Column& column : table.columns) {
    if (std::ranges::count(columns, target_column(mapping, column.name)) == 0) continue;
    bytes += column.length * kBytesPerCharacter;
  }
  return bytes > BLCKSZ / 2;
}

// The name stays, since the indexes of a shadow key table are found by name.
void replace_by_hash_index(const Mapping& mapping, const TargetIndex& index, const std::string& expression) {
  run_as_owner(mapping, {"DROP INDEX " + quoted({name_of(mapping.target).schema, index.name}),
                         "CREATE INDEX " + pg::quote_name(index.name) + " ON " + pg::relation_name(mapping.target) +
                             " USING hash ((" + expression + "))"});
}

bool replace(const Mapping& mapping, const TargetIndex& index) {
  const bool is_shadow_table = mapping.is_internal();
  if (const std::string expression = expression_of(mapping.target, index); !expression.empty()) {
    // A shadow key table has an expression index for each text column of a foreign key. Any other expression index
    // holds digests already, or is the user's.
    if (!is_shadow_table || index.columns != Names{""} || expression.find("hash_record") != std::string::npos)
      return false;
    replace_by_hash_index(mapping, index, expression);
    return true;
  }
  const std::string column = last_long_column(mapping, index.columns);
  if (column.empty()) return false;
  if (mapping.created && replace_key_by_digests(mapping, index)) return true;
  const std::vector<catalog::OwnedIndex> owned = catalog::owned_indexes(mapping.target);
  const auto record = std::ranges::find(owned, index.name, &catalog::OwnedIndex::name);
  if (index.finds_one_row || (!is_shadow_table && record == owned.end())) return false;
  replace_by_hash_index(mapping, index, pg::quote_name(column));
  if (record != owned.end()) catalog::record_index(mapping.target, *record);  // dropping it has removed the record
  return true;
}

}  // namespace

std::vector<std::string> digest_index_sql(const Mapping& mapping, const std::string& name, const Names& key,
                                          Uniqueness uniqueness) {
  if (last_long_column(mapping, key).empty()) return {};
  const auto columns = columns_of(mapping.target);
  std::string list;
  for (const std::string& column : key) {
    const std::string digest = digest_for(mapping, columns, column);
    list += (list.empty() ? "" : ", ") + (digest.empty() ? pg::quote_name(column) : digest);
  }
  const std::string target = pg::relation_name(mapping.target);
  std::vector<std::string> statements = hash_index_sql(mapping, key);
  statements.push_back(std::string(uniqueness == Uniqueness::kUnique ? "CREATE UNIQUE INDEX " : "CREATE INDEX ") +
                       name + " ON " + target + " (" + list + ")");
  // An index on expressions cannot be the replica identity, which a published table needs for updates and deletes.
  if (!pg::query("SELECT FROM pg_class WHERE oid = $1 AND relreplident IN ('d', 'i')", {mapping.target}).empty()) {
    statements.push_back("ALTER TABLE " + target + " REPLICA IDENTITY FULL");
  }
  return statements;
}

std::vector<std::string> hash_index_sql(const Mapping& mapping, const Names& columns) {
  const std::string column = last_long_column(mapping, columns);
  if (column.empty() || has_hash_index(mapping.target, {column})) return {};
  return {"CREATE INDEX ON " + pg::relation_name(mapping.target) + " USING hash (" + pg::quote_name(column) + ")"};
}

bool has_hash_index(Oid target, const Names& columns) {
  return !pg::query(R"(
      SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
        JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
      WHERE indrelid = $1 AND amname = 'hash' AND indisvalid AND indpred IS NULL AND attname = ANY ($2::name[]))",
                    {target, columns})
              .empty();
}

std::vector<std::string> drop_digest_indexes_sql(Oid target, const std::string& column) {
  std::vector<std::string> statements;
  for (const TargetIndex& index : indexes_of(target)) {
    if (std::ranges::count(index.columns, column) == 0 || expression_of(target, index).empty()) continue;
    if (is_index_on_key(index)) statements.push_back("DROP INDEX " + quoted({name_of(target).schema, index.name}));
  }
  return statements;
}

bool replace_overflowing_index(const Mapping& mapping, const pg::Error& error) {
  // It may be an index that was prepared for a cut-over, on a column that MySQL has widened since. That undoes them.
  if (catalog::find_preparation(mapping.target)) {
    lock_for_ddl(mapping.target);
    return true;
  }
  const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
  if (!tracked) return false;
  for (const TargetIndex& index : indexes_of(mapping.target)) {
    // If the error names no index, one candidate is replaced at each attempt, until the write succeeds.
    const bool is_suspect =
        error.constraint_name.empty()
            ? index.columns == Names{""} || may_exceed_a_page(mapping, tracked->table, index.columns)
            : index.name == error.constraint_name;
    if (!is_suspect || !index.finds_rows || !replace(mapping, index)) continue;
    if (!mapping.is_internal()) {
      catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema,
                         "a value is too long for index " + pg::quote_name(index.name) +
                             ", so an index on hashes of (" + column_list(index.columns) + ") has taken its place");
    }
    return true;
  }
  return false;
}

}  // namespace cdc::setup
