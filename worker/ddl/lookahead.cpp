// Reads the binlog ahead of the stream for its DDL, and traces a table through those statements. It stores nothing.
#include "worker/ddl/lookahead.h"

#include <algorithm>
#include <utility>

#include "worker/binlog/logged_statement.h"
#include "worker/pg/error.h"
#include "worker/schema/alter.h"
#include "worker/schema/redefinition.h"
#include "worker/source/server.h"
#include "worker/source/stream.h"
#include "worker/source/tables.h"

namespace cdc::ddl {
namespace {

using schema::TableName;

// With more DDL ahead than this holds, a table's future is unclear.
constexpr std::size_t kMostBytes = std::size_t{32} << 20;
constexpr std::size_t kParsedBytesPerByte = 16;
// A table that was renamed is looked for under its new name, by which time it may have another.
constexpr int kMostReads = 4;

// Calls `visit` with each event after `from`, up to `end` or until it returns false.
template <typename Visit>
void for_each_event(const Context& context, const binlog::Position& from, const binlog::Position& end, Visit visit) {
  if (from >= end) return;
  source::Checkpoint start;
  start.position = from;
  start.server = context.server;
  source::Stream stream(context.connection().options(), start, {.follow = false}, {});
  while (const source::StreamEvent* event = stream.wait(pg::check_interrupts)) {
    if (!visit(*event, binlog::parse_event(event->bytes, *event->format)) || event->end >= end) return;
  }
}

// A plain CREATE TABLE is left out: it cannot have the name of a table that still exists.
bool may_change_a_table(const schema::Statement& statement) {
  if (const auto* create = std::get_if<schema::CreateTable>(&statement)) return create->or_replace;
  if (const auto* create = std::get_if<schema::CreateDatabase>(&statement)) return create->or_replace;
  return std::holds_alternative<schema::AlterTable>(statement) ||
         std::holds_alternative<schema::RenameTables>(statement) ||
         std::holds_alternative<schema::DropTables>(statement) ||
         std::holds_alternative<schema::DropDatabase>(statement) ||
         std::holds_alternative<schema::Unreadable>(statement);
}

}  // namespace

std::optional<schema::Table> predict(schema::Table table, const Future& future) {
  const auto database_charset = [&] { return schema::Charset{future.present.charset, future.present.collation}; };
  try {
    for (const Future::Step& step : future.steps) {
      if (step.alter) table = schema::alter_table(table, *step.alter, {step.dialect, database_charset, {}}).table;
      for (const auto& [from, to] : step.renames) {
        if (table.name == from) table = schema::rename_table(std::move(table), to);
        for (schema::ForeignKey& key : table.foreign_keys) {
          if (key.parent == from) key.parent = to;
        }
      }
    }
  } catch (const schema::Error&) {
    return std::nullopt;
  }
  return table;
}

Future Lookahead::future_of(const Context& context, const TableName& name, const binlog::Position& from) {
  TableName tried = name;
  for (int round = 0; round < kMostReads; ++round) {
    source::TableResult result = std::move(source::read_tables(context.connection(), {&tried, 1}).front());
    if (result.error && result.error->retryable()) throw source::Error(*result.error);
    if (result.found && result.found->table.column_grants) result.found.reset();  // too little to check a guess by
    const binlog::Position end = result.found ? result.found->position : source::binlog_end(context.connection());
    if (!read_until(context, end)) break;

    TableName last = name;
    Future future = trace(last, from, end);
    if (future.kind != Future::Kind::kKnown) return future;
    if (std::exchange(tried, last) != last) continue;
    if (result.found) {
      future.present = std::move(result.found->table);
    } else {
      future.kind = Future::Kind::kUnseen;
    }
    return future;
  }
  return {Future::Kind::kUnclear, {}, {}, from};
}

bool Lookahead::read_until(const Context& context, const binlog::Position& end) {
  for (; !entries_.empty() && entries_.front().end <= context.position; entries_.pop_front()) {
    bytes_ -= entries_.front().bytes;
  }
  read_ = std::max(read_, context.position);
  if (bytes_ > kMostBytes) return read_ >= end;

  // MariaDB may log an ALTER twice: when it starts, and when it is committed or rolled back.
  bool has_effect = true;
  for_each_event(
      context, binlog::Position(read_), end, [&](const source::StreamEvent& raw, const binlog::Event& event) {
        if (const auto* gtid = std::get_if<binlog::Gtid>(&event)) {
          has_effect = gtid->alter == binlog::Gtid::Alter::kNone || gtid->alter == binlog::Gtid::Alter::kCommit;
        } else if (const auto* query = std::get_if<binlog::Query>(&event);
                   query != nullptr && has_effect && query->sql != "BEGIN") {
          binlog::LoggedStatement logged = binlog::read_statement(*query, *raw.format, context.dialect);
          if (may_change_a_table(logged.statement)) {
            const bool doubtful = query->error_code != 0 || binlog::parse_header(raw.bytes).thread_specific();
            const std::size_t bytes = sizeof(Entry) + logged.sql.size() * kParsedBytesPerByte;
            entries_.push_back({raw.end, std::move(logged.statement), std::move(logged.dialect), doubtful, bytes});
            bytes_ += bytes;
          }
        }
        if (raw.end > read_) read_ = raw.end;
        return bytes_ <= kMostBytes;
      });
  return read_ >= end;
}

// Leaves `name` as it is after the last step.
Future Lookahead::trace(TableName& name, const binlog::Position& from, const binlog::Position& end) const {
  Future future{Future::Kind::kKnown, {}, {}, end};
  for (const Entry& entry : entries_) {
    if (entry.end <= from) continue;
    if (entry.end > end) break;
    const auto* alter = std::get_if<schema::AlterTable>(&entry.statement);
    const auto* rename = std::get_if<schema::RenameTables>(&entry.statement);
    const bool names_it = schema::may_redefine(entry.statement, name);
    const bool is_followed = (alter != nullptr || rename != nullptr) && !entry.doubtful;
    if (names_it && !is_followed) {
      const bool drops =
          alter == nullptr && rename == nullptr && !std::holds_alternative<schema::Unreadable>(entry.statement);
      future.kind = drops ? Future::Kind::kUnseen : Future::Kind::kUnclear;
      future.end = entry.end;
      break;
    }
    if (!is_followed || (alter != nullptr && !names_it && !alter->new_name)) continue;

    Future::Step& step = future.steps.emplace_back(Future::Step{entry.end, entry.dialect, std::nullopt, {}});
    if (alter != nullptr && alter->name == name) step.alter = *alter;
    if (alter != nullptr && alter->new_name) step.renames = {{alter->name, *alter->new_name}};
    if (rename != nullptr) step.renames = rename->steps;
    for (const auto& [old_name, new_name] : step.renames) {
      if (name == old_name) name = new_name;
    }
  }
  return future;
}

// In row format a server logs the changes to other engines' tables in groups of their own, which end in COMMIT and not
// in an Xid event.
std::optional<bool> is_written_in_transactions(const Context& context, const TableName& name,
                                               const binlog::Position& end) {
  bool is_written = false;
  std::optional<bool> transactional;
  for_each_event(context, context.position, end, [&](const source::StreamEvent&, const binlog::Event& event) {
    if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
      is_written = is_written || (map->table == name.table && map->database == name.database);
    } else if (const auto* query = std::get_if<binlog::Query>(&event)) {
      if (is_written && query->sql == "COMMIT") transactional = false;
    } else if (std::holds_alternative<binlog::Xid>(event) || std::holds_alternative<binlog::XaPrepare>(event)) {
      if (is_written) transactional = true;
    } else if (std::holds_alternative<binlog::Gtid>(event)) {
      is_written = false;
    }
    return !transactional.has_value();
  });
  return transactional;
}

}  // namespace cdc::ddl
