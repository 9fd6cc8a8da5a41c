// The source table is registered as an ephemeral named relation, like a trigger's transition table, so no PostgreSQL
// table is looked up or locked.
#include "worker/transform/query_parser.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cstring>
#include <map>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/transform/expression.h"
#include "worker/values/types.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/sysattr.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <mb/pg_wchar.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/analyze.h>
#include <parser/parse_coerce.h>
#include <parser/parser.h>
#include <utils/lsyscache.h>
#include <utils/queryenvironment.h>
}

namespace cdc::transform {
namespace {

[[noreturn]] void refuse(const std::string& what) {
  throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED, "a query cannot have " + what,
                  "Each row of the target is computed from one row of the source alone, and must come out the same "
                  "whenever that is done.",
                  "For a join, an aggregate or a subquery, map the table and call mysql_cdc.add_query(). Leave the "
                  "rest to a view on the target.");
}

bool has_subquery(Node* node, void* context) {
  return node != nullptr &&
         (IsA(node, SubLink) || raw_expression_tree_walker(node, pg::compat::as_walker(has_subquery), context));
}

void check_clauses(SelectStmt* select) {
  const std::array<std::pair<bool, const char*>, 10> clauses = {{
      {select->op != SETOP_NONE, "UNION, INTERSECT or EXCEPT"},
      {select->withClause != nullptr, "WITH, which is a subquery"},
      {select->intoClause != nullptr, "INTO"},
      {select->distinctClause != NIL, "DISTINCT"},
      {select->groupClause != NIL, "GROUP BY or aggregates"},
      {select->havingClause != nullptr, "HAVING or aggregates"},
      {select->windowClause != NIL, "a window function"},
      {select->sortClause != NIL, "ORDER BY"},
      {select->limitCount != nullptr || select->limitOffset != nullptr, "LIMIT or OFFSET"},
      {select->lockingClause != NIL, "FOR UPDATE or FOR SHARE"},
  }};
  for (const auto& [present, name] : clauses) {
    if (present) refuse(name);
  }
  if (select->fromClause == NIL) refuse("a SELECT without FROM");
  const void* from = linitial(select->fromClause);
  if (list_length(select->fromClause) > 1 || IsA(from, JoinExpr)) refuse("a join");
  if (IsA(from, RangeSubselect) || pg::call([&] { return has_subquery(reinterpret_cast<Node*>(select), nullptr); })) {
    refuse("a subquery");
  }
  if (!IsA(from, RangeVar)) refuse("a function or TABLESAMPLE in FROM");
}

struct Statement {
  RawStmt* raw;
  RangeVar* from;
};

Statement parse_select(const std::string& query) {
  const pg::InternalQuery parsing(query);
  List* statements = pg::call([&] { return raw_parser(query.c_str(), RAW_PARSE_DEFAULT); });
  if (list_length(statements) != 1 || !IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt)) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "a query must be one SELECT statement", {},
                    "For example: SELECT id, amount * 100 AS cents FROM orders WHERE status <> 'draft'");
  }
  RawStmt* raw = linitial_node(RawStmt, statements);
  SelectStmt* select = castNode(SelectStmt, raw->stmt);
  check_clauses(select);
  RangeVar* from = linitial_node(RangeVar, select->fromClause);
  if (from->schemaname != nullptr) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "a query must name the source table without its database", {},
                    "Write: FROM " + pg::quote_name(from->relname));
  }
  return {raw, from};
}

struct Source {
  const schema::Table* table;
  TupleDesc columns;
};

// A p_post_columnref_hook. MySQL's column names are case-insensitive, so accept any spelling that the source would.
Node* find_by_source_name(ParseState* state, ColumnRef* reference, Node* found) {
  const void* last = llast(reference->fields);
  if (found != nullptr || !IsA(last, String) || state->p_namespace == NIL) return nullptr;
  const char* relation = static_cast<ParseNamespaceItem*>(linitial(state->p_namespace))->p_names->aliasname;
  const int parts = list_length(reference->fields);
  if (parts > 2 || (parts == 2 && std::strcmp(strVal(linitial(reference->fields)), relation) != 0)) return nullptr;
  const auto* source = static_cast<const Source*>(state->p_ref_hook_state);
  const std::optional<std::size_t> index =
      pg::entry([&] { return schema::find_column(*source->table, strVal(llast(reference->fields))); });
  if (!index) return nullptr;
  const auto* column = TupleDescAttr(source->columns, static_cast<int>(*index));
  return reinterpret_cast<Node*>(
      makeVar(1, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0));
}

