// The parts of the DDL grammar that the parser's files share. Each takes its clause from the tokens or throws Error.
#pragma once

#include <string>

#include "worker/schema/statement.h"
#include "worker/schema/tokens.h"

namespace cdc::schema {

// parse_column.cpp
Literal parse_default(Tokens& in);
Remark parse_comment(Tokens& in);  // after the word COMMENT
// From the type on. Keys that the column declares are added to the clauses; the column is not.
void parse_column(Tokens& in, const TableName& table, ColumnClause& column, Clauses& clauses);

// parse_keys.cpp
bool accept_key(Tokens& in, const TableName& table, Clauses& clauses);  // an index or a constraint of any kind
void parse_index_parts(Tokens& in, Index& index);                       // with the options around them
void parse_references(Tokens& in, const TableName& table, ForeignKey& key);

// parse_table.cpp; the first two begin after the word TABLE.
CreateTable parse_create(Tokens& in);
AlterTable parse_alter(Tokens& in);
bool accept_charset(Tokens& in, Charset& charset);
void skip_wait(Tokens& in);

[[noreturn]] inline void refuse_versioning() {
  throw Error(
      "system-versioned tables are not supported, because their deletes and history rows are logged as ordinary "
      "updates and inserts; ALTER TABLE ... DROP SYSTEM VERSIONING makes the table an ordinary one");
}

}  // namespace cdc::schema
