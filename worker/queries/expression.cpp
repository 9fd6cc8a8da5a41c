// PostgreSQL prints the expression. Each replaced part is a parameter meanwhile, so that no range table is needed.
#include "worker/queries/expression.h"

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/queries/plan.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_namespace.h>
#include <catalog/pg_operator.h>
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteManip.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/ruleutils.h>
#include <utils/syscache.h>
}

namespace cdc::queries {
namespace {

#if PG_VERSION_NUM >= 160000
using Mutator = Node* (*)(Node*, void*);
#else
using Mutator = Node* (*)();
#endif

// NULLIF, IS DISTINCT FROM and CASE x WHEN print with no operator, and would find pg_catalog's again. For citext that
// one minds the case. So they are spelled out.
std::optional<std::string> spell_out(Node* node, const Replace& replace) {
  if (IsA(node, NullIfExpr) || IsA(node, DistinctExpr)) {
    const auto* test = reinterpret_cast<OpExpr*>(node);
    if (!builtin_operator_name(test->opno).empty()) return std::nullopt;
    const std::string equal = "$1 " + operator_sql(test->opno) + " $2";
    return fill_holes(
        IsA(node, NullIfExpr) ? "CASE WHEN " + equal + " THEN NULL ELSE $1 END"
                              : "NOT coalesce(" + equal + ", num_nonnulls($1, $2) = 0)",
        {deparse(as_node(linitial(test->args)), replace), deparse(as_node(lsecond(test->args)), replace)});
  }
  if (IsA(node, RowCompareExpr)) {
    const List* operators = castNode(RowCompareExpr, node)->opnos;
    for (int i = 0; i < list_length(operators); ++i) {
      if (!builtin_operator_name(list_nth_oid(operators, i)).empty()) continue;
      refuse("a comparison of rows with a type from an extension", "Compare the columns one by one.");
    }
  }
  if (!IsA(node, CaseExpr) || castNode(CaseExpr, node)->arg == nullptr) return std::nullopt;
  const CaseExpr* choice = castNode(CaseExpr, node);
  const std::string tested = deparse(as_node(choice->arg), replace);
  std::string sql = "CASE";
  for (const CaseWhen* when : items_of<CaseWhen>(choice->args)) {
    sql += " WHEN " + deparse(as_node(when->expr), [&](Node* part) {
             return IsA(part, CaseTestExpr) ? std::optional(tested) : replace(part);
           });
    sql += " THEN " + deparse(as_node(when->result), replace);
  }
  return sql + " ELSE " + deparse(as_node(choice->defresult), replace) + " END";
}

struct Holes {
  const Replace& replace;
  std::vector<std::string> fillings;
};

Node* make_holes(Node* node, void* context) {
  if (node == nullptr) return nullptr;
  auto& holes = *static_cast<Holes*>(context);
  const bool is_replaced = pg::entry([&] {
    std::optional<std::string> filling = holes.replace(node);
    if (!filling) filling = spell_out(node, holes.replace);
    if (filling) holes.fillings.push_back(std::move(*filling));
    return filling.has_value();
  });
  if (!is_replaced) {
    return expression_tree_mutator(node, reinterpret_cast<Mutator>(reinterpret_cast<void (*)()>(make_holes)), context);
  }
  Param* hole = makeNode(Param);
  hole->paramkind = PARAM_EXTERN;
  hole->paramid = static_cast<int>(holes.fillings.size());
  hole->paramtype = exprType(node);
  hole->paramtypmod = exprTypmod(node);
  hole->paramcollid = exprCollation(node);
  hole->location = -1;
  return as_node(hole);
}

bool visit_nodes(Node* node, void* context) {
  if (node == nullptr) return false;
  if (!pg::entry([&] { return (*static_cast<const std::function<bool(Node*)>*>(context))(node); })) return false;
  if (IsA(node, Query)) return query_tree_walker(castNode(Query, node), pg::compat::as_walker(visit_nodes), context, 0);
  return expression_tree_walker(node, pg::compat::as_walker(visit_nodes), context);
}

Oid operator_schema(Oid op) {
  return pg::call([&] {
    HeapTuple row = SearchSysCache1(OPEROID, ObjectIdGetDatum(op));
    if (!HeapTupleIsValid(row)) elog(ERROR, "cache lookup failed for operator %u", op);
    const Oid schema = reinterpret_cast<Form_pg_operator>(GETSTRUCT(row))->oprnamespace;
    ReleaseSysCache(row);
    return schema;
  });
}

}  // namespace

std::string deparse(Node* expression, const Replace& replace) {
  Holes holes{replace, {}};
  const char* sql = pg::call([&] { return deparse_expression(make_holes(expression, &holes), NIL, false, true); });
  return std::string_view(sql) == "$1" ? holes.fillings.at(0) : fill_holes(sql, holes.fillings);
}

ColumnType type_of(Node* expression) {
  return make_type(pg::call([&] { return exprType(expression); }), pg::call([&] { return exprTypmod(expression); }),
                   pg::call([&] { return exprCollation(expression); }));
}

std::string operator_schema_sql(Oid op) {
  const Oid schema = operator_schema(op);
  return pg::quote_name(pg::call([&] { return get_namespace_name(schema); }));
}

std::string operator_sql(Oid op) {
  return "OPERATOR(" + operator_schema_sql(op) + "." + pg::call([&] { return get_opname(op); }) + ")";
}

std::string function_sql(Oid function) {
  return pg::call([&] {
    return quote_qualified_identifier(get_namespace_name(get_func_namespace(function)), get_func_name(function));
  });
}

std::string builtin_operator_name(Oid op) {
  return operator_schema(op) == PG_CATALOG_NAMESPACE ? pg::call([&] { return get_opname(op); }) : "";
}

std::string builtin_function_name(Oid function) {
  return pg::call([&]() -> const char* {
    return get_func_namespace(function) == PG_CATALOG_NAMESPACE ? get_func_name(function) : "";
  });
}

bool has_subquery(Node* expression) {
  return pg::call([&] { return checkExprHasSubLink(expression); });
}

std::vector<Node*> conjuncts_of(Node* condition) {
  if (condition == nullptr) return {};
  if (is_orclause(condition)) {
    condition =
        pg::call([&] { return as_node(canonicalize_qual(static_cast<Expr*>(copyObjectImpl(condition)), false)); });
  }
  if (!is_andclause(condition)) return {condition};
  std::vector<Node*> all;
  for (Node* part : items_of<Node>(castNode(BoolExpr, condition)->args)) {
    const std::vector<Node*> inner = conjuncts_of(part);
    all.insert(all.end(), inner.begin(), inner.end());
  }
  return all;
}

void walk(Node* node, const std::function<bool(Node*)>& visit) {
  pg::call([&] { visit_nodes(node, const_cast<std::function<bool(Node*)>*>(&visit)); });
}

}  // namespace cdc::queries
