// What the binlog tells of one statement that was logged as rows: its text (if the server logs that), a table map for
// each table that it may write, also through a trigger or a MERGE table, and then the row events.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/binlog/event.h"
#include "worker/schema/table.h"

namespace cdc::decode {

struct RowStatement {
  struct OpenedTable {
    std::uint64_t table_id;
    schema::TableName name;
    bool has_rows = false;  // if a table is mapped twice, only for the first
  };

  std::string sql;  // valid UTF-8; empty if it was not logged
  std::vector<OpenedTable> tables;
  bool has_rows = false;
  // Only those with foreign_key_checks on, which can cascade.
  bool has_checked_deletes = false;
  bool has_checked_updates = false;

  // Takes note of an event, if it is one of those three kinds.
  void take(const binlog::Event& event);
  void clear();
};

}  // namespace cdc::decode
