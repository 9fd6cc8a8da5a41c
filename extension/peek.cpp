// mysql_cdc.peek: the changelog as rows. It writes nothing, and takes no lock that the worker wants.
#include <set>

#include "extension/call.h"
#include "worker/catalog/connection_options.h"
#include "worker/inspect/changelog.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/source/dump.h"
#include "worker/source/start.h"
#include "worker/source/tables.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace cdc::extension {
namespace {

using Kind = binlog::Rows::Kind;

// With no table named, all but the server's own, whose rows may hold accounts' secrets.
decode::Assembler::Wanted wanted_tables(const Call& call, source::Connection& connection) {
  if (call.is_null("source_table")) {
    return [](std::string_view database, std::string_view /*table*/) { return database != "mysql"; };
  }
  schema::TableName name = call.table_name("source_table");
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

std::uint64_t count_rows(inspect::Changelog& changelog) {
  std::uint64_t rows = 0;
  changelog.read({[&](const inspect::LoggedChange& change) {
    rows += change.kind == Kind::kUpdate ? 2 : 1;
    return true;
  }});
  return rows;
}

void peek(Call& call) {
  const std::int64_t max_rows = call.integer("max_rows");
  if (max_rows < 1) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "max_rows must be at least 1, not " + std::to_string(max_rows), "",
                    "Leave it out to get 100 rows.");
  }
  const catalog::Source source = catalog::require_source(call.text("source"));
  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  source::require_usable(connection);
  const std::optional<std::string> since = call.optional_text("since");
  auto left = static_cast<std::uint64_t>(max_rows);
  inspect::Changelog changelog(source, connection,
                               {since ? source::resolve_start(connection, *since) : current_file(connection),
                                wanted_tables(call, connection), left, !since});

  std::uint64_t surplus = since ? 0 : std::max(count_rows(changelog), left) - left;
  std::set<std::string> undecoded;
  const auto add_row = [&](const inspect::LoggedChange& change, const char* op, bool after) {
    if (surplus > 0) {
      --surplus;
    } else if (left > 0) {
      --left;
      const std::string table = schema::display(change.name);
      const pg::Param data = inspect::image_json(change, after);
      if (data.is_null) undecoded.insert(table);
      call.add_row({op, table, data, pg::Param(TIMESTAMPTZOID, Int64GetDatum(change.stamp.committed_at)),
                    binlog::to_string(change.stamp.position), change.stamp.gtid});
    }
  };
  inspect::Changelog::Visitor visitor;
  visitor.change = [&](const inspect::LoggedChange& change) {
    if (change.kind != Kind::kInsert) add_row(change, change.kind == Kind::kUpdate ? "-U" : "-D", false);
    if (change.kind != Kind::kDelete) add_row(change, change.kind == Kind::kUpdate ? "+U" : "+I", true);
    return left > 0;
  };
  visitor.prepared_earlier = [](const inspect::Stamp& stamp) {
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

}  // namespace
}  // namespace cdc::extension

CDC_FUNCTION(cdc_peek) {
  const cdc::pg::AsRole caller(cdc::pg::current_role());
  cdc::extension::peek(call);
}
