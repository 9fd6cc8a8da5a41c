// A history table belongs to the target's owner, and the writer may only insert.
#include "worker/setup/history.h"

#include <algorithm>
#include <cassert>

#include "worker/catalog/events.h"
#include "worker/catalog/owned.h"
#include "worker/catalog/tracked.h"
#include "worker/catalog/upkeep.h"
#include "worker/catalog/usage.h"
#include "worker/history/history.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/names.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/setup/target.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

// A B-tree holds no entry over 2,704 bytes. The rest is room for a route's constants.
constexpr std::uint64_t kLongestTreeKey = 2000;

std::string definition_of(const history::HistoryColumn& column) {
  return pg::quote_name(column.name) + " " + values::type_sql({column.type});
}

// Records arrive in the order of their time, which is where BRIN serves well and costs next to nothing.
constexpr const char* kTimeIndex = "brin (committed_at) WITH (pages_per_range = 32, autosummarize)";

// History works without its indexes, so a role that may not create them only gets a warning.
bool create_index(const catalog::Mapping& mapping, const std::string& definition, const std::string& name = "") {
  const std::string sql = "CREATE INDEX " + (name.empty() ? "" : pg::quote_name(name) + " ") + "ON " +
                          pg::relation_name(mapping.history) + " USING " + definition;
  const auto error = attempt([&] { pg::execute(sql); });
  if (error && error->sqlstate != ERRCODE_PROGRAM_LIMIT_EXCEEDED) pg::warning(error->message, "Run: " + sql + ';');
  return !error;
}

bool create_key_index(const catalog::Mapping& mapping, const std::string& method) {
  const std::string name = free_name(name_of(mapping.history), "_key_idx").name;
  if (!create_index(mapping, method + " (key)", name)) return false;
  catalog::record_index_for(catalog::IndexPurpose::kHistory, mapping.history, name);
  return true;
}

// Also an event, since the worker's warnings reach only the server's log.
void warn_of_narrow_index(const catalog::Mapping& mapping, const std::string& index) {
  const std::string message = "B-tree index " + index + " will refuse the history records of rows with long keys";
  const std::string hint = "Run: DROP INDEX " + index + "; A hash index on the column key takes any length.";
  catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema, message + ". " + hint);
  pg::warning(message, hint);
}

bool may_alter_history(const catalog::Mapping& mapping) {
  return pg::has_rights_of(mapping.owner, pg::relation_owner(mapping.history)) && !has_foreign_rows(mapping.history);
}

// The most bytes that the table's key can take as jsonb. A character has up to four, and a byte is two hex digits.
std::uint64_t longest_key(const schema::Table& table) {
  constexpr std::uint64_t kNameAndNumber = 128;
  std::uint64_t bytes = 0;
  for (const std::size_t place : schema::key_columns(table)) {
    const schema::Column& column = table.columns[place];
    bytes += kNameAndNumber + column.length * (schema::has_charset(column.type) ? 4 : 2);
    if (column.type == schema::Type::kGeometry) bytes += kLongestTreeKey;
    std::uint64_t labels = 0;
    for (const std::string& label : column.labels) {
      labels = column.type == schema::Type::kSet ? labels + label.size() + 8 : std::max(labels, label.size());
    }
    bytes += labels;
  }
  return bytes;
}

bool is_unused_history(Oid relation) {
  const auto columns = columns_of(relation);
  const auto is_there = [&](const history::HistoryColumn& wanted) {
    const auto* column = find_exact(columns, wanted.name);
    return column != nullptr && column->type.oid == wanted.type;
  };
  return catalog::target_mappings(relation).empty() && !catalog::is_history(relation) && is_there({"id", INT8OID}) &&
         std::ranges::all_of(history::history_columns(), is_there);
}

// The history that an earlier mapping left, or that was turned off. One with no record is known by its name.
Oid find_unused_history(Oid target) {
  if (const Oid own = catalog::owned_objects(target).history; own != InvalidOid && is_unused_history(own)) return own;
  const Oid named = find_relation(with_suffix(name_of(target), "_history"));
  if (named == InvalidOid || catalog::target_of_history(named) != InvalidOid) return InvalidOid;
  return is_unused_history(named) ? named : InvalidOid;
}

