// The table former_name: the names that mapped source tables had before a RENAME. ddl/reused_name.h says what for.
#pragma once

#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

// `at` is the time of the statement, on the source's clock.
void note_former_name(MappingId id, const schema::TableName& name, TimestampTz at);
void forget_former_name(MappingId id, const schema::TableName& name);
void forget_former_names(MappingId id);

struct FormerOwner {
  Mapping mapping;
  TimestampTz renamed_at = 0;
};
// The mappings whose table once had the name.
std::vector<FormerOwner> former_owners(SourceId source, const schema::TableName& name);
std::vector<schema::TableName> former_names(SourceId source);
std::vector<std::string> former_table_names(MappingId id);  // without their databases

}  // namespace cdc::catalog
