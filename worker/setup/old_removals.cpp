// Moves the names that version 0.1.0 appended to a rule's `exclude` into its list of removed tables.
#include "worker/setup/old_removals.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/pg/error.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/relation.h"

namespace cdc::setup {
namespace {

// For `tmp_.*|a|b\$c`: a and b$c.
std::vector<std::string> trailing_literals(std::string_view pattern) {
  constexpr std::string_view kSpecial = R"([]\^$.|?*+(){})";  // what 0.1.0 escaped
  const auto is_special = [&](char c) { return kSpecial.find(c) != std::string_view::npos; };
  std::vector<std::string> literals;
  std::string name;
  bool is_literal = true;
  for (std::size_t i = 0; i <= pattern.size(); ++i) {
    if (i == pattern.size() || pattern[i] == '|') {
      if (!is_literal) literals.clear();
      if (is_literal && !name.empty()) literals.push_back(name);
      name.clear();
      is_literal = true;
      continue;
    }
    const bool is_escaped = pattern[i] == '\\' && i + 1 < pattern.size();
    if (is_escaped) ++i;
    is_literal = is_literal && is_escaped == is_special(pattern[i]);
    name += pattern[i];
  }
  return literals;
}

}  // namespace

void convert_old_removals(catalog::Rule& rule) {
  if (!std::exchange(rule.exclude_has_removals, false)) return;
  for (const std::string& table : trailing_literals(rule.exclude)) {
    const schema::TableName name{rule.subject, table};
    const Oid target = find_relation(request_for(rule, name).target);
    if (target == 0 || !catalog::target_mappings(target).empty()) continue;
    if (std::ranges::count(rule.removed_tables, table) != 0) continue;
    catalog::note_removed(rule.id, table);
    rule.removed_tables.push_back(table);
    pg::notice("add_database still leaves " + schema::display(name) + " out, since it was unmapped earlier",
               "To follow it again, call add_table with adopt => true.");
  }
}

}  // namespace cdc::setup
