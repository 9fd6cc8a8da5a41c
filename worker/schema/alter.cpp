// The clauses of one ALTER do not run one after the other. All old names refer to the table as it was; columns are
// first dropped or redefined in place, and only then added and moved, with AFTER naming the new names.
#include "worker/schema/alter.h"

#include <algorithm>
#include <utility>

#include "worker/schema/charsets.h"
#include "worker/schema/columns.h"
#include "worker/schema/defaults.h"
#include "worker/schema/keys.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

// Above what any server allows. They bound the work for a statement that no server would have run.
constexpr std::size_t kMostColumns = 8192;
constexpr std::size_t kMostKeys = 512;

struct ColumnEntry {
  Column column;
  std::optional<std::size_t> origin;
  const ColumnClause* clause = nullptr;  // set if the statement defines the column anew
};

struct Layout {
  std::vector<ColumnEntry> entries;
  std::vector<std::string> skipped;  // by IF [NOT] EXISTS

  auto by_name(std::string_view name) {
    return std::ranges::find_if(entries, [&](const ColumnEntry& entry) { return same_name(entry.column.name, name); });
  }
};

[[noreturn]] void unknown_column(const std::string& name) { throw Error("column " + quote(name) + " is not known"); }

// Null if a conditional clause names a column that is not there.
ColumnEntry* old_entry(Layout& layout, const Table& table, const std::string& name, bool conditional) {
  const auto place = find_column(table, name);
  const auto found = std::ranges::find(layout.entries, place, &ColumnEntry::origin);
  if (place && found != layout.entries.end()) return &*found;
  if (place || !conditional) unknown_column(name);
  return nullptr;
}

void place_column(Layout& layout, const Table& table, const ColumnClause& clause) {
  ColumnEntry entry{clause.column, std::nullopt, &clause};
  if (clause.replaces) {
    const auto found = std::ranges::find(layout.entries, &clause, &ColumnEntry::clause);
    if (found == layout.entries.end()) {
      if (layout.by_name(*clause.replaces) != layout.entries.end()) throw Error("a column is defined twice");
      return layout.skipped.push_back(clause.column.name);
    }
    if (!clause.after) return;
    entry = std::move(*found);
    layout.entries.erase(found);
  } else if (clause.conditional &&
             (find_column(table, clause.column.name) || layout.by_name(clause.column.name) != layout.entries.end())) {
    return layout.skipped.push_back(clause.column.name);
  }
  auto place = clause.after ? layout.entries.begin() : layout.entries.end();
  if (clause.after && !clause.after->empty()) {
    place = layout.by_name(*clause.after);
    if (place == layout.entries.end()) unknown_column(*clause.after);
    ++place;
  }
  layout.entries.insert(place, std::move(entry));
}

Layout lay_out(const Table& table, const Clauses& clauses, const SessionSettings& session) {
  Layout layout;
  for (const Column& column : table.columns) layout.entries.push_back({column, layout.entries.size()});
  for (const DropClause& drop : clauses.drops) {
    if (drop.what != DropClause::What::kColumn) continue;
    if (const ColumnEntry* entry = old_entry(layout, table, drop.name, drop.conditional)) {
      layout.entries.erase(layout.entries.begin() + (entry - layout.entries.data()));
    }
  }
  for (const ColumnClause& clause : clauses.columns) {
    if (ColumnEntry* entry =
            clause.replaces ? old_entry(layout, table, *clause.replaces, clause.conditional) : nullptr) {
      if (entry->clause != nullptr) throw Error("a column is defined twice");
      entry->column = clause.column;
      entry->clause = &clause;
    }
  }
  for (const RenameClause& rename : clauses.renamed_columns) {
    if (ColumnEntry* entry = old_entry(layout, table, rename.from, rename.conditional)) {
      if (entry->clause != nullptr) throw Error("a column is defined twice");
      entry->column.name = rename.to;
    }
  }
  for (const AttributeClause& clause : clauses.attributes) {
    ColumnEntry* entry = old_entry(layout, table, clause.column, clause.conditional);
    if (entry == nullptr) continue;
    if (entry->clause != nullptr) throw Error("a column is defined twice");
    Column& column = entry->column;
    if (clause.invisible) {
      column.invisible = *clause.invisible;
    } else {
      column.default_value = clause.default_value ? resolve_default(column, *clause.default_value, session) : Default{};
    }
  }
  for (const ColumnClause& clause : clauses.columns) place_column(layout, table, clause);
  return layout;
}

