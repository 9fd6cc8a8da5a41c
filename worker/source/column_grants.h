// A table's definition for an account that has grants by column only, to which the server refuses SHOW CREATE TABLE.
// It is put together from information_schema and SHOW INDEX, and says what it lacks (schema::ColumnGrants).
//
// The result is good enough to replicate the granted columns, or else there is none: the key that identifies a row,
// and the columns of every cascading foreign key that the server lists, must be granted.
#pragma once

#include <optional>
#include <string>

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::source {

struct GrantedDefinition {
  // For schema::parse_create_table. information_schema garbles some defaults, so all but NULL are given as expressions.
  std::string create_table;
  schema::ColumnGrants grants;
};

// Nothing for a view or a sequence. Throws an Error of kind kDenied, with the GRANT to run, if the grants fall short.
// Like SHOW CREATE TABLE, it waits for DDL that holds the table's metadata lock.
std::optional<GrantedDefinition> read_granted_definition(Connection& connection, const schema::TableName& name);

}  // namespace cdc::source
