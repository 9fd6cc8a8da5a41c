// A definition that was read now serves for earlier rows only if no DDL lies between: a table map does not show that
// two columns of one type have swapped places. So the binlog is searched from the stored position to where the
// definition was read. DDL before the table's first row, such as its CREATE TABLE, does no harm and is passed over.
#include "worker/setup/rewind.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "worker/binlog/logged_statement.h"
#include "worker/catalog/ancestors.h"
#include "worker/pg/error.h"
#include "worker/schema/redefinition.h"
#include "worker/source/server.h"
#include "worker/source/stream.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using schema::TableName;

struct Search {
  catalog::Tracked tracked;
  binlog::Position holds_from;
  bool has_rows = false;
};

void meet_statement(std::vector<Search>& searches, const schema::Statement& statement, const binlog::Position& end) {
  for (auto& search : searches) {
    const TableName& name = search.tracked.table.name;
    if (end > search.tracked.read_at) continue;
    const auto* create = std::get_if<schema::CreateTable>(&statement);
    const bool first_create = create != nullptr && create->name == name && !search.has_rows;
    if (!first_create && !schema::may_redefine(statement, name)) continue;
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
      meet_statement(searches, binlog::read_statement(*query, *next->format, dialect).statement, next->end);
    }
  }
  for (auto& search : searches) {
    search.tracked.read_at = search.holds_from;
    catalog::store_tracked(source.id, search.tracked);
  }
}

}  // namespace cdc::setup
