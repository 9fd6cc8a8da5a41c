// What the writers need to know of a target table. It is read once and is valid until a relcache invalidation of the
// table or one of its partitions. An "entry" is an index into `columns`, and into the arrays of a target's Row.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/store/relation_info.h"
#include "worker/values/row.h"

namespace cdc::store {

// One column of the order in which a batch is sorted. Two keys that it calls equal name the same row.
struct KeyOrder {
  std::size_t entry = 0;
  Oid less_than = 0;
  Oid collation = 0;
};

struct TargetInfo {
  Oid relation = 0;
  Oid owner = 0;
  std::string name;  // with its schema, quoted
  std::vector<TargetColumn> columns;
  std::vector<std::size_t> key;  // entries; empty with no key
  std::size_t constants = 0;     // the first entries, which tell a route's shards apart
  std::vector<KeyOrder> order;   // without the constants
  TargetColumn deleted;          // number 0: no marks
  TargetColumn deleted_at;

  bool by_sql = false;                          // needs the SQL store (sql_store.h)
  bool has_triggers = false;                    // row triggers that fire under session_replication_role = replica
  bool has_transition_tables = false;           // a trigger has them, so each change is a statement
  bool has_further_unique = false;              // a unique or exclusion index that does not include the key
  bool has_other_columns = false;               // which the mapping does not write
  std::vector<Oid> members;                     // the table and its partitions
  std::vector<std::int16_t> partition_columns;  // of all levels
  std::vector<std::string> key_indexes;         // of all members

  bool has_marks() const { return deleted.number != 0; }
};

// Which columns a mapping writes, as transform::Projection gives them, and its soft-delete columns.
struct TargetUse {
  std::span<const std::int16_t> attributes;
  std::span<const std::size_t> key;
  std::size_t constants = 0;
  std::string deleted_column;
  std::string deleted_at_column;
};

// Raises, with the fix, where the table cannot be written that way.
TargetInfo inspect_target(Relation relation, const TargetUse& use);

// Locks the table against schema changes until the transaction ends. Raises if it has been dropped.
Relation open_target(Oid relation);
// The same, and raises if a column type has changed since `target` was read.
Relation open_target(const TargetInfo& target);
void close_target(Relation relation);

bool fires_row_triggers(Relation relation);

}  // namespace cdc::store
