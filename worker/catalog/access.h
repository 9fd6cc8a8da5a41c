// Runs SQL on the extension's own tables, which only the extension's owner may read or write. Statements must qualify
// them with `mysql_cdc.`. All of catalog/ goes through here: it needs an open transaction, and checks no privilege
// unless a function says so.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/pg/spi.h"

namespace cdc::catalog {

inline constexpr const char* kExtension = "mysql_cdc";  // also the schema, the wrapper and the library

bool is_installed();
Oid extension_owner();
Oid sources_table();  // mysql_cdc.source_config
// Has DROP EXTENSION drop the table, without making it a member, which pg_dump would leave out.
void depend_on_extension(Oid table);

// As pg::query and pg::execute, with the rights of the extension's owner.
std::vector<pg::Record> query(const std::string& sql, const std::vector<pg::Param>& params = {});
std::uint64_t execute(const std::string& sql, const std::vector<pg::Param>& params = {});

// In place of ON DELETE CASCADE: deletes the rows with this id from every table of the extension that has the column.
void delete_dependents(const char* column, int id);

}  // namespace cdc::catalog
