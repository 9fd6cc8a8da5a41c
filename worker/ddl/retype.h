// Gives a target's column the type that its source column now calls for. No value is lost that a resync cannot bring
// back: those of marked rows, of rows that `ignore` keeps, and of other shards.
#pragma once

#include <string>

#include "worker/ddl/altered_target.h"
#include "worker/values/types.h"

namespace cdc::ddl {

struct Retype {
  std::string column;
  values::PgType before;  // the values::natural_type of the source column, before and after
  values::PgType after;
  bool in_key = false;
};

// True if the column was set aside, and an empty one has taken its name.
bool retype(AlteredTarget& target, const Retype& change);

// For a created target's column to which a shard has just moved its values, of this type. The column may be wider than
// the shards that now write it need.
void narrow(AlteredTarget& target, const std::string& column, values::PgType written);

}  // namespace cdc::ddl