Charset database_charset(const SessionSettings& session) {
  const auto charset = session.database_charset ? session.database_charset() : std::nullopt;
  if (!charset) throw Error("the database's character set at that time is not known");
  return resolve_charset(*charset, {}, session);
}

Charset table_charset(const Table& table, const Charset& written, const SessionSettings& session) {
  if (written.name == "default") {
    Charset inherited = database_charset(session);
    // Since 10.9, MariaDB takes only the character set from the database, with its built-in collation.
    const Dialect& dialect = session.dialect;
    if (dialect.flavor == Flavor::kMariaDb && dialect.version >= 100900) {
      inherited.collation = default_collation(inherited.name, dialect);
    }
    return resolve_charset({"", written.collation}, inherited, session);
  }
  const Charset charset = resolve_charset(written, {table.charset, table.collation}, session);
  return charset.name.empty() ? resolve_charset(written, database_charset(session), session) : charset;
}

void define_columns(Altered& altered, Layout& layout, const Clauses& clauses, const SessionSettings& session) {
  Table& table = altered.table;
  const Charset charset{table.charset, table.collation};
  table.columns.clear();
  bool first_timestamp = true;
  for (ColumnEntry& entry : layout.entries) {
    if (entry.clause != nullptr) {
      if (clauses.convert && !(entry.column.charset.empty() && entry.column.collation.empty())) {
        throw Error("a column has its own character set in a statement that converts the table");
      }
      entry.column = resolve_column(*entry.clause, charset, first_timestamp, session);
    } else if (clauses.convert) {
      convert_column(entry.column, charset);
    }
    if (find_column(table, entry.column.name)) throw Error("there are two columns " + quote(entry.column.name));
    first_timestamp &= entry.column.type != Type::kTimestamp;
    table.columns.push_back(entry.column);
    altered.origins.push_back(entry.origin);
  }
  if (table.columns.empty()) throw Error("the table has no columns");
}

// Keys follow their columns' new names, and lose those that were dropped.
void carry_keys(const Table& old, Altered& altered) {
  Table& table = altered.table;
  const auto carry = [&](std::string& name) {
    const auto place = find_column(old, name);
    const auto found = std::ranges::find(altered.origins, place);
    if (place && found != altered.origins.end()) {
      name = table.columns[found - altered.origins.begin()].name;
      return true;
    }
    // The server matches by name, so a key passes to a column that is dropped and added again.
    const auto again = find_column(table, name);
    return again && !altered.origins[*again];
  };
  for (Index& index : table.indexes) {
    std::vector<IndexPart> parts;
    for (IndexPart& part : index.parts) {
      if (part.column.empty() || carry(part.column)) parts.push_back(part);
    }
    index.parts = std::move(parts);
  }
  std::erase_if(table.indexes, [](const Index& index) { return index.parts.empty(); });
  for (ForeignKey& key : table.foreign_keys) {
    std::ranges::for_each(key.columns, carry);
    if (key.parent == table.name) std::ranges::for_each(key.parent_columns, carry);
  }
}

