// The setting exclude_columns: which columns its entries name. An entry is `column`, `table.column` or
// `db.table.column`, in any letter case. A rule keeps its entries as they were typed. A mapping keeps those that apply
// to its table, as bare columns, and renames them as the source does (ddl/exclusions.h).
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

using ColumnNames = std::vector<std::string>;

struct ExclusionEntry {
  schema::TableName table;  // a part that is empty matches any name
  std::string column;

  bool applies_to(const schema::TableName& name) const;
};
std::optional<ExclusionEntry> parse_exclusion(std::string_view text);
std::string to_string(const ExclusionEntry& entry);

bool has_name(const ColumnNames& names, std::string_view name);  // without regard to case

// The names that the entries exclude from the table, whether or not it has such columns now. `alias` is one more name
// by which an entry may call the table: that of a route's target.
ColumnNames excluded_names(const std::vector<std::string>& entries, const schema::Table& table,
                           const std::string& alias = "");
ColumnNames excluded_names(const Mapping& mapping, const schema::Table& table);
void set_excluded_names(Mapping& mapping, const ColumnNames& names);  // the caller stores the mapping

// Those that any mapping of the table excludes, also one that has failed.
ColumnNames table_exclusions(SourceId source, const schema::Table& table);
// Every column name that the source excludes from some table, or did before a rename.
ColumnNames source_exclusions(SourceId source);

// A default is the value of many rows, so the stored definition calls that of an excluded column an unknown expression.
schema::Table without_excluded_defaults(SourceId source, schema::Table table);
void forget_excluded_defaults(SourceId source, const schema::TableName& name);  // once more is excluded

// The table excluded_rename.
struct ExcludedRename {
  std::string former;
  std::string present;
};
std::vector<ExcludedRename> excluded_renames(MappingId id);
void store_excluded_renames(MappingId id, const std::vector<ExcludedRename>& renames);

}  // namespace cdc::catalog