// The column names as a query sees them. Where truncation to NAMEDATALEN would make two equal, each truncated name ends
// in a checksum of the full name. A serial number would depend on the other columns, and could mean a different column
// after an ALTER.
std::vector<std::string> names_in_query(const schema::Table& table, bool lowercase) {
  std::map<std::string, int> uses;
  for (const schema::Column& column : table.columns) ++uses[values::natural_name(column.name, lowercase)];
  std::vector<std::string> names;
  for (const schema::Column& column : table.columns) {
    std::string& name = names.emplace_back(values::natural_name(column.name, lowercase));
    if (uses[name] == 1 || name.size() == column.name.size()) continue;
    const std::string suffix =
        "_" + std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(column.name.data()), column.name.size()));
    const int room = NAMEDATALEN - 1 - static_cast<int>(suffix.size());
    name.resize(pg_mbcliplen(name.data(), static_cast<int>(name.size()), room));
    name += suffix;
  }
  return names;
}

TupleDesc describe_columns(const schema::Table& table, bool lowercase) {
  if (table.columns.size() > MaxTupleAttributeNumber) {
    throw pg::Error(ERRCODE_TOO_MANY_COLUMNS,
                    "a query can read a table of at most " + std::to_string(MaxTupleAttributeNumber) + " columns");
  }
  TupleDesc columns = pg::call([&] { return CreateTemplateTupleDesc(static_cast<int>(table.columns.size())); });
  const std::vector<std::string> names = names_in_query(table, lowercase);
  AttrNumber number = 0;
  for (const schema::Column& column : table.columns) {
    const std::string& name = names[number];
    const values::PgType type = values::natural_type(column);
    pg::call([&] { TupleDescInitEntry(columns, ++number, name.c_str(), type.oid, type.modifier, 0); });
  }
  return columns;
}

Query* analyze(const std::string& query, Statement statement, Source source) {
  const pg::InternalQuery parsing(query);
  try {
    return pg::call([&] {
      auto* relation = static_cast<EphemeralNamedRelation>(palloc0(sizeof(EphemeralNamedRelationData)));
      relation->md.name = statement.from->relname;
      relation->md.tupdesc = source.columns;
      relation->md.enrtype = ENR_NAMED_TUPLESTORE;
      ParseState* state = make_parsestate(nullptr);
      state->p_sourcetext = query.c_str();
      state->p_queryEnv = create_queryEnv();
      state->p_post_columnref_hook = find_by_source_name;
      state->p_ref_hook_state = &source;
      register_ENR(state->p_queryEnv, relation);
      return transformTopLevelStmt(state, statement.raw);
    });
  } catch (pg::Error& error) {
    if (error.sqlstate == ERRCODE_UNDEFINED_FUNCTION || error.sqlstate == ERRCODE_UNDEFINED_OBJECT) {
      error.hint += error.hint.empty() ? "" : " ";
      error.hint += "A query has no search_path: name the schema of whatever is not in pg_catalog.";
    }
    throw;
  }
}

// The walkers below store a description of what they found, for the error message, in `*context`.
bool found(void* context, const char* words) {
  *static_cast<const char**>(context) = words;
  return true;
}

bool is_mutable_function(Oid function, void* context) {
  const char volatility = func_volatile(function);
  if (volatility == PROVOLATILE_IMMUTABLE) return false;
  return found(context, psprintf("the %s function %s(), which is not immutable",
                                 volatility == PROVOLATILE_STABLE ? "stable" : "volatile", get_func_name(function)));
}

bool find_mutable(Node* node, void* context) {
  if (node == nullptr) return false;
  if (IsA(node, SQLValueFunction)) {
    return found(context, "a function such as current_date or current_user, which is not immutable");
  }
  if (IsA(node, Var) && castNode(Var, node)->varattno <= 0) return found(context, "a reference to the whole row");
  return check_functions_in_node(node, is_mutable_function, context) ||
         expression_tree_walker(node, pg::compat::as_walker(find_mutable), context);
}

// 'today' becomes a constant when it is parsed, but another one the next day.
bool has_moving_date(Node* node, void* context) {
  if (node == nullptr) return false;
  if (!IsA(node, Const)) return expression_tree_walker(node, pg::compat::as_walker(has_moving_date), context);
  const Const* constant = castNode(Const, node);
  if (constant->location < 0 || TypeCategory(constant->consttype) != TYPCATEGORY_DATETIME) return false;
  std::string_view literal = *static_cast<std::string_view*>(context);
  literal.remove_prefix(std::min<std::size_t>(constant->location, literal.size()));
  if (!literal.starts_with('\'')) return false;
  literal = literal.substr(0, literal.find('\'', 1));
  constexpr std::array<std::string_view, 4> kWords = {"now", "today", "tomorrow", "yesterday"};
  return std::any_of(kWords.begin(), kWords.end(),
                     [&](std::string_view word) { return literal.find(word) != std::string_view::npos; });
}

