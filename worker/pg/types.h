// PostgreSQL's basic types, for headers that must not include PostgreSQL's own.
#pragma once

#include <cstdint>

using Oid = unsigned int;
using Datum = std::uintptr_t;
using TimestampTz = std::int64_t;
using MemoryContext = struct MemoryContextData*;
using Relation = struct RelationData*;
