// Decodes row events with the definition of their moment, and sends each change to the targets and down the cascades.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "worker/binlog/layout.h"
#include "worker/cascade/cascades.h"
#include "worker/sync/syncer.h"

namespace cdc {

class RowEvents {
 public:
  RowEvents(sync::Flows& flows, sync::Syncer& syncer, cascade::Cascades& cascades);

  // `position` is the end of the transaction. Throws apply::StaleDefinition if the map contradicts the definition.
  void take(const binlog::TableMap& map, const binlog::Format& format, const binlog::Position& position);
  void take(const binlog::Rows& rows, const apply::Origin& origin, const binlog::Position& position);

 private:
  struct Shape {
    std::string map_columns;  // of the table map that `layout` was made from
    binlog::TableLayout layout;
    bool is_mariadb = false;
    std::vector<std::size_t> referenced;  // its key, and the columns that its children refer to
  };
  struct Mapped {
    std::uint64_t table_id;
    sync::Table* table;  // null if it is not tracked
    const Shape* shape;  // null if its events are passed over
  };

  const Shape& shape_of(sync::Table& table, const binlog::TableMap& map, const binlog::Format& format);
  void apply_rows(const binlog::Rows& rows, const Mapped& mapped, const apply::Origin& origin,
                  const binlog::Position& position);
  bool may_be_replace(const sync::Table& table, const binlog::Position& position) const;
  void fill_in(const schema::Table& table, binlog::Rows::Kind kind);

  sync::Flows& flows_;
  sync::Syncer& syncer_;
  cascade::Cascades& cascades_;
  std::unordered_map<const sync::Table*, Shape> shapes_;
  std::vector<Mapped> mapped_;  // by the present statement
  std::vector<binlog::Value> before_, after_;
  std::vector<std::byte> arena_buffer_;
  binlog::Arena arena_;
};

}  // namespace cdc
