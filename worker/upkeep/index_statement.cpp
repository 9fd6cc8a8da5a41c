// Indexes are compared as parse trees, since the text of a definition changes with the names of its columns.
#include "worker/upkeep/index_statement.h"

#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <catalog/pg_index.h>
#include <commands/defrem.h>
#include <nodes/nodeFuncs.h>
#include <parser/parse_utilcmd.h>
#include <parser/parser.h>
#include <storage/lmgr.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/syscache.h>
}

namespace cdc::upkeep {
namespace {

// The functions in this namespace run inside pg::call, so they may raise and must own nothing.

// As it was written. The relcache has it with constants folded.
Node* stored_index_tree(Relation index, AttrNumber field) {
  bool is_null = false;
  const Datum stored = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, field, &is_null);
  return is_null ? nullptr : static_cast<Node*>(stringToNode(TextDatumGetCString(stored)));
}

bool is_same_part(Relation index, int place, const Node* stored_expression, const IndexElem& part) {
  const Oid table = index->rd_index->indrelid;
  const AttrNumber column = index->rd_index->indkey.values[place];
  Oid type = InvalidOid;
  if (part.name != nullptr || IsA(part.expr, Var)) {
    const AttrNumber wanted = part.name != nullptr ? get_attnum(table, part.name) : castNode(Var, part.expr)->varattno;
    if (column == 0 || column != wanted) return false;
    type = get_atttype(table, column);
  } else {
    if (column != 0 || !equal(stored_expression, part.expr)) return false;
    type = exprType(part.expr);
  }
  const bool is_descending = (index->rd_indoption[place] & INDOPTION_DESC) != 0;
  const Oid method = index->rd_rel->relam;
  const Oid operators =
      part.opclass != NIL ? get_opclass_oid(method, part.opclass, true) : GetDefaultOpClass(type, method);
  return is_descending == (part.ordering == SORTBY_DESC) &&
         get_index_column_opclass(index->rd_id, place + 1) == operators;
}

bool is_same_index(Relation index, const IndexStmt& statement) {
  if (index->rd_rel->relam != get_index_am_oid(statement.accessMethod, false) ||
      index->rd_index->indnkeyatts != list_length(statement.indexParams) ||
      !equal(stored_index_tree(index, Anum_pg_index_indpred), statement.whereClause)) {
    return false;
  }
  const List* expressions = castNode(List, stored_index_tree(index, Anum_pg_index_indexprs));
  for (int place = 0, used = 0; place < list_length(statement.indexParams); ++place) {
    const bool is_expression = index->rd_index->indkey.values[place] == 0;
    const Node* stored = is_expression ? static_cast<Node*>(list_nth(expressions, used++)) : nullptr;
    if (!is_same_part(index, place, stored, *list_nth_node(IndexElem, statement.indexParams, place))) return false;
  }
  return true;
}

}  // namespace

std::string create_index_sql(Oid table, const std::string& name, const std::string& definition, bool is_unique) {
  return std::string(is_unique ? "CREATE UNIQUE INDEX " : "CREATE INDEX ") +
         (name.empty() ? "" : pg::quote_name(name) + " ") + "ON " + pg::relation_name(table) + " " + definition;
}

IndexStmt* parse_index(Oid table, const std::string& sql) {
  const pg::InternalQuery position(sql);
  return pg::call([&] {
    const List* statements = raw_parser(sql.c_str(), RAW_PARSE_DEFAULT);
    if (list_length(statements) != 1) elog(ERROR, "an index's definition holds more than one statement");
    LockRelationOid(table, AccessShareLock);
    return transformIndexStmt(table, castNode(IndexStmt, linitial_node(RawStmt, statements)->stmt), sql.c_str());
  });
}

bool is_built_as(Oid index, const IndexStmt& statement) {
  return pg::call([&] {
    Relation open = index_open(index, AccessShareLock);
    const bool is_same = is_same_index(open, statement);
    index_close(open, AccessShareLock);
    return is_same;
  });
}

}  // namespace cdc::upkeep