Oid create_history(const std::vector<catalog::Source>& sources, const catalog::Mapping& mapping) {
  const RelationName name = free_name(name_of(mapping.target), "_history");
  std::string columns = "id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY";
  for (const auto& column : history::history_columns()) columns += ", " + definition_of(column);
  for (const auto& column : history::recovery_columns()) columns += ", " + definition_of(column);
  const pg::AsRole role(mapping.owner);
  pg::execute("CREATE TABLE " + quoted(name) + " (" + columns + ")");
  pg::execute("CREATE INDEX ON " + quoted(name) + " USING " + kTimeIndex);
  if (pg::has_rights_of(mapping.owner, pg::relation_owner(mapping.target))) give_to_target_owner(mapping, quoted(name));
  const Oid history = find_relation(name);
  if (const Oid owner = pg::relation_owner(mapping.target); owner != pg::relation_owner(history)) {
    pg::execute(grant_sql("SELECT", history, owner));  // see history::reading_owner
  }
  for (const auto& source : sources) grant_to_writer(mapping.owner, source.writer, history, {"INSERT"});
  return history;
}

}  // namespace

Oid ensure_history(const std::vector<catalog::Source>& sources, catalog::Mapping mapping) {
  assert(mapping.target != InvalidOid);
  mapping.history = find_unused_history(mapping.target);
  if (mapping.history == InvalidOid) {
    mapping.history = create_history(sources, mapping);
  } else {
    require_plain_table(mapping.history);
    require_may_write(mapping.owner, mapping.history, {"INSERT"});
  }
  if (const auto tracked = catalog::find_tracked(mapping.source, mapping.table)) {
    ensure_key_index(mapping, tracked->table);
  }
  catalog::record_owned(mapping);
  return mapping.history;
}

bool may_extend_history(const catalog::Mapping& mapping) {
  return history::has_recovery_columns(mapping.history) || may_alter_history(mapping);
}

void extend_history(const catalog::Mapping& mapping) {
  if (history::has_recovery_columns(mapping.history)) return;
  const std::string name = pg::relation_name(mapping.history);
  std::string actions;
  for (const auto& column : history::recovery_columns()) {
    actions += (actions.empty() ? " ADD IF NOT EXISTS " : ", ADD IF NOT EXISTS ") + definition_of(column);
  }
  if (may_alter_history(mapping)) {
    const pg::AsRole role(mapping.owner);
    pg::execute("ALTER TABLE " + name + actions);
    create_index(mapping, kTimeIndex);
  }
  if (history::has_recovery_columns(mapping.history)) return;
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "history table " + name + " lacks some columns",
                  "The table is foreign or another role's, or has a column of such a name with another type.",
                  "As its owner, run: ALTER TABLE " + name + actions + "; Then turn history off and on.");
}

void ensure_key_index(const catalog::Mapping& mapping, const schema::Table& table) {
  if (schema::key_index(table) == nullptr) return;
  const bool may_alter = may_alter_history(mapping);
  const pg::AsRole role(mapping.owner);
  // A hash index takes any length, but gets slow where one key has very many records.
  const bool needs_hash = longest_key(table) > kLongestTreeKey;
  bool has_index = false;
  for (const pg::Record& row : pg::query(R"(
      SELECT relname, amname = 'btree', indnatts = 1 AND indpred IS NULL
      FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = c.relam
      JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
      WHERE indrelid = $1 AND attname = 'key' AND amname IN ('btree', 'hash'))",
                                         {mapping.history})) {
    const std::string name = row.text(0);
    const std::string index = quoted({name_of(mapping.history).schema, name});
    if (!needs_hash || !row.boolean(1)) {
      has_index = has_index || row.boolean(2);
    } else if (may_alter && catalog::is_index_for(catalog::IndexPurpose::kHistory, mapping.history, name)) {
      pg::execute("DROP INDEX " + index);
      catalog::forget_index(mapping.history, name);
    } else {
      warn_of_narrow_index(mapping, index);
    }
  }
  if (has_index || !may_alter) return;
  // Old records can have longer keys than the table has now.
  if (needs_hash || !create_key_index(mapping, "btree")) create_key_index(mapping, "hash");
}

}  // namespace cdc::setup
