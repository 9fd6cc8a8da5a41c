// What worker/ddl needs from the catalog besides mappings and definitions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/catalog/mappings.h"

namespace cdc::catalog {

// Whether keys of the mapping's rows are stored: the cursor and seen keys of a scan under way, or keys that await a
// refetch. They are void once the key's columns or their types change, so the caller then restarts the scan.
bool has_stored_keys(MappingId id);

// A CREATE TABLE that names no character set gets its database's, which the binlog does not record. The worker asks the
// source, and so learns the character set at `end`, the present end of the binlog. That is wrong if an ALTER DATABASE
// lies between the CREATE and `end`, so the read is recorded. `used_at` is the read_at of the definition that relies on
// it.
void note_charset_read(SourceId source, const std::string& database, const std::string& server,
                       const binlog::Position& used_at, const binlog::Position& end);
// For an ALTER DATABASE at `position`: deletes that record. If the read came after the statement, returns the position
// from which definitions may have the wrong character set.
std::optional<binlog::Position> take_charset_read_after(SourceId source, const std::string& database,
                                                        const std::string& server, const binlog::Position& position);

}  // namespace cdc::catalog
