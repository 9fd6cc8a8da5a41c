// A binlog can only be read forwards. The search takes the newest file, and then twice as many each time, so that a
// recent change is found soon and a search of everything reads each file only a few times.
#include "worker/inspect/last_change.h"

#include <algorithm>
#include <set>

#include "worker/catalog/ancestors.h"
#include "worker/inspect/changelog.h"
#include "worker/pg/error.h"
#include "worker/source/dump.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/fmgrprotos.h>
}

namespace cdc::inspect {
namespace {

using schema::TableName;
using Kind = binlog::Rows::Kind;

// What a statement may have done to a table's rows.
struct Effect {
  const char* what = nullptr;        // a noun phrase; null if it did nothing
  const char* emptied_by = nullptr;  // if it removed all rows: the `cause` to report
};
struct EffectOn {
  const TableName& name;

  static Effect when(bool holds, const char* what, const char* emptied_by = nullptr) {
    return holds ? Effect{what, emptied_by} : Effect{};
  }
  Effect operator()(const schema::TruncateTable& it) const { return when(it.name == name, "a TRUNCATE", "truncate"); }
  Effect operator()(const schema::DropTables& it) const {
    return when(std::ranges::count(it.names, name) > 0, "a DROP TABLE", "drop");
  }
  Effect operator()(const schema::DropDatabase& it) const {
    return when(it.name == name.database, "a DROP DATABASE", "drop");
  }
  Effect operator()(const schema::CreateTable& it) const {
    return when(it.name == name && it.or_replace, "a CREATE OR REPLACE TABLE", "drop");
  }
  Effect operator()(const schema::AlterTable& it) const {
    return when(it.name == name || it.other == name || it.new_name == name, "an ALTER TABLE");
  }
  Effect operator()(const schema::RenameTables& it) const {
    const auto moves = [&](const auto& step) { return step.from == name || step.to == name; };
    return when(std::ranges::any_of(it.steps, moves), "a RENAME TABLE");
  }
  Effect operator()(const schema::Unreadable& it) const {
    return when(std::ranges::count(it.tables, name) > 0, "a statement that cannot be read");
  }
  Effect operator()(const schema::Write& /*it*/) const { return {"a write that was logged as a statement"}; }
  Effect operator()(const auto& /*other*/) const { return {}; }
};

class Search {
 public:
  Search(const schema::Table& table, const std::set<TableName>& ancestors, Datum key, bool existed,
         const ShowRow& show_row)
      : name_(table.name), ancestors_(ancestors), show_row_(show_row), key_(key), exists_(existed) {
    for (const std::size_t column : schema::key_columns(table)) key_names_.push_back(table.columns[column].name);
  }

  RowHistory run(Changelog& changelog) {
    changelog.read({[&](const LoggedChange& change) { return take_change(change), true; },
                    [&](const Stamp& stamp, const schema::Statement& statement) { take_statement(stamp, statement); },
                    [&](const Stamp& stamp) {
                      lacks_xa_rows_ = true;
                      history_.last_unseen = {stamp.position, "an XA transaction"};
                    }});
    return history_;
  }

  // Whether earlier files cannot change the outcome.
  bool is_final() const { return history_.last_change && !lacks_xa_rows_; }

 private:
  void take_change(const LoggedChange& change) {
    if (change.kind != Kind::kInsert && ancestors_.contains(change.name)) {
      history_.last_unseen = {change.stamp.position, "a cascade from " + schema::display(change.name)};
    }
    if (change.name != name_) return;
    const std::optional<bool> before = change.kind == Kind::kInsert ? false : has_key(change, change.before, {});
    const std::optional<bool> after =
        change.kind == Kind::kDelete ? false : has_key(change, change.after, change.before);
    if (after == true) {
      record(change.stamp, change.kind == Kind::kInsert ? "+I" : "+U", "change", show_row_(change, true));
    } else if (before == true) {
      record(change.stamp, change.kind == Kind::kDelete ? "-D" : "-U", "change", show_row_(change, false));
      history_.last_change->what = change.kind == Kind::kDelete ? "a DELETE" : "a change of its key";
    } else if (!before || !after) {
      history_.last_unseen = {change.stamp.position, "a change that cannot be decoded"};
    }
  }

