// PostgreSQL's basic types, for headers that must not include PostgreSQL's own.
#pragma once

#include <cstdint>

using Oid = unsigned int;
using Datum = std::uintptr_t;
using TimestampTz = std::int64_t;
using MemoryContext = struct MemoryContextData*;
using Relation = struct RelationData*;

namespace cdc::pg {

// PostgreSQL counts from 2000.
inline constexpr std::int64_t kMicrosecondsTo2000 = 946'684'800'000'000;  // from 1970
inline TimestampTz from_unix(std::int64_t microseconds) { return microseconds - kMicrosecondsTo2000; }

}  // namespace cdc::pg
