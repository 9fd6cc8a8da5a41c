// The columns of a route's target. Its source tables (shards) may get the same ALTER at different times, and so have
// different definitions. Two invariants hold:
//
// - A column's type holds the values of every shard that writes it.
// - A shard writes its column to the target's column of the same name, if any shard writes that one. It writes under
//   another name only while it has yet to get a rename that another shard has had, and the old name is unused.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/setup/columns.h"
#include "worker/values/types.h"

namespace cdc::setup {

// The type of the values that the shard writes to the target's column. Unset if it writes none.
std::optional<values::PgType> written_type(const catalog::Mapping& shard, const std::string& column);

// The other shards that write the target's column, or did until they were dropped. None unless the mapping is a shard.
struct ColumnWriter {
  catalog::Mapping shard;
  TargetColumns::Column column;
};
std::vector<ColumnWriter> other_writers(const catalog::Mapping& mapping, const std::string& column);

// A column has a chosen type only while all its shards choose it. Before a shard writes a column of type `present` for
// which it chooses otherwise, this makes the column plain. Returns the type that it has then.
values::PgType drop_choice_of_others(const catalog::Mapping& shard, const std::string& column, values::PgType present,
                                     const TargetColumns::Column& written);

// Widens a column of type `present` to which the shard is to write `written`, unless it holds those values or has a
// type of the user's own choice. True if it did.
bool widen_for_shard(const catalog::Mapping& shard, const std::string& column, values::PgType present,
                     const TargetColumns::Column& written);

// After `mapping` has had a column retyped: resyncs the other shards whose converted values may differ from those that
// they would write now.
void resync_after_retype(const catalog::Mapping& mapping, const std::string& column, values::PgType from,
                         values::PgType to);

// One of a shard's columns, and where its values are.
struct Placement {
  std::string source;
  std::string name;     // the target's column of the same name, which need not exist
  std::string column;   // empty if it has none yet
  bool leaves = false;  // the shard has renamed it, but the target's column cannot be renamed, so the values must move
  std::string left{};   // set to the former `column` if the values were moved
};
// Moves the shard's values, marked rows too, to the columns of their own names where the second invariant demands it.
// The caller stores the new pairs, and then calls ensure_indexes. `shard` has the pairs from before.
void place_columns(const catalog::Mapping& shard, const TargetColumns& layout, std::vector<Placement>& columns);
// The same for a shard's present pairs, which it updates, and the columns of `layout` that have none.
void place_columns(catalog::Mapping& shard, const TargetColumns& layout);

// After `mapping` has been stored with new columns: does that for all shards of its target, and stores them.
void place_all_shards(const catalog::Mapping& mapping);

}  // namespace cdc::setup