  void take_statement(const Stamp& stamp, const schema::Statement& statement) {
    const Effect effect = std::visit(EffectOn{name_}, statement);
    if (effect.emptied_by != nullptr && exists_) {
      record(stamp, "-D", effect.emptied_by, std::nullopt);
      history_.last_change->what = effect.what;
    } else if (effect.what != nullptr && effect.emptied_by == nullptr) {
      history_.last_unseen = {stamp.position, effect.what};
    }
  }

  // Whether the image is of the traced row; nullopt if that cannot be determined. A key column that the image lacks is
  // taken from `earlier`.
  std::optional<bool> has_key(const LoggedChange& change, std::span<const binlog::Value> image,
                              std::span<const binlog::Value> earlier) const {
    if (change.table == nullptr) return std::nullopt;
    std::vector<binlog::Value> values(image.size());
    std::vector<std::size_t> columns;
    for (const std::string& name : key_names_) {
      const std::optional<std::size_t> i = schema::find_column(*change.table, name);
      if (!i) return std::nullopt;
      values[*i] = std::holds_alternative<binlog::Absent>(image[*i]) && !earlier.empty() ? earlier[*i] : image[*i];
      if (std::holds_alternative<binlog::Absent>(values[*i])) return std::nullopt;
      columns.push_back(*i);
    }
    try {
      const Datum key = change.converter->to_jsonb(change.converter->convert(values, columns));
      return pg::call([&] { return DatumGetBool(DirectFunctionCall2(jsonb_eq, key, key_)); });
    } catch (const values::StaleDefinition&) {
      return std::nullopt;
    }
  }

  void record(const Stamp& stamp, const char* op, const char* cause, const pg::Param& data) {
    const std::vector<pg::Record> json = pg::query(
        "SELECT jsonb_build_object('op', $1::text, 'cause', $2::text, 'data', $3::jsonb, "
        "'committed_at', $4::timestamptz, 'position', $5::text, 'gtid', $6::text)",
        {op, cause, data, pg::Param(TIMESTAMPTZOID, Int64GetDatum(stamp.committed_at)),
         binlog::to_string(stamp.position), stamp.gtid});
    exists_ = op[0] == '+';
    history_ = {{{{stamp.position, "a change"}, !exists_, json.at(0).text(0)}}, std::nullopt};
    lacks_xa_rows_ = false;
  }

  const TableName& name_;
  const std::set<TableName>& ancestors_;
  const ShowRow& show_row_;
  std::vector<std::string> key_names_;
  Datum key_;
  bool exists_;
  bool lacks_xa_rows_ = false;
  RowHistory history_;
};

decode::Assembler::Wanted table_and_ancestors(const schema::Table& table, const std::set<TableName>& ancestors) {
  return [&](std::string_view database, std::string_view name) {
    const auto is_it = [&](const TableName& other) { return other.table == name && other.database == database; };
    return is_it(table.name) || std::ranges::any_of(ancestors, is_it);
  };
}

}  // namespace

RowHistory search_binlog(const catalog::Source& source, source::Connection& connection, const schema::Table& table,
                         Datum key, bool existed, const ShowRow& show_row) {
  const std::set<TableName> ancestors = catalog::cascading_ancestors(source.id, table);
  Changelog::Request request;
  request.from.server = connection.identity();
  request.wanted = table_and_ancestors(table, ancestors);
  const std::vector<source::BinlogFile> files = source::binlog_files(connection);
  for (std::size_t count = 1;; count = std::min(2 * count, files.size())) {
    request.from.position = {files.at(files.size() - count).name, source::kFirstEventOffset};
    Changelog changelog(source, connection, request);
    Search search(table, ancestors, key, existed, show_row);
    RowHistory history = search.run(changelog);
    if (search.is_final() || count == files.size()) return history;
  }
}

RowHistory search_binlog_after(const catalog::Source& source, source::Connection& connection,
                               const schema::Table& table, Datum key, const source::Checkpoint& from) {
  const std::set<TableName> ancestors = catalog::cascading_ancestors(source.id, table);
  Changelog changelog(source, connection, {from, table_and_ancestors(table, ancestors)});
  const ShowRow show_nothing = [](const LoggedChange&, bool) { return pg::Param(std::nullopt); };
  return Search(table, ancestors, key, false, show_nothing).run(changelog);
}

}  // namespace cdc::inspect
