// The way to the extension's own tables, which only its owner may touch. Name them with `mysql_cdc.` in front.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/pg/spi.h"

namespace cdc::catalog {

inline constexpr const char* kExtension = "mysql_cdc";  // also the schema, the wrapper and the library

bool is_installed();
Oid extension_owner();
Oid sources_table();

// As pg::query and pg::execute, with the rights of the extension's owner.
std::vector<pg::Record> query(const std::string& sql, const std::vector<pg::Param>& params = {});
std::uint64_t execute(const std::string& sql, const std::vector<pg::Param>& params = {});

// Deletes the rows with that id from each of the extension's tables that has the column.
void delete_dependents(const char* column, int id);

}  // namespace cdc::catalog
