// The two scans of a binlog range: one for its DDL, and one that decodes its rows with the definitions of their time.
#include "worker/inspect/changelog.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "worker/catalog/tracked.h"
#include "worker/decode/row_decoder.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/source/continuity.h"
#include "worker/source/tables.h"
#include "worker/values/json_patch.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace cdc::inspect {
namespace {

using binlog::Position;
using Outcome = decode::Transaction::Outcome;

Stamp stamp_of(const decode::Transaction& transaction, const Position& end) {
  const std::string gtid = binlog::to_string(transaction.gtid);
  return {pg::from_unix(transaction.committed_at), end, gtid.empty() ? std::nullopt : std::optional(gtid)};
}

// What it takes to decode and convert one table's rows.
struct LoggedTable {
  schema::TableName name;
  const schema::Table* definition = nullptr;  // in the SchemaHistory; null if it is not known
  schema::Table labelled;                     // a copy of it, with the table map's ENUM and SET labels
  std::vector<std::size_t> hidden;
  decode::MappedLayout layout;
  std::optional<values::Converter> converter;  // none if the rows cannot be decoded
};

// Decodes committed transactions for a visitor. The events of a prepared XA transaction are kept until its commit.
class Player {
 public:
  Player(const SchemaHistory& schema_history, const HiddenColumns& hidden, const decode::Assembler::Wanted& wanted,
         const schema::Dialect& dialect, const Changelog::Visitor& visitor)
      : schema_history_(schema_history), hidden_(hidden), wanted_(wanted), dialect_(dialect), visitor_(visitor) {}

  // Returns whether to go on.
  bool take(const decode::Transaction& transaction, const source::StreamEvent& last) {
    if (transaction.outcome == Outcome::kXaPrepare) {
      prepared_.erase(transaction.xid);
      Prepared& prepared_xa = prepared_[transaction.xid];
      prepared_xa.end = last.end;
      transaction.events.for_each([&](std::string_view bytes) { prepared_xa.events.append(bytes); });
      return true;
    }
    if (transaction.outcome == Outcome::kCommit && transaction.events.empty() && !transaction.writes) return true;
    const Stamp stamp = stamp_of(transaction, last.end);
    if (transaction.outcome == Outcome::kCommit) {
      if (transaction.writes && visitor_.statement) visitor_.statement(stamp, schema::Write{});
      return play(transaction.events, *last.format, last.end, stamp);
    }
    const auto prepared_xa = prepared_.extract(transaction.xid);
    if (transaction.outcome == Outcome::kXaRollback) return true;
    if (!prepared_xa.empty()) return play(prepared_xa.mapped().events, *last.format, prepared_xa.mapped().end, stamp);
    if (visitor_.prepared_earlier) visitor_.prepared_earlier(stamp);
    return true;
  }

 private:
  struct Prepared {
    pg::Spool events;
    Position end;
  };

  bool play(const pg::Spool& events, const binlog::Format& format, const Position& logged, const Stamp& stamp) {
    bool goes_on = true;
    events.for_each([&](std::string_view bytes) {
      if (!goes_on) return;
      pg::check_interrupts();
      const binlog::Event event = binlog::parse_event(bytes, format);
      if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
        decoder_.take_map(*map, wanted_(map->database, map->table) ? &table_for(*map, format, logged) : nullptr);
      } else if (const auto* rows = std::get_if<binlog::Rows>(&event)) {
        decoder_.take_rows(*rows,
                           [&](LoggedTable* table) { goes_on = table == nullptr || visit_rows(*table, *rows, stamp); });
      } else if (const auto* query = std::get_if<binlog::Query>(&event); query != nullptr && visitor_.statement) {
        visitor_.statement(stamp, read_statement(*query, format, dialect_).statement);
      }
    });
    return goes_on;
  }

  LoggedTable& table_for(const binlog::TableMap& map, const binlog::Format& format, const Position& logged) {
    const schema::TableName name{std::string(map.database), std::string(map.table)};
    const schema::Table* definition = schema_history_.find(name, logged);
    LoggedTable& table = tables_[name];
    if (table.definition == definition && table.layout.is_for(map)) return table;
    table.converter.reset();
    table.name = name;
    table.definition = definition;
    if (definition == nullptr) return table;
    table.labelled = *definition;
    table.labelled.name = name;  // a definition serves under all names of a renamed table
    table.hidden = hidden_.of(table.labelled);
    table.layout.update(map, table.labelled, format);
    if (!table.layout.mismatch()) table.converter.emplace(table.labelled);
    return table;
  }

