// How the types of the type table relate, for a target's column that must change from one to another.
#pragma once

#include <string>

#include "worker/apply/types.h"

namespace cdc::setup {

// Exact numbers, floating-point numbers, dates with and without a time, and bit strings are each a family.
bool same_family(apply::PgType a, apply::PgType b);

// The narrowest type that holds the values of both: one of their family, or else text.
apply::PgType common_type(apply::PgType a, apply::PgType b);

// The type of a column that takes the values of two shards, one of each type. Beyond common_type, it holds any two
// numbers as a number, and any two points in time as one.
apply::PgType holding_type(apply::PgType a, apply::PgType b);

// Whether values of type `written`, stored in a column of type `from` that is then converted to `to`, end up as they
// would if they were written to it anew.
bool converts_exactly(apply::PgType written, apply::PgType from, apply::PgType to);

// The expression that converts a value as MySQL would, as far as PostgreSQL can.
std::string conversion(const std::string& value, apply::PgType from, apply::PgType to);

}  // namespace cdc::setup
