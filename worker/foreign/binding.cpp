// A column is found by its option column_name, or else by its own name. MySQL ignores the case of either.
#include "worker/foreign/binding.h"

#include <algorithm>

#include "worker/catalog/foreign_server.h"
#include "worker/foreign/options.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/source/server.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_attribute.h>
#include <catalog/pg_type_d.h>
#include <foreign/foreign.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
}

namespace cdc::foreign {
namespace {

RemoteTable read_or_explain(Session& session, Oid relation, const schema::TableName& name, Definition definition) {
  source::Connection& connection = session.connection();
  try {
    if (definition == Definition::kLocked) {
      connection.query("START TRANSACTION");
      connection.query("SELECT 1 FROM " + schema::quote(name) + " LIMIT 0");
    }
    return read_remote_table(connection, name);
  } catch (const source::Error& error) {
    if (error.kind() == source::Error::Kind::kChanged) {
      throw pg::Error(ERRCODE_UNDEFINED_TABLE, "MySQL has no table " + schema::quote(name),
                      "Foreign table " + pg::relation_name(relation) + " reads it.",
                      "Set the foreign table's options \"database\" and \"table\" to the names as MySQL spells them.");
    }
    if (error.kind() != source::Error::Kind::kDenied) throw;
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "the MySQL account may not read table " + schema::display(name),
                    std::string(error.what()) + ".",
                    "Check the name, or run on MySQL: GRANT SELECT ON " + schema::quote(name) + " TO " +
                        source::account(connection) + ";");
  }
}

BoundColumn declared_column(Oid relation, int attribute) {
  const FormData_pg_attribute form = pg::call([&] {
    HeapTuple tuple = SearchSysCacheAttNum(relation, static_cast<int16>(attribute));
    if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for attribute %d of %u", attribute, relation);
    FormData_pg_attribute copy{};
    memcpy(&copy, GETSTRUCT(tuple), ATTRIBUTE_FIXED_PART_SIZE);
    ReleaseSysCache(tuple);
    return copy;
  });
  BoundColumn column;
  column.attribute = attribute;
  column.name = NameStr(form.attname);
  column.type = {form.atttypid, form.atttypmod};
  column.base_type = pg::call([&] { return getBaseType(form.atttypid); });
  column.not_null = form.attnotnull;
  return column;
}

const RemoteColumn& remote_column(const RemoteTable& table, Oid relation, const BoundColumn& column) {
  const std::string option = column_option(relation, column.attribute);
  const std::string& name = option.empty() ? column.name : option;
  auto found = std::ranges::find(table.columns, name, &RemoteColumn::name);
  if (found == table.columns.end()) {
    found = std::ranges::find_if(table.columns, [&](const auto& each) { return schema::same_name(each.name, name); });
  }
  if (found != table.columns.end()) return *found;
  throw pg::Error(ERRCODE_UNDEFINED_COLUMN,
                  "MySQL's table " + schema::display(table.name) + " has no column " + schema::quote(name),
                  "Column " + pg::quote_name(column.name) + " of foreign table " + pg::relation_name(relation) +
                      " reads it. MySQL does not show a column on which the account has no privilege.",
                  "Drop the column, set its option \"column_name\", or drop the foreign table and import it again.");
}

}  // namespace

const BoundColumn* Binding::find(int attribute) const {
  const auto found = std::ranges::find(columns, attribute, &BoundColumn::attribute);
  return found == columns.end() ? nullptr : &*found;
}

std::unique_ptr<Session> session_for(Oid relation, Oid role) {
  const ::ForeignServer* server = pg::call([&] { return GetForeignServer(GetForeignTable(relation)->serverid); });
  // The owner's, not the reader's: USAGE would let a reader make foreign tables for all else that the account can read.
  catalog::require_usage(catalog::find_server(server->servername).value(), pg::relation_owner(relation));
  return Session::take(server->serverid, role);
}

Binding bind_columns(Session& session, Oid relation, const std::vector<int>& attributes, Definition definition) {
  const TableOptions options = table_options(relation);
  Binding binding{read_or_explain(session, relation, options.table, definition), {}};
  for (const int attribute : attributes) {
    BoundColumn& column = binding.columns.emplace_back(declared_column(relation, attribute));
    column.remote = parse_column(binding.table, remote_column(binding.table, relation, column));
    column.in_view = binding.table.is_view;
    // SHOW COLUMNS calls MariaDB's JSON a LONGTEXT.
    column.remote.is_json = column.base_type == JSONBOID && column.remote.type == schema::Type::kText &&
                            column.remote.length == UINT32_MAX &&
                            binding.table.dialect.flavor == schema::Flavor::kMariaDb;
    if (column.remote.type == schema::Type::kDateTime && column.base_type == TIMESTAMPTZOID) {
      column.time_zone = options.time_zone;
    }
  }
  return binding;
}

}  // namespace cdc::foreign
