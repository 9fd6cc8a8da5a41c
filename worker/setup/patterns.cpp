// Which source tables a rule covers.
#include "worker/setup/patterns.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/source/tables.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  // Options such as (?i) are valid only at the very start.
  return pg::query(R"(SELECT $2::text ~ regexp_replace($1::text, '^(\(\?[a-z]+\))?(.*)$', '\1^(?:\2)$'))",
                   {pattern, name})[0]
      .boolean(0);
}

}  // namespace

void require_pattern(const std::string& pattern, const std::string& argument) {
  try {
    pg::query("SELECT '' ~ $1::text", {pattern});
    matches(pattern, "");
  } catch (pg::Error& error) {
    if (error.sqlstate != ERRCODE_INVALID_REGULAR_EXPRESSION) throw;
    throw pg::Error(
        error.sqlstate, argument + ": " + error.message, "",
        R"(A pattern is a regular expression that matches the whole name, such as 'orders_\d+' or 'a|b.*'.)");
  }
}

bool is_helper_table(const std::string& table) {
  static constexpr std::array<std::string_view, 6> kEndings{"_gho", "_ghc", "_ghk", "_del", "_new", "_old"};
  return table.starts_with('_') && std::ranges::any_of(kEndings, [&](std::string_view ending) {
           return table.size() > ending.size() + 1 && table.ends_with(ending);
         });
}

bool covers(const catalog::Rule& rule, const schema::TableName& name) {
  if (is_helper_table(name.table)) return false;
  if (rule.is_route()) {
    return !source::is_system_database(name.database) && matches(rule.subject, name.database + "." + name.table);
  }
  return name.database == rule.subject && std::ranges::count(rule.removed_tables, name.table) == 0 &&
         (rule.include.empty() || matches(rule.include, name.table)) &&
         (rule.exclude.empty() || !matches(rule.exclude, name.table));
}

bool rules_cover(catalog::SourceId source, const schema::TableName& name) {
  return std::ranges::any_of(catalog::source_rules(source), [&](const auto& rule) { return covers(rule, name); });
}

bool rules_listed_since(catalog::SourceId source, const schema::TableName& name, const binlog::Position& position,
                        const std::string& server) {
  return std::ranges::all_of(catalog::source_rules(source), [&](const auto& rule) {
    return (rule.listed_server == server && position <= rule.listed_at) || !covers(rule, name);
  });
}

}  // namespace cdc::setup
