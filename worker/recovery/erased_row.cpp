// Parses erase's key into the target's types, and finds the tables that may hold the row.
#include "worker/recovery/erased_row.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/erasures.h"
#include "worker/catalog/owned.h"
#include "worker/catalog/tracked.h"
#include "worker/history/row_encoder.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/columns.h"
#include "worker/setup/former_columns.h"
#include "worker/setup/marks.h"
#include "worker/setup/relation.h"
#include "worker/transform/stored_values.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_type.h>
}

namespace cdc::recovery {
namespace {

using store::TargetColumn;

bool is_route_column(const std::string& name) { return std::ranges::count(catalog::kRouteColumns, name) != 0; }

std::vector<std::string> key_columns_of(const ErasedRow& row) {
  std::optional<std::vector<std::string>> key;
  const auto tracked = row.mapping ? catalog::find_tracked(row.mapping->source, row.mapping->table) : std::nullopt;
  // The target of a mapping that has failed may not have followed its table.
  if (tracked && row.mapping->failure.empty()) {
    setup::attempt(
        [&] { key = setup::target_key(*row.mapping, setup::target_columns_of(*row.mapping, tracked->table)); });
  }
  if (!key) {
    const std::vector<store::TargetIndex> indexes = store::indexes_of(row.target);
    auto index = std::ranges::find_if(indexes, [](const auto& each) { return each.primary || each.stands_in; });
    if (index == indexes.end()) index = std::ranges::find_if(indexes, &store::TargetIndex::finds_one_row);
    key = index == indexes.end() ? std::vector<std::string>() : index->columns;
  }
  std::erase_if(*key, [](const std::string& name) { return name.empty() || is_route_column(name); });
  return *key;
}

// Without its typmod, or a number would be rounded to the key of another row.
values::PgType without_rounding(values::PgType type) { return {type.oid, type.oid == BITOID ? type.modifier : -1}; }

std::string typed_value(const TargetColumn& column, const std::string& json) {
  return "(SELECT v FROM pg_catalog.jsonb_to_record(" + pg::quote_text("{\"v\": " + json + '}') + ") AS k (v " +
         values::type_sql(without_rounding(column.type)) + "))";
}

// Where a setting has given the column another type than the plain one, the value may be written as MySQL has it too.
std::string given_value(const ErasedRow& row, const TargetColumn& column, const std::string& json) {
  if (!row.mapping || !row.mapping->query.empty() || json == "null") return typed_value(column, json);
  const auto pair = std::ranges::find(row.mapping->columns, column.name, &catalog::ColumnPair::target);
  const auto tracked = catalog::find_tracked(row.mapping->source, row.mapping->table);
  const auto place =
      tracked && pair != row.mapping->columns.end() ? schema::find_column(tracked->table, pair->source) : std::nullopt;
  if (!place || values::natural_type(tracked->table.columns[*place]).oid == column.type.oid)
    return typed_value(column, json);
  const transform::StoredValues stored{tracked->table.columns[*place], without_rounding(column.type),
                                       row.mapping->settings.time_zone};
  const std::string value = stored.from_plain(stored.plain_from_json(pg::quote_text(json) + "::jsonb"));
  return setup::attempt([&] { pg::query("SELECT " + value); }) ? typed_value(column, json) : value;
}

// As history has it. A TIMESTAMP with no zone is read in the session's.
std::string recorded_json(const ErasedRow& row, const TargetColumn& column, const std::string& json) {
  const auto as_json = [](const std::string& value) {
    return pg::query("SELECT to_jsonb(" + value + ')').at(0).optional(0).value_or("null");
  };
  const std::string read = as_json(given_value(row, column, json));
  const pg::AsRole settings(pg::current_role());
  history::use_stable_formats();
  return as_json(typed_value(column, read));
}

[[noreturn]] void refuse_key(const ErasedRow& row, bool is_route, const std::string& message) {
  std::vector<std::string> names = row.key_columns;
  if (names.empty()) names.emplace_back("a column");
  if (is_route) names.insert(names.begin(), catalog::kRouteColumns.begin(), catalog::kRouteColumns.end());
  std::string example;
  for (const std::string& name : names) example += (example.empty() ? "{\"" : ", \"") + name + "\": ...";
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, message, "", "Write it as '" + example + "}'.");
}

// By its exact name, else in another case, else by its name in MySQL.
const TargetColumn* column_called(const ErasedRow& row, const std::vector<TargetColumn>& columns, std::string name) {
  if (const TargetColumn* exact = store::find_exact(columns, name)) return exact;
  name.erase(0, name.find_first_not_of(' '));
  name.erase(name.find_last_not_of(' ') + 1);
  const auto similar =
      std::ranges::find_if(columns, [&](const auto& each) { return schema::same_name(each.name, name); });
  if (similar != columns.end()) return &*similar;
  for (const catalog::ColumnPair& pair : row.mapping ? row.mapping->columns : std::vector<catalog::ColumnPair>()) {
    if (schema::same_name(pair.source, name)) return store::find_exact(columns, pair.target);
  }
  return nullptr;
}

std::string text_as_json(const std::string& text) {
  return pg::query("SELECT to_jsonb($1::text)", {text}).at(0).text(0);
}

JsonValues shard_of(const catalog::Mapping& mapping) {
  if (!mapping.shares_target()) return {};
  return {{catalog::kRouteSourceColumn, text_as_json(catalog::find_source(mapping.source).value().name)},
          {catalog::kRouteTableColumn, text_as_json(schema::display(mapping.table))}};
}

void choose_shard(ErasedRow& row) {
  row.mapping.reset();
  for (catalog::Mapping& mapping : catalog::target_mappings(row.target)) {
    if (shard_of(mapping) == row.shard) row.mapping = std::move(mapping);
  }
  row.key_columns = key_columns_of(row);
}

}  // namespace

