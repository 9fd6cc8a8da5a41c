// The order of reads matters: first the worker's position, then the target, the source and the binlog. Any change that
// is still in flight, and so makes the two sides differ, is then in the binlog after that position.
#include "worker/inspect/trace_row.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/connection_options.h"
#include "worker/catalog/status.h"
#include "worker/catalog/tracked.h"
#include "worker/inspect/last_change.h"
#include "worker/inspect/verdict.h"
#include "worker/inspect/verify_rows.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/source/chunks.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"
#include "worker/sync/wanted_columns.h"
#include "worker/transform/stored_values.h"
#include "worker/values/extension_types.h"
#include "worker/values/time_zone.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/datum.h>
#include <utils/fmgrprotos.h>
#include <utils/lsyscache.h>
}

namespace cdc::inspect {
namespace {

pg::Param jsonb(Datum value) { return {JSONBOID, value}; }

[[noreturn]] void wrong_key(const std::string& message, const std::vector<std::string>& names) {
  std::string example;
  for (const std::string& name : names) example += (example.empty() ? "{\"" : ", \"") + name + "\": ...";
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, message, "", "Write it as '" + example + "}'.");
}

// A route's key names the table that the row comes from.
catalog::Mapping choose_mapping(const std::vector<catalog::Mapping>& mappings, Datum key) {
  if (!mappings.front().shares_target()) return mappings.front();
  const pg::Record named = pg::query("SELECT $1::jsonb ->> $2::text, $1::jsonb ->> $3::text",
                                     {jsonb(key), catalog::kRouteSourceColumn, catalog::kRouteTableColumn})
                               .at(0);
  for (const catalog::Mapping& mapping : mappings) {
    const std::optional<catalog::Source> source = catalog::find_source(mapping.source);
    if (source && source->name == named.text(0) && schema::display(mapping.table) == named.text(1)) return mapping;
  }
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "key names no table that is routed to this target", "",
                  "Give \"_cdc_source\" and \"_cdc_table\" too, as the target has them.");
}

// The target's name for each column of the source's key.
std::vector<std::string> key_names(const catalog::Mapping& mapping, const schema::Table& table) {
  std::vector<std::string> names;
  if (mapping.query.empty()) {
    for (const std::size_t column : schema::key_columns(table)) names.push_back(table.columns[column].name);
  } else {
    const transform::QueryOutput shape =
        transform::describe_query(mapping.query, table, mapping.lowercase, mapping.owner);
    for (const std::size_t column : shape.key) names.push_back(shape.columns[column].name);
  }
  for (std::string& name : names) {
    const auto pair = std::ranges::find(mapping.columns, name, &catalog::ColumnPair::source);
    if (pair != mapping.columns.end()) name = pair->target;
  }
  return names;
}

// A time that the mapping's zone skips has the same value in the target as one that it does not.
enum class Times { kAsGiven, kSkipped };

// Selects the member $2 of the key $1. It may be written as MySQL or as the target shows it.
std::string member_sql(const transform::StoredValues& stored, Times times) {
  values::PgType type = values::natural_type(stored.column);
  if (stored.stored == type) {
    // Drop the typmod, or a number would be rounded to the key of another row.
    if (type.oid != BITOID) type.modifier = -1;
    return "SELECT value FROM jsonb_to_record(jsonb_build_object('value', $1::jsonb -> $2::text)) AS (value " +
           values::type_sql(type) + ")";
  }
  const std::string plain = stored.plain_from_json("$1::jsonb -> $2::text");
  if (times == Times::kAsGiven || !stored.is_ambiguous()) return "SELECT " + plain;
  return "SELECT coalesce(" + values::TimeZone(stored.time_zone).skipped_time_sql(stored.from_plain("v")) +
         ", v) FROM (SELECT " + plain + ") given (v)";
}

