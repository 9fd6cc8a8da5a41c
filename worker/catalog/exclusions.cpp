// Table names are compared without regard to case too: to exclude too much can be mended, and too little cannot.
#include "worker/catalog/exclusions.h"

#include <algorithm>
#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/tracked.h"
#include "worker/schema/text.h"

namespace cdc::catalog {
namespace {

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Takes one name, in backticks, double quotes or neither, from the front of the text. Empty if there is none.
std::string take_entry_part(std::string_view& text) {
  text = without_blanks(text);
  if (!text.starts_with('`') && !text.starts_with('"')) {
    const std::string_view name = text.substr(0, text.find('.'));
    text.remove_prefix(name.size());
    return std::string(without_blanks(name));
  }
  const char quote = text.front();
  std::string name;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == quote && (++i == text.size() || text[i] != quote)) {
      text = without_blanks(text.substr(i));
      return name;
    }
    name += text[i];
  }
  return {};
}

std::string entry_part(const std::string& name) {
  const bool is_plain = name.find_first_of(".`\"") == std::string::npos && without_blanks(name) == name;
  return is_plain ? name : schema::quote(name);
}

}  // namespace

bool ExclusionEntry::applies_to(const schema::TableName& name) const {
  return (table.database.empty() || schema::same_name(table.database, name.database)) &&
         (table.table.empty() || schema::same_name(table.table, name.table));
}

std::optional<ExclusionEntry> parse_exclusion(std::string_view text) {
  std::vector<std::string> parts{take_entry_part(text)};
  while (text.starts_with('.')) {
    text.remove_prefix(1);
    parts.push_back(take_entry_part(text));
  }
  if (!text.empty() || parts.size() > 3 || std::ranges::count(parts, "") != 0) return std::nullopt;
  parts.insert(parts.begin(), 3 - parts.size(), "");
  return ExclusionEntry{{parts[0], parts[1]}, parts[2]};
}

std::string to_string(const ExclusionEntry& entry) {
  std::string text;
  for (const std::string* part : {&entry.table.database, &entry.table.table}) {
    if (!part->empty()) text += entry_part(*part) + '.';
  }
  return text + entry_part(entry.column);
}

bool has_name(const ColumnNames& names, std::string_view name) {
  return std::ranges::any_of(names, [&](const std::string& each) { return schema::same_name(each, name); });
}

ColumnNames excluded_names(const std::vector<std::string>& entries, const schema::Table& table,
                           const std::string& alias) {
  ColumnNames names;
  const auto add = [&](std::string_view name) {
    const auto column = schema::find_column(table, name);
    if (!has_name(names, name)) names.emplace_back(column ? table.columns[*column].name : name);
  };
  for (const std::string& text : entries) {
    // A column's name may itself have a dot.
    if (schema::find_column(table, without_blanks(text))) add(without_blanks(text));
    const std::optional<ExclusionEntry> entry = parse_exclusion(text);
    if (!entry) continue;
    if (entry->applies_to(table.name) || (!alias.empty() && schema::same_name(entry->table.table, alias))) {
      add(entry->column);
    }
  }
  return names;
}

ColumnNames excluded_names(const Mapping& mapping, const schema::Table& table) {
  return excluded_names(mapping.settings.exclude_columns, table);
}

void set_excluded_names(Mapping& mapping, const ColumnNames& names) {
  mapping.settings.exclude_columns.clear();
  for (const std::string& name : names) mapping.settings.exclude_columns.push_back(entry_part(name));
}

ColumnNames table_exclusions(SourceId source, const schema::Table& table) {
  std::vector<std::string> entries;
  for (const pg::Record& row : query("SELECT unnest(exclude_columns) FROM mysql_cdc.mapping"
                                     " WHERE source_id = $1 AND database_name = $2 AND table_name = $3",
                                     {source, table.name.database, table.name.table})) {
    entries.push_back(row.text(0));
  }
  return excluded_names(entries, table);
}

ColumnNames source_exclusions(SourceId source) {
  std::set<std::string> names;
  for (const pg::Record& row : query(R"(
      SELECT unnest(exclude_columns), true FROM mysql_cdc.mapping WHERE source_id = $1 AND exclude_columns IS NOT NULL
      UNION SELECT unnest(exclude_columns), true FROM mysql_cdc.rule WHERE source_id = $1
      UNION SELECT former_name, false FROM mysql_cdc.excluded_rename JOIN mysql_cdc.mapping m ON m.id = mapping_id
            WHERE source_id = $1)",
                                     {source})) {
    const auto entry = row.boolean(1) ? parse_exclusion(row.text(0)) : std::nullopt;
    names.insert(entry ? entry->column : row.text(0));
  }
  return {names.begin(), names.end()};
}

schema::Table without_excluded_defaults(SourceId source, schema::Table table) {
  using Kind = schema::Default::Kind;
  const ColumnNames names = table_exclusions(source, table);
  for (schema::Column& column : table.columns) {
    const Kind kind = column.default_value.kind;
    if ((kind == Kind::kConstant || kind == Kind::kExpression) && has_name(names, column.name)) {
      column.default_value = {Kind::kExpression, "unknown()"};
    }
  }
  return table;
}

void forget_excluded_defaults(SourceId source, const schema::TableName& name) {
  if (const auto tracked = find_tracked(source, name)) store_tracked(source, *tracked);
}

std::vector<ExcludedRename> excluded_renames(MappingId id) {
  std::vector<ExcludedRename> renames;
  for (const pg::Record& row :
       query("SELECT former_name, present_name FROM mysql_cdc.excluded_rename WHERE mapping_id = $1", {id})) {
    renames.push_back({row.text(0), row.text(1)});
  }
  return renames;
}

void store_excluded_renames(MappingId id, const std::vector<ExcludedRename>& renames) {
  execute("DELETE FROM mysql_cdc.excluded_rename WHERE mapping_id = $1", {id});
  for (const ExcludedRename& rename : renames) {
    execute(
        "INSERT INTO mysql_cdc.excluded_rename VALUES ($1, $2, $3)"
        " ON CONFLICT (mapping_id, former_name) DO UPDATE SET present_name = $3",
        {id, rename.former, rename.present});
  }
}

}  // namespace cdc::catalog
