// Decodes row events with the definition of their moment, and sends each change to the targets and down the cascades.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "worker/binlog/layout.h"
#include "worker/cascade/cascades.h"
#include "worker/dispatch/dispatcher.h"

namespace cdc::replay {

class RowEvents {
 public:
  RowEvents(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs, dispatch::Dispatcher& dispatcher,
            cascade::Cascades& cascades);

  // `position` is the end of the transaction. Throws values::StaleDefinition if the map contradicts the definition.
  void take(const binlog::TableMap& map, const binlog::Format& format, const binlog::Position& position);
  void take(const binlog::Rows& rows, const values::ChangeSource& origin, const binlog::Position& position);

 private:
  struct Shape {
    std::string map_columns;  // of the table map that `layout` was made from
    binlog::TableLayout layout;
    bool is_mariadb = false;
    std::vector<std::size_t> referenced;  // its key, and the columns that its children refer to
  };
  struct Mapped {
    std::uint64_t table_id;
    dispatch::Table* table;  // null if it is not tracked
    const Shape* shape;      // null if its events are passed over
  };

  const Shape& shape_of(dispatch::Table& table, const binlog::TableMap& map, const binlog::Format& format);
  void apply_rows(const binlog::Rows& rows, const Mapped& mapped, const values::ChangeSource& origin,
                  const binlog::Position& position);
  bool may_be_replace(const dispatch::Table& table, const binlog::Position& position) const;
  void fill_in(const schema::Table& table, binlog::Rows::Kind kind);

  dispatch::TableRegistry& registry_;
  dispatch::RepairQueue& repairs_;
  dispatch::Dispatcher& dispatcher_;
  cascade::Cascades& cascades_;
  std::unordered_map<const dispatch::Table*, Shape> shapes_;
  std::vector<Mapped> mapped_;  // by the present statement
  std::vector<binlog::Value> before_, after_;
  std::vector<std::byte> arena_buffer_;
  binlog::Arena arena_;
};

}  // namespace cdc::replay