// One member of the key, as a Datum of the source column's natural PostgreSQL type.
Datum key_member(Datum key, const std::string& name, const transform::StoredValues& stored, Times times,
                 const std::vector<std::string>& all) {
  const pg::AsRole safe_path(pg::current_role());
  const values::PgType type = values::natural_type(stored.column);
  MemoryContext memory = CurrentMemoryContext;
  std::optional<Datum> member;
  pg::for_each(member_sql(stored, times), {jsonb(key), name}, [&](auto values, auto nulls) {
    if (nulls[0]) return;
    const pg::InMemory in_caller(memory);
    member = pg::call([&] { return datumCopy(values[0], get_typbyval(type.oid), get_typlen(type.oid)); });
  });
  if (!member) wrong_key("key has no value for " + pg::quote_name(name), all);
  return *member;
}

// A source row that has only its key.
std::vector<binlog::Value> parse_key(Datum key, const catalog::Mapping& mapping, const schema::Table& table,
                                     const values::Converter& converter, binlog::Arena& arena,
                                     Times times = Times::kAsGiven) {
  const std::vector<store::TargetColumn> in_target = store::columns_of(mapping.target);
  const std::vector<std::size_t> columns = schema::key_columns(table);
  const std::vector<std::string> names = key_names(mapping, table);
  std::vector<binlog::Value> row(table.columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const schema::Column& column = table.columns[columns[i]];
    const store::TargetColumn* found = store::find_exact(in_target, names[i]);
    const transform::StoredValues stored{column, found != nullptr ? found->type : values::natural_type(column),
                                         mapping.settings.time_zone};
    const auto value = converter.to_value(columns[i], key_member(key, names[i], stored, times, names), arena);
    if (!value) {
      throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                      "the key's value for " + pg::quote_name(names[i]) + " names no value of the source",
                      "Either the source's column cannot hold it, or it replaces one that PostgreSQL cannot hold.",
                      "Compare the whole table with mysql_cdc.verify.");
    }
    row[columns[i]] = *value;
  }
  return row;
}

// Returns the row as jsonb, and whether it is soft-deleted. It reads as the caller, and casts the key to the columns'
// own types so that their index is used. citext's = need not be on the search_path.
std::optional<pg::Record> read_target(const catalog::Mapping& mapping, Datum key) {
  const pg::Record match = pg::query(
                               "SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', '), "
                               "string_agg(format('t.%1$I %2$s k.%1$I', attname, coalesce((SELECT "
                               "format('OPERATOR(%s.=)', typnamespace::regnamespace) FROM pg_type WHERE oid = atttypid "
                               "AND oid = $3), '=')), ' AND ') "
                               "FROM pg_attribute WHERE attrelid = $1::oid AND $2::jsonb ? attname::text",
                               {mapping.target, jsonb(key), values::find_citext()})
                               .at(0);
  const std::string marked =
      mapping.deleted_column.empty() ? "false" : "t." + pg::quote_name(mapping.deleted_column) + "::int <> 0";
  const std::vector<pg::Record> rows =
      pg::query("SELECT to_jsonb(t.*), " + marked + " FROM " + pg::relation_name(mapping.target) +
                    " AS t, jsonb_to_record($1::jsonb) AS k(" + match.text(0) + ") WHERE " + match.text(1) + " LIMIT 1",
                {jsonb(key)});
  return rows.empty() ? std::nullopt : std::optional(rows.front());
}

bool has_citext_key(const catalog::Mapping& mapping, const schema::Table& table) {
  const std::vector<std::string> names = key_names(mapping, table);
  return std::ranges::any_of(store::columns_of(mapping.target), [&](const store::TargetColumn& column) {
    return values::is_citext(column.type.oid) && std::ranges::count(names, column.name) != 0;
  });
}

