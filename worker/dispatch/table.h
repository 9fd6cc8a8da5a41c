// A tracked source table as the worker holds it in memory: its definition, its active mappings, and its place in the
// graph of cascading foreign keys. A table with no mapping is tracked if its changes can cascade to a mapped one.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/catalog/tracked.h"
#include "worker/dispatch/active_mapping.h"
#include "worker/values/converter.h"

namespace cdc::dispatch {

// A foreign key with CASCADE or SET NULL between two tracked tables. Columns are indexes into their definitions.
struct Reference {
  Table* parent = nullptr;
  Table* child = nullptr;
  const schema::ForeignKey* key = nullptr;
  std::vector<std::size_t> parent_columns;
  std::vector<std::size_t> child_columns;
};

struct Table {
  catalog::Tracked tracked;
  std::vector<std::size_t> key;       // the columns that identify a row; empty for a table with no key
  std::vector<std::size_t> excluded;  // the columns that any of its mappings excludes, also one that has failed
  std::vector<ActiveMapping*> mappings;

  std::vector<Reference> children;        // the foreign keys to this table, in the order in which InnoDB follows them
  std::vector<const Reference*> parents;  // the foreign keys of this table
  // The transitive closures. Both include the table itself if it is on a cycle.
  std::vector<Table*> descendants;
  std::vector<Table*> ancestors;
  // The mapping in whose target a cascade finds this table's rows, if it needs one. cascade::plan_lookups sets it.
  ActiveMapping* lookup = nullptr;

  const schema::Table& definition() const { return tracked.table; }
  // Whether the definition was read after the event that ends at `position`, which it may therefore not fit.
  bool is_newer_than(const binlog::Position& position) const { return position <= tracked.read_at; }
  bool descends_from(const Table& other) const;

  values::Converter& converter();                 // created at its first use
  void reset_converter() { converter_.reset(); }  // after a change to `tracked`

 private:
  std::unique_ptr<values::Converter> converter_;
};

// The row's values in those columns, in the form of binlog::pack, by which the source can be asked for the row.
// Nothing if there are no columns, or a value is NULL, absent, or cannot be converted back.
std::optional<std::string> pack_values(Table& table, const values::Row& row, std::span<const std::size_t> columns);

}  // namespace cdc::dispatch
