// The columns and indexes of a table or view, as PostgreSQL's catalogs have them now. Setup and DDL decide from these
// what to alter, and TargetInfo is made of the same columns. All functions need a transaction.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/types.h"
#include "worker/values/types.h"

namespace cdc::store {

struct TargetColumn {
  std::string name;
  std::int16_t number = 0;  // attnum
  values::PgType type;
  std::int16_t length = 0;  // typlen
  bool by_value = false;
  bool generated = false;
  bool needs_value = false;  // NOT NULL, with no default or identity to fill it
  Oid plain_output = 0;      // see plain_output()
};

// The type's output function if it reads no catalog, and so may be called after an error. Else 0.
Oid plain_output(Oid type);

TargetColumn read_column(Relation relation, std::int16_t number);
// In order, without dropped columns; empty if the relation does not exist. It takes no lock on the relation.
std::vector<TargetColumn> columns_of(Oid relation);
const TargetColumn* find_exact(const std::vector<TargetColumn>& columns, std::string_view name);

struct TargetIndex {
  std::string name;
  std::string constraint;            // the primary key or unique constraint that it implements, if any
  std::vector<std::string> columns;  // a digest (digest_index.h) has its column's name, any other expression none
  bool primary = false;
  bool finds_one_row = false;  // unique, valid, immediate and not partial
  bool finds_rows = false;     // a valid B-tree that is not partial
  bool stands_in = false;      // the extension made it in place of a primary key
};
// It runs SQL, and expects a safe search_path.
std::vector<TargetIndex> indexes_of(Oid relation);

}  // namespace cdc::store
