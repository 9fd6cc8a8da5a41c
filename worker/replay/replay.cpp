// ddl/ works directly on the catalog and the targets. So before DDL all batches are flushed and everything that points
// into the registry is discarded. Afterwards the registry reads again what has changed, and the rest is made anew.
#include "worker/replay/replay.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/cascade/plan.h"
#include "worker/cascade/unseen_keys.h"
#include "worker/catalog/events.h"
#include "worker/catalog/exclusions.h"
#include "worker/catalog/usage.h"
#include "worker/ddl/old_definitions.h"
#include "worker/history/tracks.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/replay/hidden_cascades.h"
#include "worker/replay/indirect_writes.h"
#include "worker/replay/left_out.h"
#include "worker/schema/redaction.h"
#include "worker/sync/scan.h"

namespace cdc::replay {
namespace {

// The table whose column defaults the statement may set. If its text is garbled, they must be read from the source.
std::optional<schema::TableName> table_with_defaults(const schema::Statement& statement) {
  if (const auto* create = std::get_if<schema::CreateTable>(&statement)) return create->name;
  if (const auto* alter = std::get_if<schema::AlterTable>(&statement)) return alter->new_name.value_or(alter->name);
  return std::nullopt;
}

// The rows of an XA transaction came with its XA PREPARE.
void note_prepared_scope(decode::Transaction& transaction, const binlog::Format& format) {
  transaction.events.for_each([&](std::string_view bytes) {
    const binlog::Event event = binlog::parse_event(bytes, format);
    transaction.scope.take(event);
    if (std::holds_alternative<binlog::Query>(event)) transaction.scope.add(decode::kWroteByStatement);
  });
}

}  // namespace

// Everything that holds pointers into the registry, and so is replaced when that is refreshed.
struct Replay::Loaded {
  Loaded(dispatch::TableRegistry& registry, const sync::SourceAccess& access, const schema::Dialect& server,
         cascade::KeyRaces& races, cascade::Spellings& spellings)
      : dispatcher(registry, repairs),
        scheduler(registry, repairs, dispatcher, access),
        cascades(registry.source(), repairs, dispatcher, scheduler, races, spellings, access.connection),
        rows(registry, repairs, dispatcher, cascades),
        indirect(registry, repairs, access.connection, server),
        hidden_cascades(registry, repairs) {}

