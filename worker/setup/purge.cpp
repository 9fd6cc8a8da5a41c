// Deletes a target's old soft-deleted rows.
#include "worker/setup/purge.h"

#include <string>

#include "worker/catalog/mappings.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/marks.h"
#include "worker/setup/relation.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {

std::uint64_t purge_deleted(Oid target, const std::vector<catalog::Mapping>& mappings, Datum before) {
  std::string sql;
  {
    const pg::AsRole caller(pg::current_role());
    const std::string name = quoted(name_of(target));
    if (mappings.empty()) {
      throw pg::Error(ERRCODE_UNDEFINED_OBJECT, name + " is not the target of a mapping", "",
                      "The view mysql_cdc.tables lists the targets.");
    }
    const catalog::Mapping& mapping = mappings.front();
    if (mapping.deleted_column.empty()) {
      throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name + " has no marks of soft delete", "",
                      "Rows are marked once set_delete_mode has switched the table to soft.");
    }
    // A mark without a time zone is in UTC.
    const auto columns = columns_of(mapping.target);
    const auto* time = find_exact(columns, mapping.deleted_at_column);
    const bool zoneless = time != nullptr && time->type.oid == TIMESTAMPOID;
    sql = "DELETE FROM " + name + " WHERE " + is_marked_sql(mapping) + " AND " +
          pg::quote_name(mapping.deleted_at_column) + " OPERATOR(pg_catalog.<) " +
          (zoneless ? "($1 AT TIME ZONE 'UTC')" : "$1");
  }
  // Triggers run as they would for the caller's own DELETE.
  return pg::execute(sql, {pg::Param(TIMESTAMPTZOID, before)});
}

}  // namespace cdc::setup
