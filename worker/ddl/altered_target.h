// One mapping's target while a schema change is applied to it. All SQL on the target runs as its owner.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/pg/spi.h"
#include "worker/setup/relation.h"

namespace cdc::ddl {

// Thrown if the target's live rows cannot be given the new key. The change is then rolled back, all rows are deleted as
// on_delete says, and the change is made again and followed by a resync.
struct NeedsEmptying {};

class AlteredTarget {
 public:
  AlteredTarget(catalog::Mapping mapping, bool emptied);

  catalog::Mapping mapping;
  std::vector<catalog::Mapping> shards;  // the other tables that routes send here
  bool emptied;                          // this is the second attempt, after NeedsEmptying
  std::string resync;                    // why the mapping must resync; empty if it need not

  std::string name() const;
  bool is_shared() const { return mapping.shares_target(); }
  std::optional<setup::TargetColumn> column(const std::string& name) const;
  bool written_by_shards(const std::string& column) const;

  // SQL conditions on a row of the target.
  std::string own_rows() const;   // it came from this mapping's table
  std::string live_rows() const;  // own and not marked
  std::string kept_rows() const;  // a resync of this mapping may not be able to restore its values

  bool any_row(const std::string& condition) const;
  void execute(const std::string& sql) const;
  void alter(const std::string& actions) const;
  // The shards write to the column under its new name from then on.
  void rename(const std::string& from, const std::string& to);
  // A name that is free, for a column that keeps the former values of this one.
  std::string spare_name(const std::string& column) const;
  // Renames the column to such a name. Its values stay there, and this mapping no longer writes to it.
  void set_aside(const std::string& column);
  void log(const std::string& message) const;

  // Call it before changing a shard's rows in the catalog: if the shard is another source's, that source's worker must
  // stop and reload.
  void lock_source_of(const catalog::Mapping& shard) const;
};

}  // namespace cdc::ddl
