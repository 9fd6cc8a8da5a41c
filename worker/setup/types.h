// How the PostgreSQL types that MySQL columns map to (values::natural_type) relate to each other, for a target's column
// that must change from one to another.
#pragma once

#include <string>

#include "worker/values/types.h"

namespace cdc::setup {

// Exact numbers, floating-point numbers, dates with and without a time, and bit strings are each a family.
bool same_family(values::PgType a, values::PgType b);

// The narrowest type that holds the values of both: one of their family, or else text.
values::PgType common_type(values::PgType a, values::PgType b);

// The type of a column that takes the values of two shards, one of each type. Beyond common_type, it holds any two
// numbers as a number, and any two points in time as one.
values::PgType holding_type(values::PgType a, values::PgType b);

// Whether values of type `written`, stored in a column of type `from` that is then converted to `to`, end up as they
// would if they were written to it anew.
bool converts_exactly(values::PgType written, values::PgType from, values::PgType to);

// The expression that converts a value as MySQL would, as far as PostgreSQL can.
std::string conversion(const std::string& value, values::PgType from, values::PgType to);

}  // namespace cdc::setup
