// MySQL opens a transaction with a GTID event and BEGIN, MariaDB with the GTID event alone. It ends with an Xid event,
// COMMIT, ROLLBACK or XA PREPARE. DDL has no BEGIN, and is a transaction by itself.
#include "worker/decode/transactions.h"

#include <algorithm>
#include <utility>

#include "worker/binlog/charset.h"
#include "worker/schema/dml.h"

namespace cdc::decode {
namespace {

std::int64_t logged_at(const source::StreamEvent& event) {
  return std::int64_t{binlog::parse_header(event.bytes).timestamp} * 1000000;
}

// Empty unless the statement can write nothing but tables of the database `mysql`.
std::vector<schema::TableName> system_tables_written(const binlog::LoggedStatement& logged) {
  const std::optional<schema::DmlNames> names = schema::names_in_dml(logged.sql, logged.dialect);
  const auto is_system = [](const schema::TableName& name) { return name.database == "mysql"; };
  if (!names || names->may_call_stored_function || !std::ranges::all_of(names->tables, is_system)) return {};
  return names->tables;
}

}  // namespace

std::string_view stub_of(std::string_view bytes, const binlog::Rows& rows) {
  return bytes.substr(0, bytes.size() - rows.body.size());
}

void StatementWrites::add(const binlog::Query& query, const binlog::LoggedStatement& logged) {
  connection_id = query.connection_id;
  if (const std::vector<schema::TableName> tables = system_tables_written(logged); !tables.empty()) {
    return system_tables.insert(tables.begin(), tables.end());
  }
  anywhere = anywhere || query.changed_databases.empty();
  for (const std::string_view database : query.changed_databases) databases.emplace(database);
}

Assembler::Assembler(schema::Dialect server, Wanted wanted, Savepoints::Connect connect)
    : server_(std::move(server)), wanted_(std::move(wanted)), savepoints_(std::move(connect)) {}

Assembler::Step Assembler::take(const source::StreamEvent& event) {
  if (is_complete_) reset();
  const binlog::Event parsed = binlog::parse_event(event.bytes, *event.format);
  if (notes_scopes_) transaction_.scope.take(parsed);

  if (const auto* rows = std::get_if<binlog::Rows>(&parsed)) {
    take_rows(*rows, event.bytes);
  } else if (const auto* map = std::get_if<binlog::TableMap>(&parsed)) {
    take_map(*map, event.bytes);
  } else if (const auto* query = std::get_if<binlog::Query>(&parsed)) {
    return take_query(*query, event);
  } else if (const auto* gtid = std::get_if<binlog::Gtid>(&parsed)) {
    return take_gtid(*gtid, event);
  } else if (std::holds_alternative<binlog::Xid>(parsed)) {
    return complete(event);
  } else if (std::holds_alternative<binlog::RowsQuery>(parsed)) {
    undecided_.append(event.bytes);
  } else if (const auto* prepare = std::get_if<binlog::XaPrepare>(&parsed)) {
    if (!prepare->one_phase) transaction_.outcome = Transaction::Outcome::kXaPrepare;
    transaction_.xid = prepare->xid;
    return complete(event);
  } else if (const auto* incident = std::get_if<binlog::Incident>(&parsed)) {
    binlog::Arena arena;
    transaction_.incident = binlog::clean_utf8(incident->message, arena).text;
    if (phase_ != Phase::kOpen) return complete(event);
  } else if (std::holds_alternative<binlog::FormatDescription>(parsed) && phase_ != Phase::kBetween) {
    // No transaction spans files: the server crashed while it wrote this one, and has rolled it back.
    roll_back(0, *event.format);
    transaction_.gtid = {};
    return complete(event);
  } else if (std::holds_alternative<binlog::Unknown>(parsed) || std::holds_alternative<binlog::Payload>(parsed) ||
             std::holds_alternative<binlog::Compressed>(parsed)) {
    throw UnknownEvent(binlog::event_name(binlog::parse_header(event.bytes).type));
  }
  return phase_ == Phase::kBetween ? Step::kBetween : Step::kInside;
}

void Assembler::take_rows(const binlog::Rows& rows, std::string_view bytes) {
  if (phase_ == Phase::kBetween) throw binlog::Error("the binlog has a row event outside a transaction");
  const bool is_wanted = std::ranges::find(unwanted_ids_, rows.table_id) == unwanted_ids_.end();
  if (is_wanted || has_wanted_table_) {
    if (!undecided_.empty()) undecided_.for_each([&](std::string_view event) { transaction_.events.append(event); });
    undecided_.truncate(0);
    transaction_.has_changes = true;
    transaction_.events.append(is_wanted ? bytes : stub_of(bytes, rows));
  }
  if (rows.kind != binlog::Rows::Kind::kInsert && rows.foreign_key_checks) note_rewrite(rows);
  if (rows.statement_end) end_statement();
}

void Assembler::note_rewrite(const binlog::Rows& rows) {
  for (const auto& [table_id, deletes] : statement_tables_) {
    if (table_id != rows.table_id) continue;
    const Rewrite rewrite = rows.kind == binlog::Rows::Kind::kDelete ? deletes : updates_of(deletes);
    if (std::ranges::count(transaction_.rewrites, rewrite) == 0) transaction_.rewrites.push_back(rewrite);
  }
}

void Assembler::take_map(const binlog::TableMap& map, std::string_view bytes) {
  if (phase_ == Phase::kBetween) throw binlog::Error("the binlog has a table map outside a transaction");
  statement_tables_.emplace_back(map.table_id, deletes_from(map.database, map.table));
  std::erase(unwanted_ids_, map.table_id);
  if (keeps_all_ || wanted_(map.database, map.table)) {
    has_wanted_table_ = true;
    transaction_.events.append(bytes);
  } else {
    unwanted_ids_.push_back(map.table_id);
    undecided_.append(bytes);
  }
}

void Assembler::end_statement() {
  statement_tables_.clear();
  has_wanted_table_ = false;
  undecided_.truncate(0);
}

Assembler::Step Assembler::take_gtid(const binlog::Gtid& gtid, const source::StreamEvent& event) {
  if (phase_ == Phase::kOpen) throw binlog::Error("a transaction in the binlog begins inside another");
  const bool begins = event.format->flavor == schema::Flavor::kMariaDb && !gtid.standalone;
  phase_ = begins ? Phase::kOpen : Phase::kAnnounced;
  keeps_all_ = gtid.xa == binlog::Gtid::Xa::kPrepare;
  has_effect_ = gtid.alter == binlog::Gtid::Alter::kNone || gtid.alter == binlog::Gtid::Alter::kCommit;
  transaction_.gtid = gtid.id;
  time_is_exact_ = gtid.committed_at != 0;
  transaction_.committed_at = time_is_exact_ ? gtid.committed_at : logged_at(event);
  return Step::kInside;
}

Assembler::Step Assembler::take_query(const binlog::Query& query, const source::StreamEvent& event) {
  // MariaDB names the connection only in statements, which a transaction of row events lacks.
  if (!transaction_.connection_id && query.connection_id != 0) transaction_.connection_id = query.connection_id;
  if (query.sql == "BEGIN") {
    phase_ = Phase::kOpen;
    return Step::kInside;
  }

  const binlog::LoggedStatement logged = read_statement(query, *event.format, server_);
  const schema::Statement& statement = logged.statement;
  if (const auto* xa = std::get_if<schema::Xa>(&statement)) return take_xa(*xa, event);
  if (std::holds_alternative<schema::Begin>(statement)) {
    phase_ = Phase::kOpen;
  } else if (std::holds_alternative<schema::Commit>(statement)) {
    return complete(event);
  } else if (std::holds_alternative<schema::Rollback>(statement)) {
    roll_back(0, *event.format);
    return complete(event);
  } else if (const auto* savepoint = std::get_if<schema::Savepoint>(&statement)) {
    savepoints_.set(savepoint->name, transaction_.events.size());
  } else if (const auto* undo = std::get_if<schema::RollbackTo>(&statement)) {
    roll_back(savepoints_.roll_back_to(undo->name), *event.format);
  } else if (std::holds_alternative<schema::Write>(statement)) {
    note_write(query, logged);
    if (keeps_all_) transaction_.events.append(event.bytes);
  } else if (has_effect_ && !std::holds_alternative<schema::Harmless>(statement)) {
    if (const auto* create = std::get_if<schema::CreateTable>(&statement)) {
      if (create->as_select) note_write(query, logged);
      if (create->starts_transaction) phase_ = Phase::kOpen;
    }
    // Inside a transaction, what cannot be read is more likely a write than DDL.
    if (phase_ == Phase::kOpen && std::holds_alternative<schema::Unreadable>(statement)) note_write(query, logged);
    keeps_all_ = transaction_.has_changes = transaction_.has_ddl = true;
    transaction_.events.append(event.bytes);
  }
  return phase_ == Phase::kOpen ? Step::kInside : complete(event);
}

Assembler::Step Assembler::take_xa(const schema::Xa& xa, const source::StreamEvent& event) {
  using Verb = schema::Xa::Verb;
  transaction_.xid = xa.xid;
  switch (xa.verb) {
    case Verb::kStart:
      phase_ = Phase::kOpen;
      keeps_all_ = true;
      return Step::kInside;
    case Verb::kEnd:
      return Step::kInside;
    case Verb::kPrepare:
      transaction_.outcome = Transaction::Outcome::kXaPrepare;
      break;
    case Verb::kCommit:
      if (!xa.one_phase) transaction_.outcome = Transaction::Outcome::kXaCommit;
      break;
    case Verb::kRollback:
      roll_back(0, *event.format);
      transaction_.outcome = Transaction::Outcome::kXaRollback;
      break;
  }
  return complete(event);
}

void Assembler::note_write(const binlog::Query& query, const binlog::LoggedStatement& logged) {
  (transaction_.writes ? *transaction_.writes : transaction_.writes.emplace()).add(query, logged);
  if (notes_scopes_) transaction_.scope.add(kWroteByStatement);
}

// Truncates the spool, and notes the tables concerned: a non-transactional engine has kept their changes.
void Assembler::roll_back(std::uint64_t size, const binlog::Format& format) {
  transaction_.events.for_each(
      [&](std::string_view bytes) {
        const binlog::Event event = binlog::parse_event(bytes, format);
        if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
          transaction_.rolled_back.insert({std::string(map->database), std::string(map->table)});
        }
      },
      size);
  transaction_.events.truncate(size);
}

Assembler::Step Assembler::complete(const source::StreamEvent& event) {
  if (!time_is_exact_) transaction_.committed_at = std::max(transaction_.committed_at, logged_at(event));
  phase_ = Phase::kBetween;
  is_complete_ = true;
  return Step::kComplete;
}

void Assembler::reset() {
  transaction_.outcome = Transaction::Outcome::kCommit;
  transaction_.xid.clear();
  transaction_.gtid = {};
  transaction_.committed_at = 0;
  transaction_.connection_id.reset();
  transaction_.events.truncate(0);
  transaction_.has_changes = transaction_.has_ddl = false;
  transaction_.rewrites.clear();
  transaction_.scope.clear();
  transaction_.writes.reset();
  transaction_.rolled_back.clear();
  transaction_.incident.reset();
  is_complete_ = keeps_all_ = time_is_exact_ = false;
  has_effect_ = true;
  unwanted_ids_.clear();
  end_statement();
  savepoints_.clear();
}

}  // namespace cdc::decode
