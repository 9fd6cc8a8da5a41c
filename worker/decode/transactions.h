// Assembles binlog events into whole source transactions. A transaction's events are spooled and nothing is applied
// before it is complete, so a rollback, to a savepoint or in full, only has to truncate the spool.
#pragma once

#include <cassert>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/binlog/event.h"
#include "worker/binlog/logged_statement.h"
#include "worker/decode/rewrites.h"
#include "worker/decode/savepoints.h"
#include "worker/decode/scope.h"
#include "worker/pg/spool.h"
#include "worker/schema/statement.h"
#include "worker/source/stream.h"

namespace cdc::decode {

// The writes that a transaction logged as statements. They count even if rolled back, since MyISAM keeps them.
struct StatementWrites {
  std::set<std::string> databases;
  bool anywhere = false;  // an event did not list the databases that it changed
  // The tables of those writes that name only tables in the database `mysql`, as the heartbeats of managed services do.
  // Such a table cannot have a trigger, so nothing else was written.
  std::set<schema::TableName> system_tables;
  std::uint32_t connection_id = 0;
  void add(const binlog::Query& query, const binlog::LoggedStatement& logged);
};

// A row event cut down to its header. It says that the table was written, and holds no value.
std::string_view stub_of(std::string_view bytes, const binlog::Rows& rows);
inline bool is_stub(const binlog::Rows& rows) { return rows.body.empty(); }

struct Transaction {
  enum class Outcome {
    kCommit,
    kXaPrepare,  // its events take effect at a later kXaCommit with the same xid
    kXaCommit,
    kXaRollback,
  };
  Outcome outcome = Outcome::kCommit;
  std::string xid;
  binlog::GtidId gtid;
  std::int64_t committed_at = 0;  // microseconds since 1970
  std::optional<std::uint32_t> connection_id;

  // Table maps, row events, their statements' text, DDL and writes logged as statements. What was rolled back is left
  // out.
  pg::Spool events;
  bool has_ddl = false;
  bool has_changes = false;       // among the events, or among those that were rolled back
  std::vector<Rewrite> rewrites;  // of all tables, wanted or not
  Scope scope;                    // empty unless the Assembler notes it
  std::optional<StatementWrites> writes;
  std::set<schema::TableName> rolled_back;  // tables whose rows were logged and then rolled back
  std::optional<std::string> incident;      // the server says that changes are missing
};

// An event that this version cannot apply. It may carry changes, so it must not be skipped.
class UnknownEvent : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Assembler {
 public:
  // Whether a table's rows are to be spooled. It is not asked in an XA transaction, or after DDL in the same
  // transaction, where the answer may change before the rows are applied; all rows are spooled then.
  //
  // Of a statement that has a table map for a wanted table, the spool gets the text, all table maps, the wanted rows,
  // and stubs for the other rows. Of any other statement it gets nothing.
  using Wanted = std::function<bool(std::string_view database, std::string_view table)>;
  Assembler(schema::Dialect server, Wanted wanted, Savepoints::Connect connect);

  void note_scopes() { notes_scopes_ = true; }

  enum class Step {
    kInside,    // the event belongs to a transaction that is not complete yet
    kBetween,   // it is between transactions, so a stream can be started at its end
    kComplete,  // it ends a transaction, which transaction() holds until the next call
  };
  Step take(const source::StreamEvent& event);
  Transaction& transaction() {
    assert(is_complete_);
    return transaction_;
  }

 private:
  enum class Phase {
    kBetween,
    kAnnounced,  // by a GTID; unless BEGIN follows, one statement is the whole transaction
    kOpen,
  };

  void take_rows(const binlog::Rows& rows, std::string_view bytes);
  void note_rewrite(const binlog::Rows& rows);
  void take_map(const binlog::TableMap& map, std::string_view bytes);
  Step take_gtid(const binlog::Gtid& gtid, const source::StreamEvent& event);
  Step take_query(const binlog::Query& query, const source::StreamEvent& event);
  Step take_xa(const schema::Xa& xa, const source::StreamEvent& event);
  void note_write(const binlog::Query& query, const binlog::LoggedStatement& logged);
  void end_statement();
  void roll_back(std::uint64_t size, const binlog::Format& format);
  void reset();
  Step complete(const source::StreamEvent& event);

  schema::Dialect server_;
  Wanted wanted_;
  Transaction transaction_;
  Phase phase_ = Phase::kBetween;
  bool is_complete_ = false;
  bool notes_scopes_ = false;
  bool keeps_all_ = false;  // see Wanted
  bool has_effect_ = true;  // false for the phases of MariaDB's two-phase ALTER that change nothing
  bool time_is_exact_ = false;
  std::vector<std::uint64_t> unwanted_ids_;
  std::vector<std::pair<std::uint64_t, Rewrite>> statement_tables_;  // by table id
  bool has_wanted_table_ = false;                                    // in the present statement
  // the statement's text and unwanted table maps, until its first row event shows whether they are needed
  pg::Spool undecided_;
  Savepoints savepoints_;
};

}  // namespace cdc::decode