std::string find_rewrite(const Table& old, const Altered& altered, const Layout& layout, const Dialect& dialect) {
  const Table& table = altered.table;
  if (table.engine != old.engine && table.engine != "innodb" && table.engine != "myisam" && table.engine != "aria") {
    return "the engine became " + table.engine;
  }
  const bool computes =
      std::ranges::any_of(table.columns, [](const Column& c) { return c.generated != Generated::kNo; });
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Column& after = table.columns[i];
    const std::string subject = "column " + quote(after.name);
    if (!altered.origins[i]) {
      if (!initial_value(after)) return subject + " was added with values that only the source knows";
      continue;
    }
    const Column& before = old.columns[*altered.origins[i]];
    if (layout.entries[i].clause != nullptr && after.generated != Generated::kNo) return subject + " was computed anew";
    if (!keeps_values(before, after, dialect)) {
      return subject + " went from " + type_text(before) + " to " + type_text(after) +
             " in a way that may change values";
    }
    // CONCAT(price) or a comparison can tell 1.5 from 1.50, and one collation from another.
    const bool same_type = before.type == after.type || (is_integer(before.type) && is_integer(after.type));
    const bool replaces = replaces_nulls(before, after, dialect) || replaces_zeros(before, after);
    if (computes && !(same_type && !replaces && before.scale == after.scale && before.collation == after.collation &&
                      before.charset == after.charset && before.labels.size() <= after.labels.size() &&
                      std::equal(before.labels.begin(), before.labels.end(), after.labels.begin()))) {
      return subject + " changed, and generated columns may depend on it";
    }
  }
  return "";
}

Altered apply(const Table& old, const Clauses& clauses, const SessionSettings& session) {
  if (clauses.columns.size() > kMostColumns || clauses.indexes.size() > kMostKeys) {
    throw Error("the statement has more columns or keys than a table can");
  }
  Altered altered{old, {}, {}};
  Table& table = altered.table;
  const Charset charset = table_charset(old, clauses.charset, session);
  table.charset = charset.name;
  table.collation = charset.collation;
  if (clauses.comment) table.comment = *clauses.comment;

  // MariaDB forgets USING HASH, and hashes only the keys that are too long without.
  for (Index& index : table.indexes) index.hashed &= clauses.empty();
  drop_keys(table, clauses);
  // A table with foreign keys cannot leave InnoDB, so the server must have ignored an engine that it does not have.
  if (!clauses.engine.empty() && table.foreign_keys.empty()) table.engine = clauses.engine;
  Layout layout = lay_out(old, clauses, session);
  define_columns(altered, layout, clauses, session);
  carry_keys(old, altered);
  add_keys(table, clauses, layout.skipped);
  add_foreign_keys(table, old, clauses, session.dialect);
  settle_keys(table, session.dialect);
  sort_indexes(table);
  std::ranges::for_each(table.columns, settle_default);
  altered.rewrite = find_rewrite(old, altered, layout, session.dialect);
  return altered;
}

void check_labels(const Table& table, const Clauses& clauses) {
  for (const ColumnClause& clause : clauses.columns) {
    const auto place = find_column(table, clause.column.name);
    for (const std::string& label : clause.column.labels) {
      if (place && !can_store(table.columns[*place].charset, label)) {
        throw Error("the server may have changed a label of column " + quote(clause.column.name));
      }
    }
  }
}

}  // namespace

Table define_table(const TableName& name, const Clauses& clauses, const SessionSettings& session) {
  Table empty;
  empty.name = name;
  empty.engine = "innodb";
  return apply(empty, clauses, session).table;
}

Table create_table(const CreateTable& statement, const SessionSettings& session) {
  if (statement.like || statement.as_select) throw Error("the statement does not list the table's columns");
  Table table = define_table(statement.name, statement.clauses, session);
  check_labels(table, statement.clauses);
  return table;
}

Table create_like(const TableName& name, const Table& model) {
  Table table = model;
  table.name = name;
  table.foreign_keys.clear();
  return table;
}

Altered alter_table(const Table& table, const AlterTable& statement, const SessionSettings& session) {
  if (table.column_grants && !statement.clauses.empty()) {
    throw Error("the MySQL account has grants by column, and sees only a part of the definition");
  }
  Altered altered = apply(table, statement.clauses, session);
  check_labels(altered.table, statement.clauses);
  if (statement.changes_rows) altered.rewrite = "rows were added or removed without row events";
  return altered;
}

Table rename_table(Table table, const TableName& name) {
  const std::string stem = table.name.table + "_ibfk_";
  for (ForeignKey& key : table.foreign_keys) {
    if (key.name.starts_with(stem)) key.name.replace(0, table.name.table.size(), name.table);
  }
  std::ranges::stable_sort(table.foreign_keys, {}, &ForeignKey::name);
  table.name = name;
  return table;
}

}  // namespace cdc::schema
