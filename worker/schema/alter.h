// Applies a DDL statement to a tracked definition as the server applied it to the table. Where the outcome depends on
// something that the statement does not tell, these functions throw Error: the caller then reads the definition from
// the source.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "worker/schema/statement.h"

namespace cdc::schema {

// The session state that a statement's outcome can depend on. The functions may query the source, so each is called
// only if needed.
struct SessionSettings {
  Dialect dialect;
  std::function<std::optional<Charset>()> database_charset;
  // Turns "2030-01-02 03:04:05" from the session's time zone into UTC. If unset, the session is in UTC.
  std::function<std::optional<std::string>(const std::string&)> to_utc;
  // The collation that the session gives to a character set that is named without one, if it is not the built-in one.
  std::function<std::optional<std::string>(const std::string&)> default_collation{};
};

struct Altered {
  Table table;
  // For each column of the new table, its place in the old one; unset for one that was added. An old column that
  // is not named here was dropped.
  std::vector<std::optional<std::size_t>> origins;
  // Why rows may now differ by more than initial_value() in each added column, and the NULLs and zeros that
  // replaces_nulls() and replaces_zeros() tell of. Empty if they cannot.
  std::string rewrite;
};

// Builds a table from clauses that are complete and exact, as those of SHOW CREATE TABLE are.
Table define_table(const TableName& name, const Clauses& clauses, const SessionSettings& session);
// Not for LIKE or AS SELECT.
Table create_table(const CreateTable& statement, const SessionSettings& session);
Table create_like(const TableName& name, const Table& model);
// Leaves new_name to rename_table().
Altered alter_table(const Table& table, const AlterTable& statement, const SessionSettings& session);
// Foreign keys that were named after the table are renamed with it. Those that refer to it are left as they are.
Table rename_table(Table table, const TableName& name);

// What the rows that a table already has get in an added column: NULL or a constant. Unset if it is not known.
std::optional<Default> initial_value(const Column& column);

// Whether each value of a column is the same number, text or time after the column was redefined, apart from these two:
bool keeps_values(const Column& before, const Column& after, const Dialect& dialect);
// NOT NULL gives NULLs a value, where a strict sql_mode does not make the server refuse it.
bool replaces_nulls(const Column& before, const Column& after, const Dialect& dialect);
// AUTO_INCREMENT gives zeros the next number.
bool replaces_zeros(const Column& before, const Column& after);

}  // namespace cdc::schema
