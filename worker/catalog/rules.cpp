// The rules of add_database and add_route.
#include "worker/catalog/rules.h"

#include <cassert>

#include "worker/catalog/access.h"

namespace cdc::catalog {
namespace {

std::vector<Rule> select_rules(const std::string& condition, const std::vector<pg::Param>& params) {
  std::vector<Rule> rules;
  for (const auto& row : catalog::query(
           "SELECT id, source_id, kind, subject, owner::oid, target_schema, target_table, include, exclude, "
           "on_delete, history, adopt, lowercase, deleted_column, deleted_at_column, listed_at, "
           "listed_server, removed_tables, exclude_has_removals, " +
               selected_settings("copy_indexes") + " FROM mysql_cdc.rule WHERE " + condition + " ORDER BY id",
           params)) {
    rules.push_back({.id = static_cast<RuleId>(row.integer(0)),
                     .source = static_cast<SourceId>(row.integer(1)),
                     .kind = parse_kind(row.text(2)),
                     .subject = row.text(3),
                     .owner = row.oid(4),
                     .target_schema = row.text(5),
                     .target_table = row.text(6),
                     .include = row.text(7),
                     .exclude = row.text(8),
                     .options = {.on_delete = parse_on_delete(row.text(9)),
                                 .history = row.boolean(10),
                                 .adopt = row.boolean(11),
                                 .lowercase = row.boolean(12),
                                 .deleted_column = row.text(13),
                                 .deleted_at_column = row.text(14),
                                 .settings = read_settings(row, 19)},
                     .listed_at = binlog::parse_position(row.text(15)).value_or(binlog::Position{}),
                     .listed_server = row.text(16),
                     .removed_tables = row.texts(17),
                     .exclude_has_removals = row.boolean(18)});
  }
  return rules;
}

std::optional<Rule> first(std::vector<Rule> rules) {
  if (rules.empty()) return std::nullopt;
  return std::move(rules.front());
}

}  // namespace

std::vector<Rule> source_rules(SourceId source) { return select_rules("source_id = $1", {source}); }

std::optional<Rule> find_rule(RuleId id) { return first(select_rules("id = $1", {id})); }

std::optional<Rule> find_rule(SourceId source, MappingKind kind, const std::string& subject) {
  return first(
      select_rules("source_id = $1 AND kind = $2 AND subject = $3", {source, traits_of(kind).stored_name, subject}));
}

RuleId insert_rule(const Rule& rule) {
  assert(rule.kind == MappingKind::kDatabase || rule.kind == MappingKind::kRoute);
  const MappingOptions& options = rule.options;
  std::vector<pg::Param> params{rule.source,
                                traits_of(rule.kind).stored_name,
                                rule.subject,
                                rule.owner,
                                rule.target_schema,
                                rule.target_table,
                                rule.include,
                                rule.exclude,
                                to_string(options.on_delete),
                                options.history,
                                options.adopt,
                                options.lowercase,
                                options.deleted_column,
                                options.deleted_at_column};
  append_settings(options.settings, params);
  const auto rows = catalog::query(
      std::string(
          "INSERT INTO mysql_cdc.rule (source_id, kind, subject, owner, target_schema, target_table, include, exclude, "
          "on_delete, history, adopt, lowercase, deleted_column, deleted_at_column, exclude_has_removals, ") +
          kSettingsColumns +
          ") VALUES ($1, $2, $3, $4::oid, $5, nullif($6, ''), nullif($7, ''), nullif($8, ''), $9, $10, $11, $12, "
          "nullif($13, ''), nullif($14, ''), false, " +
          settings_values(15) + ") RETURNING id",
      params);
  return static_cast<RuleId>(rows.at(0).integer(0));
}

void update_rule(const Rule& rule) {
  std::vector<pg::Param> params{rule.id,
                                rule.include,
                                rule.exclude,
                                to_string(rule.options.on_delete),
                                rule.options.history,
                                rule.options.adopt,
                                rule.exclude_has_removals};
  append_settings(rule.options.settings, params);
  catalog::execute(
      std::string("UPDATE mysql_cdc.rule SET (include, exclude, on_delete, history, adopt, exclude_has_removals, ") +
          kSettingsColumns + ") = (nullif($2, ''), nullif($3, ''), $4, $5, $6, $7, " + settings_values(8) +
          ") WHERE id = $1",
      params);
}

void note_removed(RuleId id, const std::string& table) {
  execute(
      "UPDATE mysql_cdc.rule SET removed_tables = array_append(removed_tables, $2::text)"
      " WHERE id = $1 AND $2 <> ALL (removed_tables)",
      {id, table});
}

bool keep_out_of_database(MappingId id) {
  const auto rows = query(R"(
      SELECT r.id, m.table_name
      FROM mysql_cdc.mapping m
      JOIN mysql_cdc.rule r ON (r.source_id, r.kind, r.subject) = (m.source_id, 'database', m.database_name)
      WHERE m.id = $1 AND m.kind IN ('table', 'database')
        AND NOT EXISTS (SELECT FROM mysql_cdc.mapping o
                        WHERE (o.source_id, o.database_name, o.table_name) = (m.source_id, m.database_name, m.table_name)
                          AND o.rule_id = r.id AND o.id <> m.id))",
                          {id});
  if (!rows.empty()) note_removed(static_cast<RuleId>(rows[0].integer(0)), rows[0].text(1));
  return !rows.empty();
}

void note_listing(RuleId id, const binlog::Position& position, const std::string& server) {
  execute("UPDATE mysql_cdc.rule SET listed_at = $2, listed_server = $3 WHERE id = $1",
          {id, binlog::to_string(position), server});
}

void delete_rule(RuleId id) {
  for (const auto& row : query("SELECT id FROM mysql_cdc.mapping WHERE rule_id = $1", {id})) {
    delete_mapping(static_cast<MappingId>(row.integer(0)));
  }
  execute("DELETE FROM mysql_cdc.rule WHERE id = $1", {id});
}

std::vector<Mapping> rule_mappings(const Rule& rule) {
  auto mappings = source_mappings(rule.source);
  std::erase_if(mappings, [&](const Mapping& mapping) { return mapping.rule != rule.id; });
  return mappings;
}

std::vector<Rule> routes_without_tables(const std::string& target_schema, const std::string& target_table) {
  return select_rules(
      "kind = 'route' AND target_schema = $1 AND target_table = $2"
      " AND NOT EXISTS (SELECT FROM mysql_cdc.mapping WHERE rule_id = rule.id AND target IS NOT NULL)",
      {target_schema, target_table});
}

}  // namespace cdc::catalog
