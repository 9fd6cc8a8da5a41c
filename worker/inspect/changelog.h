// Reads the committed changes in a range of a source's binlog, for peek and trace_row. It uses connections of its own.
//
// The binlog is read twice. The first scan runs to the binlog's end and collects all DDL, because a definition that is
// read now serves for an older row only if no DDL lies between (schema_history.h). The second scan decodes only the
// transactions that were asked for.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "worker/catalog/sources.h"
#include "worker/decode/transactions.h"
#include "worker/inspect/hidden_columns.h"
#include "worker/inspect/schema_history.h"
#include "worker/pg/spi.h"
#include "worker/source/server.h"
#include "worker/values/converter.h"

namespace cdc::inspect {

// When and where a source transaction committed.
struct Stamp {
  TimestampTz committed_at = 0;
  binlog::Position position;  // its end
  std::optional<std::string> gtid;
};

struct LoggedChange {
  const Stamp& stamp;
  const schema::TableName& name;
  binlog::Rows::Kind kind;
  // Null if the definition of that moment is not known. The change then stands for all rows of one event.
  const schema::Table* table = nullptr;
  values::Converter* converter = nullptr;
  std::span<const binlog::Value> before = {};  // empty for an insert
  std::span<const binlog::Value> after = {};   // empty for a delete
  std::span<const std::size_t> hidden = {};    // the columns that must not be shown
};

// The before or after image as a jsonb object by column name, without the columns that are hidden or that the binlog
// leaves out. NULL if the definition is not known.
pg::Param image_json(const LoggedChange& change, bool after);

class Changelog {
 public:
  struct Request {
    source::Checkpoint from;
    decode::Assembler::Wanted wanted;
    // read() covers enough whole transactions to hold this many changes: the first ones, or with `from_end` the last.
    std::uint64_t changes = UINT64_MAX;
    bool from_end = false;
  };
  Changelog(const catalog::Source& source, source::Connection& connection, Request request);

  // The last two may be empty. `change` runs in a memory context that is reset after it.
  struct Visitor {
    std::function<bool(const LoggedChange&)> change;                             // returns whether to go on
    std::function<void(const Stamp&, const schema::Statement&)> statement = {};  // DDL, or a Write
    std::function<void(const Stamp&)> prepared_earlier = {};  // an XA COMMIT that was prepared before the range
  };
  void read(const Visitor& visitor);  // may be called again

 private:
  using OnTransaction =
      std::function<bool(decode::Transaction&, const source::StreamEvent&, const binlog::Position& begin)>;

  binlog::Position scan(const source::Checkpoint& from, const binlog::Position& to, const OnTransaction& visit) const;
  void anchor_tracked(const catalog::Source& source);
  void survey();
  std::uint64_t note_transaction(const decode::Transaction& transaction, const source::StreamEvent& last,
                                 bool with_rows);
  void anchor_present(const binlog::Position& surveyed);

  source::Connection& connection_;
  Request request_;
  schema::Dialect dialect_;
  SchemaHistory schema_history_;
  HiddenColumns hidden_;
  binlog::Position begin_;  // the range that read() covers
  binlog::Position end_;
};

}  // namespace cdc::inspect
