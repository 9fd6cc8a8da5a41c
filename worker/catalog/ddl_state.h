// What following a schema change asks of the catalog, besides mappings and definitions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/catalog/mappings.h"
#include "worker/catalog/tracked.h"

namespace cdc::catalog {

// Whether the catalog holds keys of the mapping's rows: for a pass under way, or to be read again.
bool holds_keys(MappingId id);

// The tracked tables that have a foreign key to this one.
std::vector<Tracked> tracked_children(SourceId source, const schema::TableName& parent);

// A CREATE TABLE that names no character set is given the one that its database has at the binlog's end. That is
// wrong if an ALTER DATABASE lies in between, so the end is noted, and each ALTER DATABASE takes the note. `used_at`
// is the read_at of the definition that gets the character set.
void note_charset_read(SourceId source, const std::string& database, const std::string& server,
                       const binlog::Position& used_at, const binlog::Position& end);
// The position from which definitions may have the wrong character set. Nothing if none can.
std::optional<binlog::Position> take_charset_read_after(SourceId source, const std::string& database,
                                                        const std::string& server, const binlog::Position& position);

}  // namespace cdc::catalog
