// A definition that was read now is valid for earlier rows only if no DDL lies in between: a Table_map event does not
// show that two columns of one type have swapped places. So the binlog is searched from the stored position to where
// the definition was read. DDL before the table's first row, such as its CREATE TABLE, is harmless and is skipped,
// unless the target has rows that it would have changed. A later ALTER of indexes alone is undone in the stored
// definition, since the worker will apply it again.
#include "worker/setup/rewind.h"

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

#include "worker/binlog/logged_statement.h"
#include "worker/catalog/ancestors.h"
#include "worker/pg/error.h"
#include "worker/schema/alter.h"
#include "worker/schema/redefinition.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"
#include "worker/source/stream.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using schema::TableName;

struct Alteration {
  schema::AlterTable statement;
  schema::Dialect dialect;
  binlog::Position end;
};

struct Search {
  catalog::Tracked tracked;
  binlog::Position holds_from;
  bool has_rows = false;
  bool may_have_rows = false;                // by a write that was logged as a statement
  std::vector<Alteration> alterations = {};  // of indexes, since the first row
};

pg::Error changed_since(const TableName& name, const binlog::Position& end) {
  const std::string position = binlog::to_string(end);
  return {ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
          "the definition of " + schema::display(name) + " has changed since the source's position",
          "The statement that ends at " + position + " changed it, so the rows before that cannot be read.",
          "Add the table with snapshot => true, or add a source with start_from => '" + position + "'."};
}

bool alters_only_indexes(const schema::AlterTable& alter) {
  schema::Clauses rest = alter.clauses;
  rest.indexes.clear();
  rest.renamed_indexes.clear();
  std::erase_if(rest.drops, [](const auto& drop) { return drop.what == schema::DropClause::What::kIndex; });
  return rest.empty() && !alter.new_name && !alter.changes_rows;
}

std::optional<schema::Index> key_of(const schema::Table& table) {
  const schema::Index* key = schema::key_index(table);
  return key == nullptr ? std::nullopt : std::optional(*key);
}

// The definition before the statement. Nothing if rows may have had another key then, or other hidden columns.
std::optional<schema::Table> undo(const schema::Table& after, const Alteration& alteration) {
  const schema::Clauses& clauses = alteration.statement.clauses;
  const auto key = key_of(after);
  schema::Table before = after;
  auto& indexes = before.indexes;
  const auto named = [](const std::string& name) {
    return [&name](const schema::Index& index) { return pg_strcasecmp(index.name.c_str(), name.c_str()) == 0; };
  };
  for (const auto& clause : clauses.indexes) {
    const auto is_added = [&](const schema::Index& index) {
      if (!clause.index.name.empty()) return named(clause.index.name)(index);
      const auto column = [&](const schema::IndexPart& part) { return schema::find_column(after, part.column); };
      return index.kind == clause.index.kind && std::ranges::equal(index.parts, clause.index.parts, {}, column, column);
    };
    const auto added = std::find_if(indexes.rbegin(), indexes.rend(), is_added);
    if (added == indexes.rend()) return std::nullopt;
    indexes.erase(std::next(added).base());
  }
  for (const auto& rename : clauses.renamed_indexes) {
    const auto renamed = std::ranges::find_if(indexes, named(rename.to));
    if (renamed != indexes.end()) renamed->name = rename.from;
  }
  // What a dropped index was is not known. Only beside a primary key can it not have been the key.
  for (const auto& drop : clauses.drops) {
    if (!key || key->kind != schema::Index::Kind::kPrimary) return std::nullopt;
    indexes.push_back({drop.name, schema::Index::Kind::kPlain, key->parts});
  }
  if (key_of(before) != key || schema::hidden_columns(before) != schema::hidden_columns(after)) return std::nullopt;
  try {
    // Applying the statement again must give the source's present definition.
    schema::Altered again = schema::alter_table(before, alteration.statement, {alteration.dialect, {}, {}});
    if (!again.rewrite.empty() || again.table.columns != after.columns ||
        !std::ranges::is_permutation(again.table.indexes, after.indexes, {}, &schema::Index::name,
                                     &schema::Index::name)) {
      return std::nullopt;
    }
  } catch (const schema::Error&) {
    return std::nullopt;
  }
  return before;
}

void meet_statement(std::vector<Search>& searches, const binlog::LoggedStatement& logged, const binlog::Position& end) {
  for (auto& search : searches) {
    const TableName& name = search.tracked.table.name;
    if (end > search.tracked.read_at) continue;
    if (std::holds_alternative<schema::Write>(logged.statement)) search.may_have_rows = true;
    const auto* create = std::get_if<schema::CreateTable>(&logged.statement);
    const bool first_create = create != nullptr && create->name == name && !search.has_rows;
    if (!first_create && !schema::may_redefine(logged.statement, name)) continue;
    const auto* alter = std::get_if<schema::AlterTable>(&logged.statement);
    if (first_create) search.may_have_rows = create->as_select || (create->if_not_exists && search.may_have_rows);
    if (!search.has_rows && !search.may_have_rows) {
      search.holds_from = end;
    } else if (alter != nullptr && alters_only_indexes(*alter)) {
      search.alterations.push_back({*alter, logged.dialect, end});
    } else {
      throw changed_since(name, end);
    }
  }
}

catalog::Tracked rewound(Search search) {
  schema::Table& table = search.tracked.table;
  for (; !search.alterations.empty(); search.alterations.pop_back()) {
    auto before = undo(table, search.alterations.back());
    if (!before) throw changed_since(table.name, search.alterations.back().end);
    table = std::move(*before);
  }
  search.tracked.read_at = search.holds_from;
  return std::move(search.tracked);
}

}  // namespace

void rewind_tracked(const catalog::Source& source, source::Connection& connection, const TableName& name,
                    bool target_has_rows) {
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
    const bool has_rows = target_has_rows && tracked.table.name == name;
    searches.push_back({std::move(tracked), start.position, has_rows});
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
      meet_statement(searches, binlog::read_statement(*query, *next->format, dialect), next->end);
    }
  }
  for (auto& search : searches) catalog::store_tracked(source.id, rewound(std::move(search)));
}

}  // namespace cdc::setup
