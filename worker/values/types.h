// The "natural" type and name of a source column: those it gets in a target that the extension creates.
#pragma once

#include <cstdint>
#include <string>

#include "worker/pg/types.h"
#include "worker/schema/table.h"

namespace cdc::values {

struct PgType {
  Oid oid = 0;
  std::int32_t modifier = -1;
  bool operator==(const PgType&) const = default;
};
PgType natural_type(const schema::Column& column);
std::string type_sql(PgType type);

// The name of a source's table or column in a created target: A to Z folded if `lowercase`, and cut to 63 bytes.
// The name of one of PostgreSQL's system columns, such as xmin, gets "_" appended.
std::string natural_name(const std::string& name, bool lowercase);

}  // namespace cdc::values
