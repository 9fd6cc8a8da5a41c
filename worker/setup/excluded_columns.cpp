// Resolves the entries of exclude_columns to a table's columns, and refuses those that exclude a key.
#include "worker/setup/excluded_columns.h"

#include <algorithm>

#include "worker/catalog/exclusions.h"
#include "worker/catalog/tracked.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/schema/text.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/setup/stored_column.h"
#include "worker/transform/expression.h"
#include "worker/transform/query_parser.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::ColumnNames;
using catalog::has_name;
using catalog::Mapping;

std::string alias_of(const Mapping& mapping) {
  return mapping.shares_target() && mapping.target != InvalidOid ? name_of(mapping.target).name : "";
}

bool entry_matches(const std::string& entry, const Mapping& mapping, const schema::Table& table) {
  const auto is_known = [&](const std::string& name) {
    if (schema::find_column(table, name) || schema::has_denied_columns(table)) return true;
    if (mapping.id == 0) return false;
    const auto was_its_name = [&](const auto& rename) { return schema::same_name(rename.former, name); };
    if (std::ranges::any_of(catalog::excluded_renames(mapping.id), was_its_name)) return true;
    // The source may have dropped the column. It can come back, and the target may still have its values.
    return (mapping.is_explicit() && has_name(catalog::excluded_names(mapping, table), name)) ||
           (mapping.created && !columns_named_after(mapping, name).empty());
  };
  return std::ranges::any_of(catalog::excluded_names({entry}, table, alias_of(mapping)), is_known);
}

std::vector<std::string> unmatched_entries(std::vector<std::string> entries, const std::vector<Mapping>& mappings) {
  for (const Mapping& mapping : mappings) {
    if (entries.empty()) break;
    const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
    if (tracked)
      std::erase_if(entries, [&](const auto& entry) { return entry_matches(entry, mapping, tracked->table); });
  }
  return entries;
}

pg::Error no_such_column(const std::string& entry, const schema::TableName& table) {
  return {ERRCODE_UNDEFINED_COLUMN,
          "\"" + entry + "\" in exclude_columns matches no column of " + schema::display(table),
          "A misspelled name would let the column arrive.",
          "Give each column as an element of its own, by its name in MySQL, as in '{tax_id,orders.note}'. If it was "
          "just added or renamed, call wait_for first."};
}

void require_key_not_excluded(const ColumnNames& names, const schema::Table& table) {
  for (const std::size_t column : schema::key_columns(table)) {
    const std::string& name = table.columns[column].name;
    if (!has_name(names, name)) continue;
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                    "key column " + schema::quote(name) + " of " + schema::display(table.name) + " cannot be excluded",
                    "Updates and deletes from MySQL find their row by the key.",
                    "Take it out of exclude_columns, or give the table another key in MySQL.");
  }
}

// For each output of the query, whether it is an excluded column as it is, as from SELECT *.
std::vector<bool> excluded_outputs(const Mapping& mapping, const schema::Table& table, const ColumnNames& names) {
  const pg::Memory memory{"mysql_cdc exclusion check"};
  const pg::InMemory in_memory(memory.get());
  const transform::ExpressionScope scope(mapping.owner);
  const transform::ParsedQuery query = transform::parse_query(mapping.query, table, mapping.lowercase);
  const auto require_not_read = [&](const transform::QueryExpression& expression) {
    for (const std::size_t column : expression.reads) {
      if (!has_name(names, table.columns[column].name)) continue;
      throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                      "the query reads the excluded column " + schema::quote(table.columns[column].name),
                      "An excluded column is not read from MySQL.",
                      "Take it out of the query, or out of exclude_columns.");
    }
  };
  require_not_read(query.filter);
  std::vector<bool> excluded;
  for (const transform::QueryExpression& output : query.outputs) {
    excluded.push_back(output.copies && has_name(names, table.columns[*output.copies].name));
    if (!excluded.back()) require_not_read(output);
  }
  return excluded;
}

}  // namespace