// If the table has had DDL that the worker has not applied yet, this reads only the key and clears `is_whole`.
source::Chunk read_source(source::Connection& connection, source::ChunkRequest& request, bool& is_whole) {
  constexpr int kAttempts = 100;
  for (int attempt = 1;; ++attempt) {
    try {
      return source::read_chunk(connection, request);
    } catch (const source::Error& error) {
      if (error.kind() == source::Error::Kind::kBusy && attempt < kAttempts) {
        connection.pause(std::chrono::milliseconds(100));
      } else if (error.kind() == source::Error::Kind::kChanged && is_whole) {
        if (!source::read_table(connection, request.table.name)) return {};
        request.wanted.assign(request.table.columns.size(), false);
        is_whole = false;
      } else {
        throw;
      }
    }
  }
}

std::vector<std::string> differing_columns(Datum expected, const std::string& actual) {
  return pg::query("SELECT ARRAY(SELECT key FROM jsonb_each($1::jsonb) WHERE value IS DISTINCT FROM $2::jsonb -> key)",
                   {jsonb(expected), actual})
      .at(0)
      .texts(0);
}

bool has_repairs_outstanding(const catalog::Mapping& mapping) {
  return catalog::query(
             "SELECT syncs_asked > syncs_done OR EXISTS (SELECT FROM mysql_cdc.sync_pending WHERE mapping_id = $1) "
             "FROM mysql_cdc.mapping_progress WHERE mapping_id = $1",
             {mapping.id})
      .at(0)
      .boolean(0);
}

schema::Table keyed_table(const catalog::Mapping& mapping) {
  std::optional<catalog::Tracked> tracked = catalog::find_tracked(mapping.source, mapping.table);
  if (tracked && !schema::key_columns(tracked->table).empty()) return std::move(tracked->table);
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "source table " + schema::display(mapping.table) + " has no key to name a row by", "",
                  "Compare the whole table with mysql_cdc.verify, or see its changes with mysql_cdc.peek.");
}

// A row of the binlog as the mapping's query shows it. Only the key is left of one that the query filters out or cannot
// be run on.
pg::Param projected_json(const LoggedChange& change, bool after, const schema::Table& table, ComparedRows& rows,
                         const std::string& identity) {
  const std::span<const binlog::Value> values = after ? change.after : change.before;
  const bool can_project = change.table->columns == table.columns && is_whole_image(values);
  const std::optional<ComparedRows::Image> image = can_project ? rows.from_source(values) : std::nullopt;
  return jsonb(image ? rows.row_json(image->row) : rows.key_json(identity));
}

}  // namespace

RowTrace trace_row(Oid target, Datum given) {
  RowFacts facts;
  facts.mapping = choose_mapping(catalog::require_target(target), given);
  const catalog::Mapping& mapping = facts.mapping;
  require_full_view(mapping.target);
  const catalog::Source source = catalog::find_source(mapping.source).value();
  const schema::Table table = keyed_table(mapping);
  ComparedRows rows(source, mapping, table);
  values::Converter converter(table);
  binlog::Arena arena;
  std::vector<binlog::Value> key = parse_key(given, mapping, table, converter, arena);
  if (has_citext_key(mapping, table)) {
    // Rows are told apart by their bytes from here on, so take the target's spelling.
    if (const auto row = read_target(mapping, rows.key_json(std::string(rows.identity_of(key).value())))) {
      given = pg::Param(row->text(0)).as(JSONBOID);
      key = parse_key(given, mapping, table, converter, arena);
    }
  }
  const std::string identity(rows.identity_of(key).value());

  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  facts.status = catalog::observe(source);
  facts.applied = source::continuity(connection, catalog::load_checkpoint(source.id));
  facts.syncing = has_repairs_outstanding(mapping);
  const std::optional<pg::Record> in_target = read_target(mapping, rows.key_json(identity));
  facts.in_target = in_target.has_value();
  facts.marked = in_target && in_target->boolean(1);

  source::ChunkRequest request;
  request.table = table;
  request.keys = {rows.source_key(key)};
  request.wanted = sync::wanted_columns(mapping, table);
  facts.compared = true;
  source::Chunk chunk = read_source(connection, request, facts.compared);
  if (auto skipped = parse_key(given, mapping, table, converter, arena, Times::kSkipped);
      chunk.size() == 0 && skipped != key) {
    request.keys = {rows.source_key(skipped)};
    chunk = read_source(connection, request, facts.compared);
    if (chunk.size() > 0) key = std::move(skipped);
  }
  // MySQL also finds a key that is equal only by its collation, which in the target is another row's.
  facts.in_source = chunk.size() > 0 && rows.identity_of(chunk.row(0)) == identity;
  if (facts.in_source && facts.compared) {
    const std::optional<ComparedRows::Image> image = rows.from_source(chunk.row(0));
    facts.filtered = !image;
    if (image && in_target) facts.differing = differing_columns(rows.row_json(image->row), in_target->text(0));
  }
  const ShowRow show_row = [&](const LoggedChange& change, bool after) {
    return mapping.query.empty() ? image_json(change, after) : projected_json(change, after, table, rows, identity);
  };
  facts.history =
      search_binlog(source, connection, table, converter.to_jsonb(converter.convert(key)), facts.in_target, show_row);

  const auto& last = facts.history.last_change;
  return {facts.in_source, facts.in_target, last ? std::optional(last->json) : std::nullopt, verdict(facts)};
}

