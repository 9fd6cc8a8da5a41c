// The rows of former_name.
#include "worker/catalog/former_names.h"

#include "worker/catalog/access.h"

namespace cdc::catalog {

void note_former_name(MappingId id, const schema::TableName& name, TimestampTz at) {
  forget_former_name(id, name);
  execute("INSERT INTO mysql_cdc.former_name VALUES ($1, $2, $3, $4)", {id, name.database, name.table, at});
}

void forget_former_name(MappingId id, const schema::TableName& name) {
  execute("DELETE FROM mysql_cdc.former_name WHERE mapping_id = $1 AND database_name = $2 AND table_name = $3",
          {id, name.database, name.table});
}

void forget_former_names(MappingId id) { execute("DELETE FROM mysql_cdc.former_name WHERE mapping_id = $1", {id}); }

std::vector<FormerOwner> former_owners(SourceId source, const schema::TableName& name) {
  std::vector<FormerOwner> owners;
  for (const pg::Record& row : query("SELECT id, target::oid, renamed_at"
                                     " FROM mysql_cdc.former_name f JOIN mysql_cdc.mapping ON id = mapping_id"
                                     " WHERE source_id = $1 AND f.database_name = $2 AND f.table_name = $3 ORDER BY id",
                                     {source, name.database, name.table})) {
    for (Mapping& mapping : target_mappings(row.oid(1))) {
      if (mapping.id == row.integer(0)) owners.push_back({std::move(mapping), row.integer(2)});
    }
  }
  return owners;
}

std::vector<schema::TableName> former_names(SourceId source) {
  std::vector<schema::TableName> names;
  for (const pg::Record& row :
       query("SELECT DISTINCT f.database_name, f.table_name"
             " FROM mysql_cdc.former_name f JOIN mysql_cdc.mapping ON id = mapping_id WHERE source_id = $1",
             {source})) {
    names.push_back({row.text(0), row.text(1)});
  }
  return names;
}

std::vector<std::string> former_table_names(MappingId id) {
  return query("SELECT ARRAY(SELECT table_name FROM mysql_cdc.former_name WHERE mapping_id = $1)", {id}).at(0).texts(0);
}

}  // namespace cdc::catalog
