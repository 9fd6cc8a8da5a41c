// The source shows only what a table is now, and the worker may be far behind. To use the present definition as
// evidence about the stream's position, this reads the binlog between the two and finds what was done to the table.
// Nothing here is stored: after a restart the same binlog gives the same answers.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "worker/ddl/follow.h"
#include "worker/schema/statement.h"

namespace cdc::ddl {

// What became of one table after the stream's position.
struct Future {
  enum class Kind {
    kKnown,    // `present` is its definition after `steps`
    kUnseen,   // it has been dropped, or the account may not read it
    kUnclear,  // a statement that cannot be followed may have changed it
  };
  // One statement. Renames of other tables are listed too, since foreign keys follow their parents.
  struct Step {
    binlog::Position end;
    schema::Dialect dialect;
    std::optional<schema::AlterTable> alter;  // of this table
    std::vector<schema::RenameTables::Step> renames;
  };

  Kind kind = Kind::kKnown;
  schema::Table present;
  std::vector<Step> steps;
  binlog::Position end;  // of the last statement that was looked at
};

// The definition that `table` would have after the steps. Nothing if it cannot be the one that they were applied to.
std::optional<schema::Table> predict(schema::Table table, const Future& future);

// Keeps the DDL that it has read, so that a backlog is read ahead only once.
class Lookahead {
 public:
  // `name` is the table's name at `from`, which is the context's position or a later one.
  Future future_of(const Context& context, const schema::TableName& name, const binlog::Position& from);

 private:
  struct Entry {
    binlog::Position end;
    schema::Statement statement;
    schema::Dialect dialect;
    bool doubtful = false;  // as in Context
    std::size_t bytes = 0;
  };

  bool read_until(const Context& context, const binlog::Position& end);
  Future trace(schema::TableName& name, const binlog::Position& from, const binlog::Position& end) const;

  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  binlog::Position read_;
};

// Whether the table's first write between the context's position and `end` was committed by a transactional engine.
// Nothing if there is no write.
std::optional<bool> is_written_in_transactions(const Context& context, const schema::TableName& name,
                                               const binlog::Position& end);

}  // namespace cdc::ddl