RowInSource look_up_in_source(const catalog::Mapping& mapping, const std::string& key_json) {
  const catalog::Source source = catalog::find_source(mapping.source).value();
  const schema::Table table = keyed_table(mapping);
  ComparedRows rows(source, mapping, table);
  values::Converter converter(table);
  binlog::Arena arena;
  const Datum given = pg::Param(key_json).as(JSONBOID);
  const std::vector<binlog::Value> key = parse_key(given, mapping, table, converter, arena);
  const std::string identity(rows.identity_of(key).value());

  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  source::ChunkRequest request;
  request.table = table;
  request.keys = {rows.source_key(key)};
  if (const auto skipped = parse_key(given, mapping, table, converter, arena, Times::kSkipped); skipped != key) {
    request.keys.push_back(rows.source_key(skipped));
  }
  request.wanted = sync::wanted_columns(mapping, table);
  bool is_whole = true;
  const source::Chunk chunk = read_source(connection, request, is_whole);
  RowInSource found;
  found.exists = chunk.size() > 0;
  // MySQL also finds a key that is equal only by its collation, which in the target may be another row's.
  found.is_live = found.exists && (rows.identity_of(chunk.row(0)) == identity || has_citext_key(mapping, table)) &&
                  (!is_whole || rows.from_source(chunk.row(0)));

  const source::Continuity applied = source::continuity(connection, catalog::load_checkpoint(source.id));
  if (found.is_live || applied.kind == source::Continuity::Kind::kBroken) return found;
  const RowHistory backlog =
      search_binlog_after(source, connection, table, converter.to_jsonb(converter.convert(key)), applied.checkpoint);
  found.has_unapplied_change = backlog.last_change.has_value();
  found.may_cascade = backlog.last_unseen.has_value();
  return found;
}

std::optional<std::string> last_logged_row(const catalog::Mapping& mapping, const std::string& key_json) {
  const catalog::Source source = catalog::find_source(mapping.source).value();
  const schema::Table table = keyed_table(mapping);
  values::Converter converter(table);
  binlog::Arena arena;
  const auto key = parse_key(pg::Param(key_json).as(JSONBOID), mapping, table, converter, arena);
  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  const auto last =
      search_binlog(source, connection, table, converter.to_jsonb(converter.convert(key)), false, image_json)
          .last_change;
  return last ? pg::query("SELECT nullif($1::jsonb -> 'data', 'null')", {last->json}).at(0).optional(0) : std::nullopt;
}

}  // namespace cdc::inspect