void resolve_exclusions(Mapping& mapping, const schema::Table& table, const std::string& target_name) {
  const std::vector<std::string>& entries = mapping.settings.exclude_columns;
  for (const std::string& entry : entries) {
    if (mapping.id != 0 || !mapping.is_explicit() || entry_matches(entry, mapping, table)) continue;
    throw no_such_column(entry, table.name);
  }
  ColumnNames names = catalog::excluded_names(entries, table, mapping.shares_target() ? target_name : "");
  // A list that was written before a rename still means the same columns.
  for (const catalog::ExcludedRename& rename : catalog::excluded_renames(mapping.id)) {
    if (!has_name(names, rename.former) || schema::find_column(table, rename.former)) continue;
    std::erase_if(names, [&](const std::string& name) { return schema::same_name(name, rename.former); });
    if (!has_name(names, rename.present)) names.push_back(rename.present);
  }
  catalog::set_excluded_names(mapping, names);
}

void start_exclusions(const Mapping& mapping, const schema::Table& table) {
  const ColumnNames names = catalog::excluded_names(mapping, table);
  if (names.empty()) return;
  catalog::forget_excluded_defaults(mapping.source, mapping.table);
  drop_shadows_with(mapping, names);
  warn_about_cascades(mapping, table);
  if (mapping.created) return;
  for (const std::string& name : names) {
    for (const std::string& column : columns_named_after(mapping, name)) {
      if (!has_row(mapping.target, pg::quote_name(column) + " IS NOT NULL")) continue;
      pg::warning("column " + pg::quote_name(column) + " of " + pg::relation_name(mapping.target) +
                      " is excluded, and keeps the values that it had before",
                  "Drop it if they must go.");
    }
  }
}

void require_matches(const std::vector<std::string>& entries, const std::vector<Mapping>& mappings) {
  const std::vector<std::string> unmatched = unmatched_entries(entries, mappings);
  if (!unmatched.empty()) throw no_such_column(unmatched.front(), mappings.front().table);
}

void check_rule_exclusions(const catalog::Rule& rule) {
  const std::vector<std::string>& entries = rule.options.settings.exclude_columns;
  if (entries.empty()) return;
  const std::vector<Mapping> mappings = catalog::rule_mappings(rule);
  for (const Mapping& mapping : mappings) {
    const auto tracked = mapping.dropped ? std::nullopt : catalog::find_tracked(mapping.source, mapping.table);
    if (tracked) require_key_not_excluded(catalog::excluded_names(mapping, tracked->table), tracked->table);
  }
  for (const std::string& entry : unmatched_entries(entries, mappings)) {
    pg::warning("\"" + entry + "\" in exclude_columns matches no column yet",
                "Check its spelling. A column that gets this name later will be excluded.");
  }
}

TargetColumns without_excluded(const Mapping& mapping, const schema::Table& table, TargetColumns layout) {
  const ColumnNames names = catalog::excluded_names(mapping, table);
  if (names.empty()) return layout;
  require_key_not_excluded(names, table);
  std::vector<bool> excluded;
  if (mapping.query.empty()) {
    for (const auto& column : layout.columns) excluded.push_back(has_name(names, column.source));
  } else {
    excluded = excluded_outputs(mapping, table, names);
  }
  for (std::size_t i = excluded.size(); i-- > 0;) {
    if (!excluded[i]) continue;
    layout.columns.erase(layout.columns.begin() + i);
    for (std::size_t& key : layout.key) key -= key > i ? 1 : 0;
  }
  if (layout.columns.empty()) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                    "exclude_columns leaves no column of " + schema::display(table.name), "",
                    "Exclude fewer columns, or do not map the table.");
  }
  return layout;
}

bool excludes_denied_columns(const Mapping& mapping, const schema::Table& table) {
  const schema::ColumnGrants& grants = table.column_grants.value();
  const std::size_t visible = table.columns.size();
  const std::size_t at_least = std::max({grants.logged_columns, grants.positions.back() + 1, visible + 1});
  const ColumnNames names = catalog::excluded_names(mapping, table);
  const auto is_unseen = [&](const std::string& name) { return !schema::find_column(table, name); };
  return visible + std::ranges::count_if(names, is_unseen) >= at_least;
}

void warn_about_cascades(const Mapping& mapping, const schema::Table& table) {
  const ColumnNames names = catalog::excluded_names(mapping, table);
  for (const schema::ForeignKey& key : table.foreign_keys) {
    const auto column = std::ranges::find_if(key.columns, [&](const auto& name) { return has_name(names, name); });
    if (!key.cascades() || column == key.columns.end()) continue;
    pg::warning("each cascade from " + schema::display(key.parent) + " will resync " + schema::display(table.name) +
                    ", since column " + schema::quote(*column) + " is excluded",
                "Unless the server logs cascades, the rows that they reach are found by that column.");
  }
}

}  // namespace cdc::setup