std::string json_object(const JsonValues& values) {
  std::string members;
  for (const auto& [name, json] : values) members += (members.empty() ? "" : ", ") + text_as_json(name) + ": " + json;
  return '{' + members + '}';
}

JsonValues json_members(const std::string& object) {
  JsonValues values;
  for (const pg::Record& member : pg::query("SELECT * FROM jsonb_each($1::jsonb)", {object})) {
    values[member.text(0)] = member.text(1);
  }
  return values;
}

ErasedRow find_tables(Oid target) {
  const std::vector<catalog::Mapping> mappings = catalog::target_mappings(target);
  const bool was_target = !catalog::query("SELECT FROM mysql_cdc.owned_objects WHERE target = $1", {target}).empty();
  if (mappings.empty() ? !was_target : mappings.front().is_internal()) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, pg::relation_name(target) + " is not the target of a mapping", "",
                    "The view mysql_cdc.tables lists the targets. Name the target, not its history or its view.");
  }
  ErasedRow row;
  row.target = target;
  row.deleted = catalog::find_deleted_table(target);
  const catalog::Owned owned = catalog::owned_objects(target);
  row.history = !mappings.empty() && mappings.front().history != InvalidOid ? mappings.front().history : owned.history;
  for (const catalog::Mapping& mapping : mappings) row.sources.push_back(mapping.source);
  std::ranges::sort(row.sources);
  row.sources.erase(std::unique(row.sources.begin(), row.sources.end()), row.sources.end());
  if (!mappings.empty()) row.mapping = mappings.front();

  catalog::Mapping marks = row.mapping.value_or(catalog::Mapping{});
  marks.target = target;
  if (mappings.empty()) marks.deleted_column = owned.deleted_column;
  if (store::find_exact(store::columns_of(target), marks.deleted_column) != nullptr) {
    row.is_marked = '(' + setup::is_marked_sql(marks) + " IS TRUE)";
  }
  row.key_columns = key_columns_of(row);
  return row;
}

