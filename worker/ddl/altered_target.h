// One mapping's target while it is being changed. All SQL on it runs as its owner.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/pg/spi.h"
#include "worker/setup/relation.h"

namespace cdc::ddl {

// Thrown where the rows that are there cannot be given the new key. The change is then undone, and made again after
// they have gone to on_delete.
struct NeedsEmptying {};

class AlteredTarget {
 public:
  AlteredTarget(catalog::Mapping mapping, bool emptied);

  catalog::Mapping mapping;
  std::vector<catalog::Mapping> shards;  // the other tables that routes send here
  bool emptied;
  std::string resync;  // why the mapping's rows must be read again; empty if they need not

  std::string name() const;
  bool is_route() const { return mapping.shares_target(); }
  std::optional<setup::TargetColumn> column(const std::string& name) const;
  bool written_by_shards(const std::string& column) const;

  // Conditions on a row.
  std::string own_rows() const;
  std::string live_rows() const;  // own and not marked
  std::string kept_rows() const;  // those to which a resync of this mapping may not give back their values

  bool any_row(const std::string& condition) const;
  void execute(const std::string& sql) const;
  void alter(const std::string& actions) const;
  // The shards write to the column under its new name from then on.
  void rename(const std::string& from, const std::string& to);
  // A name that is free, for a column that keeps the former values of this one.
  std::string spare_name(const std::string& column) const;
  // Renames the column so, where its values stay and nothing writes to it.
  void set_aside(const std::string& column);
  void log(const std::string& message) const;

  // Before a write to the catalog rows of a shard, which another source's worker may hold.
  void claim(const catalog::Mapping& shard) const;
};

}  // namespace cdc::ddl
