// What differs between PostgreSQL 15 and 18 for a foreign-data wrapper. These functions raise as PostgreSQL's do.
#pragma once

#include "worker/pg/compat.h"

extern "C" {
#include <commands/explain.h>
#include <foreign/fdwapi.h>
#include <optimizer/pathnode.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#endif
}

namespace cdc::pg::compat {

// An unsorted scan of a base relation.
inline Path* foreign_path(PlannerInfo* root, RelOptInfo* rel, double rows, Cost startup, Cost total, Relids outer) {
#if PG_VERSION_NUM >= 180000
  return &create_foreignscan_path(root, rel, nullptr, rows, 0, startup, total, NIL, outer, nullptr, NIL, NIL)->path;
#elif PG_VERSION_NUM >= 170000
  return &create_foreignscan_path(root, rel, nullptr, rows, startup, total, NIL, outer, nullptr, NIL, NIL)->path;
#else
  return &create_foreignscan_path(root, rel, nullptr, rows, startup, total, NIL, outer, nullptr, NIL)->path;
#endif
}

}  // namespace cdc::pg::compat