  bool visit_rows(LoggedTable& table, const binlog::Rows& rows, const Stamp& stamp) {
    if (!table.converter) return visit({stamp, table.name, rows.kind});
    return decoder_.for_each_row(table.layout, rows, [&](const decode::DecodedRow& row) {
      return visit(
          {stamp, table.name, rows.kind, &table.labelled, &*table.converter, row.before, row.after, table.hidden});
    });
  }

  bool visit(const LoggedChange& change) {
    memory_.reset();
    const pg::InMemory in_change(memory_.get());
    return visitor_.change(change);
  }

  const SchemaHistory& schema_history_;
  const HiddenColumns& hidden_;
  const decode::Assembler::Wanted& wanted_;
  const schema::Dialect& dialect_;
  const Changelog::Visitor& visitor_;
  std::map<std::string, Prepared> prepared_;
  std::map<schema::TableName, LoggedTable> tables_;
  decode::RowDecoder<LoggedTable*> decoder_;  // null for a table that is not wanted
  pg::Memory memory_{"mysql_cdc changelog row"};
};

}  // namespace

pg::Param image_json(const LoggedChange& change, bool after) {
  if (change.table == nullptr) return std::nullopt;
  try {
    values::Row row = change.converter->convert(after ? change.after : change.before);
    const std::size_t columns = change.table->columns.size();
    if (std::count(row.cells, row.cells + columns, values::Cell::kJsonPatch) > 0) {
      values::resolve_patches(change.converter->convert(change.before), row, columns);
    }
    for (const std::size_t column : change.hidden) row.cells[column] = values::Cell::kAbsent;
    return {JSONBOID, change.converter->to_jsonb(row)};
  } catch (const values::StaleDefinition&) {
    return std::nullopt;
  }
}

Changelog::Changelog(const catalog::Source& source, source::Connection& connection, Request request)
    : connection_(connection),
      request_(std::move(request)),
      dialect_(source::describe(connection).dialect),
      schema_history_(
          request_.from.position,
          [&connection](const std::string& database) { return source::database_charset(connection, database); }),
      hidden_(source.id) {
  anchor_tracked(source);
  survey();
}

void Changelog::read(const Visitor& visitor) {
  source::Checkpoint from = request_.from;
  if (from.position.file != begin_.file) from.file_created = from.file_server_id = 0;
  from.position = begin_;
  Player player(schema_history_, hidden_, request_.wanted, dialect_, visitor);
  scan(from, end_, [&](decode::Transaction& transaction, const source::StreamEvent& last, const Position& /*begin*/) {
    return player.take(transaction, last);
  });
}

// Returns the position at which it stopped, which is between two transactions.
Position Changelog::scan(const source::Checkpoint& from, const Position& to, const OnTransaction& visit) const {
  Position reached = from.position;
  if (reached >= to) return reached;
  decode::Assembler assembler(dialect_, request_.wanted, [this]() -> source::Connection& { return connection_; });
  source::Stream stream(connection_.options(), from, {.follow = false}, {});
  while (const source::StreamEvent* event = stream.wait(pg::check_interrupts)) {
    pg::check_interrupts();
    const decode::Assembler::Step step = assembler.take(*event);
    if (step == decode::Assembler::Step::kInside) continue;
    if (step == decode::Assembler::Step::kComplete && !visit(assembler.transaction(), *event, reached)) break;
    reached = event->end;
    if (reached >= to) break;
  }
  return reached;
}

// The worker's tracked definitions are those at its position, so they can serve for rows before later DDL. The worker
// may advance while they are read, so each is known to hold only somewhere between the two checkpoints.
void Changelog::anchor_tracked(const catalog::Source& source) {
  const source::Checkpoint earliest = catalog::load_checkpoint(source.id);
  std::vector<catalog::Tracked> tables = catalog::all_tracked(source.id);
  const source::Checkpoint latest = catalog::load_checkpoint(source.id);
  if (earliest.server != latest.server ||
      source::continuity(connection_, latest).kind != source::Continuity::Kind::kContinues) {
    return;
  }
  for (catalog::Tracked& tracked : tables) {
    const Position read_at = tracked.read_server == latest.server ? tracked.read_at : Position{};
    schema_history_.anchor(std::move(tracked.table), std::max(earliest.position, read_at),
                           std::max(latest.position, read_at));
  }
}