  dispatch::RepairQueue repairs;
  dispatch::Dispatcher dispatcher;
  sync::Scheduler scheduler;
  cascade::Cascades cascades;
  RowEvents rows;
  IndirectWrites indirect;
  HiddenCascades hidden_cascades;
};

Replay::Replay(const catalog::Source& source, std::string server, schema::Dialect dialect, sync::SourceAccess access)
    : source_(source),
      server_(std::move(server)),
      dialect_(std::move(dialect)),
      access_(std::move(access)),
      prepared_(source.id, dialect_),
      races_(source.id, dialect_),
      coverage_(source, dialect_, access_.connection),
      spellings_(access_.connection),
      registry_(source) {}

Replay::~Replay() = default;

dispatch::TableRegistry& Replay::registry() { return registry_; }
dispatch::RepairQueue& Replay::repairs() { return loaded_->repairs; }
dispatch::Dispatcher& Replay::dispatcher() { return loaded_->dispatcher; }
sync::Scheduler& Replay::scheduler() { return loaded_->scheduler; }

bool Replay::load() {
  assert(pg::in_transaction());
  const auto asked = loaded_ ? loaded_->cascades.lacking_lookups() : std::set<schema::TableName>();
  unload();
  registry_.refresh(asked);
  // Planning may create or drop shadow key tables, which the registry must then read. The second time that is so that
  // those just dropped get no changes.
  is_complete_ = false;
  for (int tries = 0; tries < 2 && !is_complete_; ++tries) {
    is_complete_ = cascade::plan_lookups(registry_, asked) == cascade::Plan::kReady;
    if (!is_complete_) registry_.refresh({});
  }
  loaded_ = std::make_unique<Loaded>(registry_, access_, dialect_, races_, spellings_);
  is_complete_ = is_complete_ && !registry().has_waiting_targets();
  if (keeps_history_) coverage_.note_reload();
  keeps_history_ = registry().keeps_history();
  if (keeps_history_) coverage_.note_reload();
  return is_complete_;
}

void Replay::unload() {
  if (!loaded_) return;
  flush();
  repairs().save();
  scheduler().save();
  loaded_.reset();
}

bool Replay::wants(std::string_view database, std::string_view table) {
  return registry().find(database, table) != nullptr || loaded_->indirect.is_part_of_tracked_merge(database, table) ||
         loaded_->hidden_cascades.needs_all_tables();
}

bool Replay::concerns(const decode::Transaction& transaction) const {
  return transaction.has_changes || transaction.outcome != decode::Transaction::Outcome::kCommit ||
         transaction.writes || transaction.incident || !transaction.rolled_back.empty();
}

void Replay::apply(decode::Transaction& transaction, const binlog::Format& format, const binlog::Position& end,
                   bool leaves_rows_to_copy) {
  assert(loaded_ && pg::in_transaction());
  has_followed_ddl_ = false;
  coverage_.advance_clock(pg::from_unix(transaction.committed_at));
  switch (transaction.outcome) {
    case decode::Transaction::Outcome::kCommit:
      apply_events(transaction, format, end, leaves_rows_to_copy);
      break;
    case decode::Transaction::Outcome::kXaPrepare:
      prepared_.keep(transaction, format, registry());
      break;
    case decode::Transaction::Outcome::kXaCommit:
      if (prepared_.load(transaction.xid, transaction.events)) {
        if (keeps_history_) note_prepared_scope(transaction, format);
        apply_events(transaction, format, end, leaves_rows_to_copy);
      } else {
        for (dispatch::Table& table : registry().tables()) {
          repairs().request_resync_from(table, end,
                                        "an XA transaction that was prepared before the stream began has committed");
        }
      }
      [[fallthrough]];
    case decode::Transaction::Outcome::kXaRollback:
      prepared_.forget(transaction.xid);
      break;
  }

  if (transaction.writes) loaded_->indirect.after_statements(*transaction.writes, end);
  for (const schema::TableName& name : transaction.rolled_back) {
    dispatch::Table* table = registry().find(name);
    if (table == nullptr || table->definition().engine == "innodb") continue;
    repairs().request_resync_from(*table, end,
                                  "a change was rolled back, which this table's engine may not have undone");
  }
  if (transaction.incident) {
    const std::string reason = "the source says that changes are missing from its binlog: " + *transaction.incident;
    catalog::log_event(source_.id, 0, catalog::EventKind::kBinlog, reason);
    reread({}, end, reason);
    load();
  }
  if (!loaded_->cascades.lacking_lookups().empty()) load();
  if (coverage_.has_news(repairs())) {
    flush();
    save_repair_requests();
    coverage_.after_transaction(end);
  }
}

void Replay::note_commit(const decode::Transaction& transaction) {
  coverage_.advance_clock(pg::from_unix(transaction.committed_at));
  races_.note_commit(transaction.rewrites, {transaction.committed_at / 1000000, transaction.connection_id});
}

void Replay::flush() { dispatcher().end_transaction(); }

void Replay::update_history_spans(const binlog::Position& applied) { coverage_.before_commit(registry(), applied); }

void Replay::save_repair_requests() {
  coverage_.note_requests(repairs());
  repairs().save();
  scheduler().save();
  races_.save();
}

void Replay::apply_events(const decode::Transaction& transaction, const binlog::Format& format,
                          const binlog::Position& end, bool leaves_rows_to_copy) {
  const std::string gtid = keeps_history_ ? binlog::to_string(transaction.gtid) : std::string();
  decode::RowStatement statement;
  values::ChangeSource change_source;
  change_source.committed_at = pg::from_unix(transaction.committed_at);
  change_source.binlog_file = end.file;
  change_source.binlog_offset = end.offset;
  change_source.gtid = gtid;
  change_source.effective_at = coverage_.advance_clock(change_source.committed_at);
  change_source.scope = transaction.scope.entries();
  change_source.connection_id = transaction.connection_id;

  transaction.events.for_each([&](std::string_view bytes) {
    pg::check_interrupts();
    const binlog::Event event = binlog::parse_event(bytes, format);
    const auto* rows = std::get_if<binlog::Rows>(&event);
    if (keeps_history_ || loaded_->indirect.watches_rows() || loaded_->hidden_cascades.watches_rows()) {
      const bool is_first = rows != nullptr && !statement.has_rows;
      if (is_first && keeps_history_ && may_store_text(statement, registry(), dialect_))
        change_source.statement = statement.sql;
      statement.take(event);
    }
    if (rows != nullptr) {
      if (rows->kind != binlog::Rows::Kind::kInsert) races_.begin_statement(binlog::parse_header(bytes).timestamp);
      if (has_followed_ddl_ && leaves_rows_to_copy) {
        loaded_->rows.pass_over(*rows, end, "its first rows could not be written together with its definition");
      } else {
        loaded_->rows.take(*rows, change_source, end);
      }
      if (!rows->statement_end) return;
      if (loaded_->indirect.watches_rows()) loaded_->indirect.after_rows(statement, end);
      if (loaded_->hidden_cascades.watches_rows()) loaded_->hidden_cascades.after_rows(statement, end);
      change_source.statement = {};
      statement.clear();
    } else if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
      loaded_->rows.take(*map, format, end);
    } else if (const auto* query = std::get_if<binlog::Query>(&event)) {
      apply_statement(*query, binlog::parse_header(bytes), format, change_source, end);
    }
  });
}

