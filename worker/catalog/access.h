// The way to the extension's own tables, which only its owner may touch. Name them with `mysql_cdc.` in front.
// Foreign keys do not act in a worker, whose session is a replica's: delete dependent rows by name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/pg/spi.h"

namespace cdc::catalog {

inline constexpr const char* kExtension = "mysql_cdc";  // also the schema, the wrapper and the library

bool is_installed();
bool is_known_version();
void require_known_version();
Oid extension_owner();
Oid sources_table();

// As pg::query and pg::execute, with the rights of the extension's owner.
std::vector<pg::Record> query(const std::string& sql, const std::vector<pg::Param>& params = {});
std::uint64_t execute(const std::string& sql, const std::vector<pg::Param>& params = {});

}  // namespace cdc::catalog
