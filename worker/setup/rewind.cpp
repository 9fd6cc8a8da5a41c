// A definition that was read now serves for earlier rows only if no DDL lies between: a table map does not show that
// two columns of one type have swapped places. So the binlog is searched from the stored position to where the
// definition was read. DDL before the table's first row, such as its CREATE TABLE, does no harm and is passed over.
#include "worker/setup/rewind.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "worker/binlog/charset.h"
#include "worker/binlog/event.h"
#include "worker/catalog/ancestors.h"
#include "worker/pg/error.h"
#include "worker/schema/statement.h"
#include "worker/source/server.h"
#include "worker/source/stream.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using schema::TableName;

// Whether a statement may change what the name stands for.
struct Redefines {
  const TableName& name;

  bool operator()(const schema::CreateTable& create) const { return create.name == name && !create.if_not_exists; }
  bool operator()(const schema::AlterTable& alter) const { return alter.name == name || alter.new_name == name; }
  bool operator()(const schema::RenameTables& rename) const {
    return std::ranges::any_of(rename.steps, [&](const auto& step) { return step.from == name || step.to == name; });
  }
  bool operator()(const schema::DropTables& drop) const { return std::ranges::count(drop.names, name) > 0; }
  bool operator()(const schema::DropDatabase& drop) const { return drop.name == name.database; }
  bool operator()(const schema::CreateDatabase& create) const {
    return create.or_replace && create.name == name.database;
  }
  bool operator()(const schema::Unreadable& text) const { return std::ranges::count(text.tables, name) > 0; }
  bool operator()(const auto& /*other*/) const { return false; }
};

struct Search {
  catalog::Tracked tracked;
  binlog::Position holds_from;
  bool has_rows = false;
};

schema::Statement read_statement(const binlog::Query& query, schema::Dialect dialect) {
  dialect.sql_mode = query.sql_mode;
  dialect.database = query.database;
  const std::string_view charset = binlog::charset_of_collation(query.client_collation, dialect.flavor);
  binlog::Arena arena;
  return schema::parse_statement(
      binlog::CharsetConverter(charset.empty() ? "utf8mb4" : charset).to_utf8(query.sql, arena).text, dialect);
}

void meet_statement(std::vector<Search>& searches, const schema::Statement& statement, const binlog::Position& end) {
  for (auto& search : searches) {
    const TableName& name = search.tracked.table.name;
    if (end > search.tracked.read_at) continue;
    const auto* create = std::get_if<schema::CreateTable>(&statement);
    const bool first_create = create != nullptr && create->name == name && !search.has_rows;
    if (!first_create && !std::visit(Redefines{name}, statement)) continue;
    if (search.has_rows) {
      const std::string position = binlog::to_string(end);
      throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                      "the definition of " + schema::display(name) + " has changed since the source's position",
                      "The statement that ends at " + position + " changed it, so the rows before that cannot be read.",
                      "Add the table with snapshot => true, or add a source with start_from => '" + position + "'.");
    }
    search.holds_from = end;
  }
}

}  // namespace

void rewind_tracked(const catalog::Source& source, source::Connection& connection, const TableName& name) {
  const source::Checkpoint start = catalog::load_checkpoint(source.id);
  const source::Continuity continuity = source::continuity(connection, start);
  if (continuity.kind != source::Continuity::Kind::kContinues) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "the binlog cannot be read from the source's position: " + continuity.reason, "",
                    "Add the table with snapshot => true.");
  }

  std::vector<Search> searches;
  binlog::Position last = start.position;
  for (auto& tracked : catalog::with_ancestors(source.id, name)) {
    if (tracked.read_server != start.server || tracked.read_at <= start.position) continue;
    last = std::max(last, tracked.read_at);
    searches.push_back({std::move(tracked), start.position});
  }
  if (searches.empty()) return;

  const schema::Dialect dialect = source::describe(connection).dialect;
  source::Stream stream(connection.options(), start, {.follow = false}, {});
  while (const source::StreamEvent* next = stream.wait(pg::check_interrupts)) {
    if (next->end > last) break;
    pg::check_interrupts();
    const binlog::Event event = binlog::parse_event(next->bytes, *next->format);
    if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
      for (auto& search : searches) {
        const TableName& table = search.tracked.table.name;
        if (table.table == map->table && table.database == map->database) search.has_rows = true;
      }
    } else if (const auto* query = std::get_if<binlog::Query>(&event); query != nullptr && query->sql != "BEGIN") {
      meet_statement(searches, read_statement(*query, dialect), next->end);
    }
  }
  for (auto& search : searches) {
    search.tracked.read_at = search.holds_from;
    catalog::store_tracked(source.id, search.tracked);
  }
}

}  // namespace cdc::setup