void Replay::apply_statement(const binlog::Query& query, const binlog::Header& header, const binlog::Format& format,
                             const values::ChangeSource& change_source, const binlog::Position& end) {
  const binlog::LoggedStatement logged = read_statement(query, format, dialect_);
  if (std::holds_alternative<schema::Write>(logged.statement)) {
    decode::StatementWrites writes;
    writes.add(query, logged);
    return loaded_->indirect.after_statements(writes, end);
  }
  loaded_->indirect.before_ddl(logged.statement, end);
  cascade::repair_after_unseen_keys(registry(), repairs(), logged.statement, end);
  const auto* alter = std::get_if<schema::AlterTable>(&logged.statement);
  const cascade::Moment start{header.timestamp, query.connection_id};
  if (alter != nullptr) races_.before_alter(registry(), repairs(), *alter, start, end);

  const std::string storable_sql = schema::redacted(logged.sql, catalog::source_exclusions(source_.id), logged.dialect);
  values::ChangeSource of_statement = change_source;
  of_statement.cause = values::Cause::kTruncate;
  of_statement.connection_id = query.connection_id;
  of_statement.statement = storable_sql;
  ddl::Context context = context_at(end, of_statement);
  context.dialect = logged.dialect;
  context.time_zone = query.time_zone;
  context.doubtful = query.error_code != 0 || header.thread_specific();
  context.committed_at = change_source.committed_at;
  if (!ddl::concerns(context, logged.statement)) return;
  if (source_.on_ddl == catalog::OnDdl::kStop && source_.halted_at != binlog::to_string(end) &&
      ddl::needs_consent(context, logged.statement)) {
    throw PauseForDdl{storable_sql};
  }

  std::optional<sync::Scheduler::Suspended> keyless_scan = scheduler().suspend();
  unload();
  const std::vector<schema::TableName> changed = ddl::follow(context, logged.statement, storable_sql);
  has_followed_ddl_ = true;
  const std::optional<schema::TableName> garbled =
      logged.garbled ? table_with_defaults(logged.statement) : std::nullopt;
  if (garbled && catalog::find_tracked(source_.id, *garbled)) {
    ddl::reread(context, {*garbled}, "its DDL holds bytes that are not text, or has lost characters");
  }
  load();
  loaded_->indirect.after_ddl(logged.statement, end);
  if (alter != nullptr) {
    const auto unchecked_until =
        query.foreign_key_checks() ? std::nullopt : std::optional(start.second + query.seconds);
    races_.after_alter(registry(), repairs(), *alter, start, unchecked_until, end);
  }
  if (keyless_scan && std::ranges::count(changed, keyless_scan->mapping.table) == 0)
    scheduler().resume(std::move(*keyless_scan));
}

void Replay::reread(const std::vector<schema::TableName>& names, const binlog::Position& position,
                    const std::string& reason) {
  unload();
  ddl::reread(context_at(position, sync::repair_change_source(values::Cause::kResync, position)), names, reason);
}

void Replay::check_old_definitions(const binlog::Position& position) {
  ddl::check_old_definitions(context_at(position, sync::repair_change_source(values::Cause::kResync, position)));
}

void Replay::mark_dropped(const binlog::Position& position) {
  for (const catalog::Mapping& mapping : catalog::dropped_with_marks_due(source_.id)) {
    if (const auto tracked = catalog::find_tracked(source_.id, mapping.table)) {
      context_at(position, sync::repair_change_source(values::Cause::kResync, position))
          .empty_target(mapping, tracked->table);
    }
  }
}

ddl::Context Replay::context_at(const binlog::Position& position, const values::ChangeSource& change_source) {
  const auto empty_target = [this, change_source](const catalog::Mapping& mapping, const schema::Table& table) {
    apply::Applier applier(source_, [](catalog::MappingId, const values::Row&) {});
    applier.add_writer(mapping, table).remove_all(change_source);
    applier.end_transaction();
    catalog::clear_replaced_keys(mapping.id);
    // The records just written include the rows that were only kept, so they must not be counted.
    if (mapping.history != 0 && mapping.on_delete == catalog::OnDelete::kIgnore) history::restart_track(mapping);
    if (mapping.on_delete == catalog::OnDelete::kSoft) catalog::settle_marks(mapping.id);
  };
  return {source_, access_.connection, server_, position, empty_target, lookahead_, dialect_};
}

}  // namespace cdc::replay
