// The rows of tracked_table.
#include "worker/catalog/tracked.h"

#include "worker/catalog/access.h"
#include "worker/catalog/change_journal.h"
#include "worker/catalog/exclusions.h"

namespace cdc::catalog {
namespace {

std::vector<Tracked> select_tracked(const std::string& rest, const std::vector<pg::Param>& params) {
  std::vector<Tracked> tables;
  for (const pg::Record& row :
       catalog::query("SELECT database_name, table_name, definition, read_file, read_offset, read_server"
                      " FROM mysql_cdc.tracked_table WHERE source_id = $1 " +
                          rest,
                      params)) {
    tables.push_back({schema::restore({row.text(0), row.text(1)}, row.text(2)),
                      {row.text(3), static_cast<std::uint64_t>(row.integer(4))},
                      row.text(5)});
  }
  return tables;
}

std::vector<schema::TableName> select_names(SourceId source, const std::string& condition) {
  std::vector<schema::TableName> names;
  for (const pg::Record& row :
       query("SELECT database_name, table_name FROM mysql_cdc.tracked_table WHERE source_id = $1 AND " + condition +
                 " ORDER BY 1, 2",
             {source})) {
    names.push_back({row.text(0), row.text(1)});
  }
  return names;
}

}  // namespace

std::optional<Tracked> find_tracked(SourceId source, const schema::TableName& name) {
  std::vector<Tracked> tables =
      select_tracked("AND database_name = $2 AND table_name = $3", {source, name.database, name.table});
  return tables.empty() ? std::nullopt : std::optional(std::move(tables.front()));
}

std::vector<Tracked> all_tracked(SourceId source) { return select_tracked("ORDER BY 1, 2", {source}); }

std::vector<schema::TableName> tracked_names(SourceId source) { return select_names(source, "true"); }

std::vector<schema::TableName> unchecked_names(SourceId source) { return select_names(source, "NOT checked"); }

void mark_all_checked(SourceId source) {
  execute("UPDATE mysql_cdc.tracked_table SET checked = true WHERE source_id = $1 AND NOT checked", {source});
}

void store_tracked(SourceId source, const Tracked& tracked) {
  ChangeJournal::note(tracked.table.name);
  std::vector<std::string> parents;
  for (const schema::ForeignKey& key : tracked.table.foreign_keys) parents.push_back(schema::quote(key.parent));
  execute(
      "INSERT INTO mysql_cdc.tracked_table"
      " (source_id, database_name, table_name, definition, read_file, read_offset, read_server, checked, parents)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, true, $8) ON CONFLICT (source_id, database_name, table_name)"
      " DO UPDATE SET definition = $4, read_file = $5, read_offset = $6, read_server = $7, parents = $8",
      {source, tracked.table.name.database, tracked.table.name.table,
       schema::render(without_excluded_defaults(source, tracked.table)), tracked.read_at.file, tracked.read_at.offset,
       tracked.read_server, parents});
}

void forget_tracked(SourceId source, const schema::TableName& name) {
  ChangeJournal::note(name);
  execute("DELETE FROM mysql_cdc.tracked_table WHERE source_id = $1 AND database_name = $2 AND table_name = $3",
          {source, name.database, name.table});
}

}  // namespace cdc::catalog
