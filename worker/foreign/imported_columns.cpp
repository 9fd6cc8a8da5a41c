// The target's present columns are taken, not its settings: they also cover a user's own target, a widened column and
// the enum type that was made for the target.
#include "worker/foreign/imported_columns.h"

#include <algorithm>
#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/exclusions.h"
#include "worker/catalog/rules.h"
#include "worker/schema/text.h"
#include "worker/setup/column_names.h"
#include "worker/store/relation_info.h"

namespace cdc::foreign {
namespace {

using catalog::Mapping;

std::vector<catalog::SourceId> sources_of(const std::string& server) {
  std::vector<catalog::SourceId> sources;
  for (const pg::Record& row : catalog::query("SELECT id FROM mysql_cdc.source_config WHERE server = $1", {server})) {
    sources.push_back(static_cast<catalog::SourceId>(row.integer(0)));
  }
  return sources;
}

// The oldest mapping that copies the table's columns as they are, and a route's only if there is no other.
std::optional<Mapping> find_mirror(const std::string& server, const schema::TableName& name) {
  std::optional<Mapping> mirror;
  for (const catalog::SourceId source : sources_of(server)) {
    for (Mapping& each : catalog::table_mappings(source, name)) {
      if (each.is_internal() || each.target == 0 || each.dropped || !each.query.empty()) continue;
      if (!mirror || (mirror->shares_target() && !each.shares_target())) mirror = std::move(each);
    }
  }
  return mirror;
}

// Also by a rule that has not mapped the table. What a view's column comes from is not known, so there any name counts
// that the source excludes from some table.
catalog::ColumnNames excluded_columns(const std::string& server, const schema::Table& table, bool is_view) {
  catalog::ColumnNames all;
  const auto add = [&](const catalog::ColumnNames& names) { all.insert(all.end(), names.begin(), names.end()); };
  for (const catalog::SourceId source : sources_of(server)) {
    add(is_view ? catalog::source_exclusions(source) : catalog::table_exclusions(source, table));
    for (const catalog::Rule& rule : catalog::source_rules(source)) {
      if (rule.is_route() || rule.subject != table.name.database) continue;
      add(catalog::excluded_names(rule.options.settings.exclude_columns, table));
    }
  }
  return all;
}

// A column that the mirror lacks, as one that was added since a pause, keeps its plain type.
void follow_mirror(const Mapping& mirror, const ImportOptions& options, ImportedColumns& imported) {
  const std::vector<store::TargetColumn> stored = store::columns_of(mirror.target);
  std::vector<std::string> names;
  for (ImportedColumns::Column& column : imported.columns) {
    const auto pair = std::ranges::find_if(
        mirror.columns, [&](const catalog::ColumnPair& each) { return schema::same_name(each.source, column.remote); });
    const store::TargetColumn* target =
        pair != mirror.columns.end() ? store::find_exact(stored, pair->target) : nullptr;
    if (target != nullptr) column.type = target->type;
    names.push_back(target != nullptr ? target->name : column.name);
  }
  const bool are_distinct = std::set(names.begin(), names.end()).size() == names.size();
  if (are_distinct && !options.lowercase.has_value()) {
    for (std::size_t i = 0; i < names.size(); ++i) imported.columns[i].name = names[i];
  }
  imported.time_zone = mirror.settings.time_zone;
}

}  // namespace

ImportedColumns imported_columns(const std::string& server, const RemoteTable& remote, const ImportOptions& options) {
  schema::Table table;
  table.name = remote.name;
  for (const RemoteColumn& column : remote.columns) {
    if (column.may_select) table.columns.push_back(parse_column(remote, column));
  }
  Mapping unmapped;
  unmapped.lowercase = options.lowercase.value_or(true);
  const std::vector<std::string> names = setup::column_names(unmapped, table);
  const catalog::ColumnNames excluded = excluded_columns(server, table, remote.is_view);
  ImportedColumns imported;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (catalog::has_name(excluded, table.columns[i].name)) continue;
    imported.columns.push_back({table.columns[i].name, names[i], values::natural_type(table.columns[i])});
  }
  if (const std::optional<Mapping> mirror = find_mirror(server, table.name)) follow_mirror(*mirror, options, imported);
  return imported;
}

}  // namespace cdc::foreign
