// Decodes row events with the table's definition at their position, converts the rows to Datums, and passes each change
// to the dispatcher and to the cascades.
#pragma once

#include <unordered_map>
#include <vector>

#include "worker/cascade/cascades.h"
#include "worker/decode/row_decoder.h"
#include "worker/dispatch/dispatcher.h"

namespace cdc::replay {

class RowEvents {
 public:
  RowEvents(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs, dispatch::Dispatcher& dispatcher,
            cascade::Cascades& cascades);

  // `position` is the end of the transaction. Throws values::StaleDefinition if the map contradicts the definition.
  void take(const binlog::TableMap& map, const binlog::Format& format, const binlog::Position& position);
  void take(const binlog::Rows& rows, const values::ChangeSource& change_source, const binlog::Position& position);
  // Requests a resync in place of applying the rows.
  void pass_over(const binlog::Rows& rows, const binlog::Position& position, const std::string& reason);

 private:
  struct TableFormat {
    decode::MappedLayout layout;
    bool is_mariadb = false;
    std::vector<std::size_t> referenced;  // its key, and the columns that foreign keys refer to
  };
  struct MappedTable {
    dispatch::Table* table;     // null if it is not tracked
    const TableFormat* format;  // null if its rows are not decoded
  };

  const TableFormat& format_of(dispatch::Table& table, const binlog::TableMap& map, const binlog::Format& format);
  void apply_rows(const binlog::Rows& rows, const MappedTable& mapped, const values::ChangeSource& change_source,
                  const binlog::Position& position);

  dispatch::TableRegistry& registry_;
  dispatch::RepairQueue& repairs_;
  dispatch::Dispatcher& dispatcher_;
  cascade::Cascades& cascades_;
  std::unordered_map<const dispatch::Table*, TableFormat> formats_;
  decode::RowDecoder<MappedTable> decoder_;
};

}  // namespace cdc::replay