void read_key(ErasedRow& row, const std::string& json) {
  const std::vector<TargetColumn> columns = store::columns_of(row.target);
  const bool is_route =
      row.mapping ? row.mapping->shares_target() : store::find_exact(columns, catalog::kRouteTableColumn) != nullptr;
  const bool is_object = json.starts_with('{');
  if (!is_object && (is_route || row.key_columns.size() != 1 || json.starts_with('['))) {
    refuse_key(row, is_route, "key is not a JSON object");
  }
  for (const auto& [name, value] : is_object ? json_members(json) : JsonValues{{row.key_columns.front(), json}}) {
    const TargetColumn* column = column_called(row, columns, name);
    if (column == nullptr) {
      refuse_key(row, is_route, pg::relation_name(row.target) + " has no column " + pg::quote_name(name));
    }
    JsonValues& part = is_route && is_route_column(column->name) ? row.shard : row.key;
    if (!part.emplace(column->name, recorded_json(row, *column, value)).second) {
      refuse_key(row, is_route, "key has two values for " + pg::quote_name(column->name));
    }
  }
  if (is_route) {
    if (row.shard.size() != catalog::kRouteColumns.size()) refuse_key(row, true, "key does not name the row's table");
    choose_shard(row);
  }

  JsonValues key;
  for (const std::string& name : row.key_columns) {
    const auto given = row.key.find(name);
    const bool has_more = row.key.size() > row.key_columns.size();
    if (given == row.key.end() || (given->second == "null" && !has_more)) {
      refuse_key(row, is_route, "key has no value for " + pg::quote_name(name));
    }
    if (given->second != "null") key.insert(*given);
  }
  if (!key.empty() && key.size() == row.key_columns.size()) row.key = std::move(key);
  if (row.key.empty()) refuse_key(row, is_route, "key names no column");
}

std::vector<ErasedRow> in_other_targets(const ErasedRow& row) {
  std::vector<ErasedRow> rows;
  if (!row.mapping) return rows;
  for (catalog::Mapping& mapping : catalog::table_mappings(row.mapping->source, row.mapping->table)) {
    if (mapping.is_internal() || mapping.target == InvalidOid || mapping.id == row.mapping->id) continue;
    ErasedRow other = find_tables(mapping.target);
    other.shard = shard_of(mapping);
    choose_shard(other);
    const std::vector<TargetColumn> columns = store::columns_of(other.target);
    for (const auto& [name, value] : row.key) {
      const std::size_t part = std::ranges::find(row.key_columns, name) - row.key_columns.begin();
      const bool is_key = part < row.key_columns.size() && row.key_columns.size() == other.key_columns.size();
      const TargetColumn* column = column_called(other, columns, is_key ? other.key_columns[part] : name);
      const auto convert = [&, &json = value] { other.key[column->name] = recorded_json(other, *column, json); };
      if (column == nullptr || setup::attempt(convert)) break;
    }
    if (other.key.size() == row.key.size()) {
      rows.push_back(std::move(other));
    } else {
      pg::warning(pg::relation_name(other.target) + " may have the same row, under a key of another form",
                  "Call erase for that target too.");
    }
  }
  return rows;
}

bool ignores_case(Oid table, const std::string& column) {
  return !pg::query(R"(
      SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_collation c ON c.oid = attcollation
      WHERE attrelid = $1 AND attname = $2 AND (typname = 'citext' OR NOT collisdeterministic))",
                    {table, column})
              .empty();
}

std::string rows_with(const ErasedRow& row, Oid table, const JsonValues& values, bool loosely) {
  const std::vector<TargetColumn> columns = store::columns_of(table);
  const std::vector<std::string> former = setup::former_columns(row.target);
  const auto as_text = [](const std::string& value) { return value + "::pg_catalog.text"; };
  const auto folded = [&](const std::string& value) {
    return "pg_catalog.lower(pg_catalog.btrim(" + as_text(value) + " COLLATE pg_catalog.\"default\"))";
  };
  const std::string equals = " OPERATOR(pg_catalog.=) ";
  JsonValues all = values;
  all.insert(row.shard.begin(), row.shard.end());
  std::string sql = "true";
  for (const auto& [name, json] : all) {
    const TargetColumn* column = store::find_exact(columns, name);
    if (column == nullptr) return "false";
    const std::string own = pg::quote_name(name);
    const std::string value = typed_value(*column, json);
    // Only a key's built-in type is sure to have an equality in pg_catalog.
    const bool has_equality = column->type.oid < FirstNormalObjectId && std::ranges::count(row.key_columns, name) != 0;
    std::string matches = json == "null"                         ? own + " IS NULL"
                          : loosely || ignores_case(table, name) ? folded(own) + equals + folded(value)
                          : has_equality                         ? own + equals + value
                                                                 : as_text(own) + equals + as_text(value);
    for (const std::string& spare : former) {
      if (!spare.starts_with(setup::with_suffix({"", name}, "_former").name) || !store::find_exact(columns, spare))
        continue;
      matches += " OR " + own + " IS NULL AND " + as_text(pg::quote_name(spare)) + equals + as_text(value);
    }
    sql += " AND (" + matches + ')';
  }
  return '(' + sql + ')';
}

}  // namespace cdc::recovery