// The first scan: builds the schema history, and chooses begin_ and end_.
void Changelog::survey() {
  // Rows cannot be counted without a definition, so this counts row events, each of which has at least one row.
  struct Chosen {
    Position begin;
    std::uint64_t row_events = 0;
  };
  std::map<std::string, Chosen> prepared;
  std::deque<Chosen> last;
  std::uint64_t row_events = 0;
  bool choosing = true;
  begin_ = request_.from.position;
  end_ = source::binlog_end(connection_);

  const auto choose = [&](decode::Transaction& transaction, const source::StreamEvent& event, const Position& begin) {
    Chosen chosen{begin, note_transaction(transaction, event, choosing)};
    if (transaction.outcome == Outcome::kXaPrepare) prepared[transaction.xid] = chosen;
    if (transaction.outcome == Outcome::kXaPrepare || !choosing) return true;
    if (const auto prepared_xa = prepared.extract(transaction.xid)) chosen = prepared_xa.mapped();
    if (chosen.row_events == 0 || transaction.outcome == Outcome::kXaRollback) return true;
    row_events += chosen.row_events;
    if (request_.from_end) {
      last.push_back(std::move(chosen));
      while (last.size() > 1 && row_events - last.front().row_events >= request_.changes) {
        row_events -= last.front().row_events;
        last.pop_front();
      }
    } else if (row_events >= request_.changes) {
      choosing = false;
      end_ = event.end;
    }
    return true;
  };
  const Position surveyed = scan(request_.from, Position(end_), choose);
  if (request_.from_end) begin_ = last.empty() ? end_ : std::ranges::min(last, {}, &Chosen::begin).begin;
  anchor_present(surveyed);
}

// Passes a transaction's DDL to the schema history. Returns how many row events of wanted tables it has.
std::uint64_t Changelog::note_transaction(const decode::Transaction& transaction, const source::StreamEvent& last,
                                          bool with_rows) {
  std::uint64_t row_events = 0;
  std::map<std::uint64_t, bool> wanted;
  transaction.events.for_each([&](std::string_view bytes) {
    pg::check_interrupts();
    const binlog::Event event = binlog::parse_event(bytes, *last.format);
    if (const auto* query = std::get_if<binlog::Query>(&event)) {
      const bool is_uncertain = query->error_code != 0 || binlog::parse_header(bytes).thread_specific();
      schema_history_.take_statement(read_statement(*query, *last.format, dialect_), is_uncertain, last.end);
    } else if (const auto* map = std::get_if<binlog::TableMap>(&event); map != nullptr && with_rows) {
      wanted[map->table_id] = request_.wanted(map->database, map->table);
      if (wanted[map->table_id])
        schema_history_.take_rows({std::string(map->database), std::string(map->table)}, last.end);
    } else if (const auto* rows = std::get_if<binlog::Rows>(&event); rows != nullptr && with_rows) {
      row_events += wanted[rows->table_id] ? 1 : 0;
    }
  });
  return row_events;
}

// Reads the current definitions from the source. The binlog has grown meanwhile, so the new part is scanned for DDL
// too.
void Changelog::anchor_present(const Position& surveyed) {
  Position latest = surveyed;
  for (source::TableResult& result : source::read_tables(connection_, schema_history_.written_since(begin_))) {
    if (!result.found) continue;
    latest = std::max(latest, result.found->position);
    schema_history_.anchor(std::move(result.found->table), result.found->position, result.found->position);
  }
  source::Checkpoint from;
  from.position = surveyed;
  from.server = connection_.identity();
  schema_history_.advance_to(
      scan(from, latest, [&](decode::Transaction& transaction, const source::StreamEvent& last, const Position&) {
        note_transaction(transaction, last, false);
        return true;
      }));
}

}  // namespace cdc::inspect
