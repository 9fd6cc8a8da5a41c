// A renamed table keeps its Period object, so a definition that is read under the new name also serves the old one.
#include "worker/inspect/schema_history.h"

#include <algorithm>
#include <utility>

namespace cdc::inspect {
namespace {

bool may_change_columns(const schema::Clauses& clauses) {
  return !clauses.columns.empty() || !clauses.renamed_columns.empty() || clauses.convert ||
         std::ranges::count(clauses.drops, schema::DropClause::What::kColumn, &schema::DropClause::what) > 0;
}

}  // namespace

SchemaHistory::SchemaHistory(binlog::Position start, DatabaseCharset present_charset)
    : start_(std::move(start)), present_charset_(std::move(present_charset)) {}

void SchemaHistory::anchor(schema::Table table, const binlog::Position& earliest, const binlog::Position& latest) {
  anchors_.emplace(latest, Anchor{std::move(table), earliest});
}

void SchemaHistory::advance_to(const binlog::Position& position) {
  while (!anchors_.empty() && anchors_.begin()->first <= position) {
    Anchor anchor = std::move(anchors_.extract(anchors_.begin()).mapped());
    const Entry& entry = current(anchor.table.name);
    if (entry.from > anchor.earliest) continue;
    entry.period->table = std::move(anchor.table);
    entry.period->refuted = nullptr;
  }
}

void SchemaHistory::take_rows(const schema::TableName& name, const binlog::Position& end) {
  current(name).period->last_rows = end;
}

void SchemaHistory::take_statement(const binlog::LoggedStatement& logged, bool is_uncertain,
                                   const binlog::Position& end) {
  advance_to({end.file, end.offset - 1});
  now_ = end;
  const schema::Statement& statement = logged.statement;
  is_uncertain = is_uncertain || logged.garbled;
  if (const auto* created = std::get_if<schema::CreateTable>(&statement)) {
    create(*created, logged.dialect, is_uncertain);
  } else if (const auto* altered = std::get_if<schema::AlterTable>(&statement)) {
    alter(*altered, logged.dialect, is_uncertain);
  } else if (const auto* renamed = std::get_if<schema::RenameTables>(&statement)) {
    for (const auto& step : renamed->steps) {
      if (is_uncertain) begin(step.from);
      rename(step.from, step.to);
    }
  } else if (const auto* dropped = std::get_if<schema::DropTables>(&statement)) {
    for (const schema::TableName& name : dropped->names) begin(name);
  } else if (const auto* unreadable = std::get_if<schema::Unreadable>(&statement)) {
    for (const schema::TableName& name : unreadable->tables) begin(name);
  } else if (const auto* gone = std::get_if<schema::DropDatabase>(&statement)) {
    change_database(gone->name, true);
  } else if (const auto* made = std::get_if<schema::CreateDatabase>(&statement); made != nullptr && made->or_replace) {
    change_database(made->name, true);
  } else if (const auto* changed = std::get_if<schema::AlterDatabase>(&statement)) {
    change_database(changed->name, false);
  }
}

void SchemaHistory::create(const schema::CreateTable& statement, const schema::Dialect& dialect, bool is_uncertain) {
  // CREATE TABLE IF NOT EXISTS is logged even if the table exists, and the worker keeps the definition of a dropped
  // table. So neither the statement nor an earlier definition can be trusted.
  if (statement.if_not_exists) {
    if (current(statement.name).period->table) begin(statement.name);
    return;
  }
  auto period = std::make_shared<Period>();
  try {
    if (statement.like && !is_uncertain) {
      const Period& model = *current(*statement.like).period;
      if (model.table) *period = {schema::create_like(statement.name, *model.table), model.refuted, {}};
    } else if (!statement.as_select && !is_uncertain) {
      period->table = schema::create_table(statement, session(dialect, statement.name.database, *period));
    }
  } catch (const schema::Error&) {
    period->table.reset();
  }
  begin(statement.name, std::move(period));
}

void SchemaHistory::alter(const schema::AlterTable& statement, const schema::Dialect& dialect, bool is_uncertain) {
  const PeriodPtr before = current(statement.name).period;
  if (before->table || may_change_columns(statement.clauses)) {
    auto period = std::make_shared<Period>(Period{std::nullopt, before->refuted, {}});
    try {
      if (before->table && !is_uncertain) {
        const std::string& database = statement.name.database;
        period->table = schema::alter_table(*before->table, statement, session(dialect, database, *period)).table;
      }
    } catch (const schema::Error&) {
      period->table.reset();
    }
    begin(statement.name, std::move(period));
  }
  if (statement.new_name) rename(statement.name, *statement.new_name);
}

void SchemaHistory::rename(const schema::TableName& from, const schema::TableName& to) {
  PeriodPtr period = current(from).period;
  begin(from);
  begin(to, std::move(period));
}

void SchemaHistory::change_database(const std::string& database, bool drops_tables) {
  if (const auto assumed = assumptions_.extract(database)) *assumed.mapped() = true;
  if (!drops_tables) return;
  for (auto next = entries_.lower_bound({database, ""}); next != entries_.end(); ++next) {
    if (next->first.database != database) break;
    begin(next->first);
  }
}

schema::SessionSettings SchemaHistory::session(const schema::Dialect& dialect, const std::string& database,
                                               Period& period) {
  const auto charset = [this, &database, &period] {
    std::shared_ptr<bool>& refuted = assumptions_[database];
    if (!refuted) refuted = std::make_shared<bool>(false);
    if (period.refuted && period.refuted != refuted) return std::optional<schema::Charset>();
    period.refuted = refuted;
    return present_charset_(database);
  };
  return {dialect, charset, {}};  // the time zone bears only on defaults
}

SchemaHistory::Entry& SchemaHistory::current(const schema::TableName& name) {
  std::vector<Entry>& entries = entries_[name];
  if (entries.empty()) entries.push_back({start_, std::make_shared<Period>()});
  return entries.back();
}

void SchemaHistory::begin(const schema::TableName& name, PeriodPtr period) {
  entries_[name].push_back({now_, std::move(period)});
}

std::vector<schema::TableName> SchemaHistory::written_since(const binlog::Position& position) const {
  std::vector<schema::TableName> names;
  for (const auto& [name, entries] : entries_) {
    if (entries.back().period->last_rows > position) names.push_back(name);
  }
  return names;
}

const schema::Table* SchemaHistory::find(const schema::TableName& name, const binlog::Position& end) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return nullptr;
  const auto later = std::ranges::upper_bound(found->second, end, {}, &Entry::from);
  return later == found->second.begin() ? nullptr : std::prev(later)->period->known();
}

}  // namespace cdc::inspect