QueryExpression plan(Node* node, std::string_view folded_query) {
  QueryExpression expression;
  if (node == nullptr) return expression;
  if (pg::call([&] { return has_moving_date(node, &folded_query); })) {
    refuse("a date such as 'now' or 'today', which is not immutable");
  }
  // As for an index, it is the planned form that counts: a function in SQL may turn out to be immutable.
  expression.node =
      pg::call([&] { return reinterpret_cast<Node*>(expression_planner(reinterpret_cast<Expr*>(node))); });
  const char* words = "an expression that is not immutable";
  if (pg::call([&] { return find_mutable(expression.node, &words) || contain_mutable_functions(expression.node); })) {
    refuse(words);
  }

  Bitmapset* read = nullptr;
  pg::call([&] { pull_varattnos(expression.node, 1, &read); });
  for (int member = bms_next_member(read, -1); member >= 0; member = bms_next_member(read, member)) {
    expression.reads.push_back(member + FirstLowInvalidHeapAttributeNumber - 1);
  }
  if (IsA(expression.node, Var)) expression.copies = expression.reads.front();
  return expression;
}

void add_output(ParsedQuery& parsed, const TargetEntry& entry, std::string_view folded_query) {
  auto* node = reinterpret_cast<Node*>(entry.expr);
  const QueryColumn column{entry.resname, pg::call([&] { return values::PgType{exprType(node), exprTypmod(node)}; })};
  const auto& columns = parsed.shape.columns;
  if (column.name == "?column?") {
    throw pg::Error(ERRCODE_INVALID_COLUMN_DEFINITION,
                    "column " + std::to_string(columns.size() + 1) + " of the query has no name", {},
                    "Name it with AS.");
  }
  if (std::any_of(columns.begin(), columns.end(), [&](const QueryColumn& c) { return c.name == column.name; })) {
    throw pg::Error(ERRCODE_DUPLICATE_COLUMN, "the query has two columns named \"" + column.name + "\"", {},
                    "Rename one with AS.");
  }
  if (pg::call([&] { return get_typtype(column.type.oid); }) == TYPTYPE_PSEUDO) {
    refuse("a column of the pseudo-type " + values::type_sql(column.type));
  }
  parsed.outputs.push_back(plan(node, folded_query));
  parsed.shape.columns.push_back({column.name, column.type, parsed.outputs.back().copies});
}

void find_key(ParsedQuery& parsed, const schema::Table& table, bool lowercase) {
  for (const std::size_t column : schema::key_columns(table)) {
    const auto output = std::find_if(parsed.outputs.begin(), parsed.outputs.end(),
                                     [&](const QueryExpression& expression) { return expression.copies == column; });
    if (output == parsed.outputs.end()) {
      const std::string name = names_in_query(table, lowercase)[column];
      throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "the query lacks the key column \"" + name + "\"",
                      "Updates and deletes from MySQL find their row by the source's key.",
                      "Select " + pg::quote_name(name) + " unchanged; it may be renamed.");
    }
    parsed.shape.key.push_back(output - parsed.outputs.begin());
  }
}

}  // namespace

ParsedQuery parse_query(const std::string& query, const schema::Table& table, bool lowercase) {
  assert(InSecurityRestrictedOperation() && has_default_settings());
  const Statement statement = parse_select(query);
  const Query* analyzed = analyze(query, statement, {&table, describe_columns(table, lowercase)});
  if (analyzed->hasAggs) refuse("an aggregate function");
  if (analyzed->hasWindowFuncs) refuse("a window function");
  if (analyzed->hasTargetSRFs) refuse("a set-returning function");
  if (analyzed->targetList == NIL) refuse("a SELECT without columns");

  std::string folded = query;
  std::transform(folded.begin(), folded.end(), folded.begin(), pg_ascii_tolower);
  ParsedQuery parsed;
  for (int i = 0; i < list_length(analyzed->targetList); ++i) {
    add_output(parsed, *list_nth_node(TargetEntry, analyzed->targetList, i), folded);
  }
  parsed.filter = plan(analyzed->jointree->quals, folded);
  find_key(parsed, table, lowercase);
  return parsed;
}

QueryOutput describe_query(const std::string& query, const schema::Table& table, bool lowercase, Oid owner) {
  const pg::Memory memory{"mysql_cdc query check"};
  const pg::InMemory in_memory(memory.get());
  const ExpressionScope scope(owner);
  ParsedQuery parsed = parse_query(query, table, lowercase);
  // Compiling checks the right to execute each function.
  for (const QueryExpression& output : parsed.outputs) {
    pg::call([&] { ExecInitExpr(reinterpret_cast<Expr*>(output.node), nullptr); });
  }
  pg::call([&] { ExecInitExpr(reinterpret_cast<Expr*>(parsed.filter.node), nullptr); });
  return std::move(parsed.shape);
}

void require_query_table(const std::string& query, const schema::TableName& name) {
  const std::string named = parse_select(query).from->relname;
  if (values::natural_name(named, true) == values::natural_name(name.table, true)) return;
  throw pg::Error(ERRCODE_UNDEFINED_TABLE,
                  "the query reads \"" + named + "\", not the source table \"" + name.table + "\"", {},
                  "Write: FROM " + pg::quote_name(values::natural_name(name.table, true)));
}

}  // namespace cdc::transform
