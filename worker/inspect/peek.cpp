// Chooses the tables and the binlog range that peek shows. changelog.h reads them.
#include "worker/inspect/peek.h"

#include <set>

#include "worker/catalog/connection_options.h"
#include "worker/pg/error.h"
#include "worker/source/dump.h"
#include "worker/source/start.h"
#include "worker/source/tables.h"

namespace cdc::inspect {
namespace {

using Kind = binlog::Rows::Kind;

// With no table named, this is all but those of the database `mysql`, whose rows may hold password hashes.
decode::Assembler::Wanted wanted_tables(const PeekRequest& request, source::Connection& connection) {
  if (!request.table) {
    return [](std::string_view database, std::string_view /*table*/) { return database != "mysql"; };
  }
  schema::TableName name = *request.table;
  // The server may fold the name's case. A table that is gone may still have changes in the binlog.
  if (const source::TableResult result = source::read_tables(connection, {&name, 1}).at(0); result.found) {
    name = result.found->table.name;
  } else if (!result.error) {
    pg::notice("the source has no table " + schema::display(name) + " now");
  }
  return [name](std::string_view database, std::string_view table) {
    return table == name.table && database == name.database;
  };
}

source::Checkpoint current_file(source::Connection& connection) {
  source::Checkpoint start;
  start.position = {source::binlog_end(connection).file, source::kFirstEventOffset};
  start.server = connection.identity();
  return start;
}

std::uint64_t count_rows(Changelog& changelog) {
  std::uint64_t rows = 0;
  changelog.read({[&](const LoggedChange& change) {
    rows += change.kind == Kind::kUpdate ? 2 : 1;
    return true;
  }});
  return rows;
}

}  // namespace

void peek(const catalog::Source& source, const PeekRequest& request,
          const std::function<void(const PeekedRow&)>& emit) {
  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  source::require_usable(connection);
  const std::optional<std::string>& since = request.since;
  std::uint64_t left = request.max_rows;
  Changelog changelog(source, connection,
                      {since ? source::resolve_start(connection, *since) : current_file(connection),
                       wanted_tables(request, connection), left, !since});

  // The changelog holds whole transactions. To show only the last rows, count them all and skip the first ones.
  std::uint64_t surplus = since ? 0 : std::max(count_rows(changelog), left) - left;
  std::set<std::string> undecoded;
  const auto add_row = [&](const LoggedChange& change, const char* op, bool after) {
    if (surplus > 0) {
      --surplus;
    } else if (left > 0) {
      --left;
      const std::string table = schema::display(change.name);
      const pg::Param data = image_json(change, after);
      if (data.is_null) undecoded.insert(table);
      emit({op, table, data, change.stamp});
    }
  };
  Changelog::Visitor visitor;
  visitor.change = [&](const LoggedChange& change) {
    if (change.kind != Kind::kInsert) add_row(change, change.kind == Kind::kUpdate ? "-U" : "-D", false);
    if (change.kind != Kind::kDelete) add_row(change, change.kind == Kind::kUpdate ? "+U" : "+I", true);
    return left > 0;
  };
  visitor.prepared_earlier = [](const Stamp& stamp) {
    pg::notice("the XA transaction that commits at " + binlog::to_string(stamp.position) + " is not shown",
               "Its rows were logged when it was prepared. Give an earlier \"since\".");
  };
  changelog.read(visitor);
  for (const std::string& table : undecoded) {
    pg::warning("some changes of " + table + " are shown without data, since its definition at that time is not known",
                "Each such row stands for one event. Give a \"since\" before the table's CREATE TABLE, or after the "
                "last change of its columns; and let the account SELECT from it.");
  }
}

}  // namespace cdc::inspect
