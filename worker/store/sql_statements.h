// The statements of the SQL store. Keys come as one array for each key column, which a foreign server can use in its
// own index; whole rows come as an array of the target's row type.
#pragma once

#include <string>

#include "worker/store/target_info.h"

namespace cdc::store {

// Queries give the mapped columns, and then whether the row is marked.
struct SqlStatements {
  std::string find;    // keys; also gives the key's position in the arrays, from 1
  std::string scan;    // a route's constants; gives live rows
  std::string insert;  // rows
  std::string update;  // keys, rows
  std::string move;    // keys, rows; deletes and inserts, keeping the columns that are not mapped
  std::string remove;  // keys
};

SqlStatements make_statements(const TargetInfo& target, Relation relation);

}  // namespace cdc::store
