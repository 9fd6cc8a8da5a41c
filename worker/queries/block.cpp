// A block's clauses in their order, its set operations, and its expressions.
#include "worker/queries/block.h"

#include <algorithm>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <optimizer/optimizer.h>
#include <parser/parsetree.h>
#include <rewrite/rewriteManip.h>
#include <utils/lsyscache.h>
}

namespace cdc::queries {
namespace {

// PostgreSQL 18 reads a grouped expression through a range table entry. This puts the expression itself back.
void inline_grouped_expressions([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 180000
  if (!query->hasGroupRTE) return;
  pg::call([&] {
    query->targetList = reinterpret_cast<List*>(flatten_group_exprs(nullptr, query, as_node(query->targetList)));
    query->havingQual = flatten_group_exprs(nullptr, query, query->havingQual);
  });
#endif
}

// An index on a varchar column serves a comparison of it as text.
Node* without_relabel(Node* node) {
  if (!IsA(node, RelabelType)) return node;
  Node* inner = as_node(castNode(RelabelType, node)->arg);
  const Oid from = type_of(inner).oid;
  const Oid to = type_of(node).oid;
  return from == to || (from == VARCHAROID && to == TEXTOID) ? inner : node;
}

bool is_constant_above_zero(Node* node) {
  const Node* folded = node == nullptr ? nullptr : pg::call([&] { return eval_const_expressions(nullptr, node); });
  if (folded == nullptr || !IsA(folded, Const)) return false;
  const auto* constant = reinterpret_cast<const Const*>(folded);
  return !constant->constisnull && DatumGetInt64(constant->constvalue) > 0;
}

}  // namespace

void Block::check_clauses(Use use) const {
  if (query_->hasRecursive)
    refuse("WITH RECURSIVE", "Join the table with itself once for each level that it can have.");
  if (query_->hasModifyingCTE) refuse("INSERT, UPDATE or DELETE in WITH", "Write a SELECT that changes nothing.");
  if (query_->rowMarks != NIL) refuse("FOR UPDATE or FOR SHARE", "Leave it out.");
  if (query_->groupingSets != NIL) {
    refuse("GROUPING SETS, ROLLUP or CUBE", "Write a SELECT for each set of columns, and combine them with UNION ALL.");
  }
  if (query_->hasTargetSRFs) {
    refuse("a set-returning function in the select list", "Call it in FROM, as in: FROM t, unnest(t.tags) AS tag");
  }
  const bool is_harmless = use == Use::kExistence && is_constant_above_zero(query_->limitCount);
  if (query_->limitOffset != nullptr || (query_->limitCount != nullptr && !is_harmless)) {
    refuse("LIMIT, OFFSET or FETCH FIRST",
           "Use ORDER BY and LIMIT when you read the result. For the first rows of each group, filter on "
           "row_number() OVER (PARTITION BY ... ORDER BY ...), or use DISTINCT ON.");
  }
}

Selection Block::compile(Use use, Cutoff cutoff) {
  pg::call([] { check_stack_depth(); });
  check_clauses(use);
  if (query_->setOperations != nullptr) return combine(query_->setOperations);
  inline_grouped_expressions(query_);

  stage_ = join_all(as_node(query_->jointree), {}, use != Use::kRows);
  Selection selection;
  if (query_->hasAggs || query_->groupClause != NIL || query_->havingQual != nullptr) aggregate(selection);
  const bool wants_rows = use != Use::kExistence;
  const bool is_distinct = query_->distinctClause != NIL && wants_rows && !selection.aggregates;
  if (wants_rows && (query_->hasWindowFuncs || is_distinct) && (!correlation_.empty() || selection.aggregates)) {
    refuse("DISTINCT or a window function in a correlated subquery",
           "Make it a subquery in FROM that has the compared columns, and join it.");
  }
  if (wants_rows && query_->hasWindowFuncs) apply_windows(query_->hasDistinctOn ? Cutoff{} : cutoff);
  if (is_distinct && query_->hasDistinctOn) apply_distinct_on();
  for (const TargetEntry* entry : items_of<TargetEntry>(query_->targetList)) {
    if (wants_rows && !entry->resjunk) selection.outputs.push_back(value(as_node(entry->expr)));
  }
  if (selection.aggregates && query_->havingQual != nullptr) {
    for (Value& output : selection.outputs) {
      output.sql = "CASE WHEN " + value(query_->havingQual).sql + " THEN " + output.sql + " END";
    }
  }
  selection.stage = stage_;
  selection.correlation = correlation_;
  if (is_distinct && !query_->hasDistinctOn) remove_duplicates(selection);
  return selection;
}

void Block::remove_duplicates(Selection& selection) {
  const Grouping distinct = group(plan_, selection.stage, selection.outputs, {});
  selection.stage = distinct.stage;
  for (std::size_t i = 0; i < distinct.groups.size(); ++i) selection.outputs[i] = plan_.value(distinct.groups[i]);
}

Selection Block::combine(Node* operation) {
  if (IsA(operation, RangeTblRef)) {
    return Block(plan_, rt_fetch(castNode(RangeTblRef, operation)->rtindex, query_->rtable)->subquery, this)
        .compile(Use::kRows);
  }
  const SetOperationStmt* set = castNode(SetOperationStmt, operation);
  if (set->op == SETOP_INTERSECT) refuse("INTERSECT", "Write SELECT DISTINCT ... WHERE EXISTS (...).");
  if (set->op == SETOP_EXCEPT) refuse("EXCEPT", "Write SELECT DISTINCT ... WHERE NOT EXISTS (...).");
  std::vector<ColumnType> types;
  for (int i = 0; i < list_length(set->colTypes); ++i) {
    types.push_back(make_type(list_nth_oid(set->colTypes, i), list_nth_int(set->colTypmods, i),
                              list_nth_oid(set->colCollations, i)));
  }
  Selection both = unite({combine(set->larg), combine(set->rarg)}, types);
  if (!set->all) remove_duplicates(both);
  return both;
}

// The branches compute the same columns. The last is the key: which branch the row is from, and its key there.
Selection Block::unite(std::vector<Selection> branches, const std::vector<ColumnType>& types) {
  Columns columns;
  for (std::size_t i = 0; i < types.size(); ++i) {
    ColumnType type = types[i];
    int widest = 0;
    for (const Selection& branch : branches) widest = std::max(widest, branch.outputs[i].type.width);
    if (type.width == kUnbounded) type.width = widest;
    columns.push_back(plan_.new_column(type));
  }
  const Column key = plan_.new_column(make_type(TEXTOID));
  Selection all;
  bool is_keyed = true;
  for (std::size_t number = 0; number < branches.size(); ++number) {
    const Selection& branch = branches[number];
    Stage& map = plan_.add(Stage::Kind::kMap, branch.stage);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Value& output = branch.outputs[i];
      require_local(output.sql, *branch.stage);
      if (!is_storable(types[i])) refuse("a row value in UNION or VALUES", "Select its fields one by one.");
      const bool is_same = is_column(output.sql) && output.type.oid == types[i].oid;
      map.computed.push_back({columns[i], is_same ? output.sql : cast_sql(output.sql, types[i])});
    }
    map.computed.push_back({key, "ROW(" + std::to_string(number) + more(branch.stage->key) + ")::text"});
    for (const Computed& computed : map.computed) map.offered.insert(computed.column);
    is_keyed = is_keyed && branch.stage->is_keyed;
    all.stage = all.stage == nullptr ? &map : &plan_.add(Stage::Kind::kUnion, all.stage, &map);
    all.stage->offered = map.offered;
  }
  all.stage->key = {key};
  all.stage->is_keyed = is_keyed;
  for (const Column& column : columns) all.outputs.push_back(plan_.value(column));
  return all;
}

Value Block::value(Node* expression) {
  const std::string sql = deparse(expression, [this](Node* node) { return replace(node); });
  return is_column(sql) ? plan_.value(sql) : Value{sql, type_of(expression)};
}

std::optional<std::string> Block::replace(Node* node) {
  for (const auto& [expression, sql] : known_) {
    Node* known = expression;
    if (pg::call([&] { return equal(node, known); })) return sql;
  }
  switch (nodeTag(node)) {
    case T_Var:
      return resolve(*castNode(Var, node));
    case T_Param:
      if (castNode(Param, node)->paramkind != PARAM_SUBLINK || compared_with_ == nullptr) break;
      return compared_with_->at(castNode(Param, node)->paramid - 1).sql;
    case T_SubLink:
      return subquery(*castNode(SubLink, node));
    case T_OpExpr:
      return compare_with_subquery(node);
    case T_Aggref:
    case T_WindowFunc:
      refuse("an aggregate of the outer query inside a subquery", "Compute the aggregate in a subquery in FROM first.");
    case T_GroupingFunc:
      refuse("GROUPING()", "Write a constant in each branch of a UNION ALL.");
    default:
      break;
  }
  return std::nullopt;
}

std::string Block::resolve(const Var& var) {
  Var local = var;
  if (var.varlevelsup > 0) {
    --local.varlevelsup;
    return outer_->resolve(local);
  }
  if (var.varattno == 0)
    refuse("a reference to a whole row", "Name its columns, as in jsonb_build_object('id', o.id).");
  if (var.varattno < 0) refuse("a system column, such as ctid or xmin", "Use the table's key.");
  const RangeTblEntry* entry = rt_fetch(var.varno, query_->rtable);
  if (entry->rtekind == RTE_JOIN) {
    // A column of USING is an expression over both sides. It may be grouped as a whole.
    for (const auto& [expression, sql] : known_) {
      const Var* other = IsA(expression, Var) ? castNode(Var, expression) : nullptr;
      if (other != nullptr && other->varno == var.varno && other->varattno == var.varattno) return sql;
    }
    return value(as_node(list_nth(entry->joinaliasvars, var.varattno - 1))).sql;
  }
  const auto item = items_.find(static_cast<int>(var.varno));
  if (item == items_.end()) {
    refuse("a function in FROM whose rows an outer join or an earlier item needs", "Call it in a subquery in FROM.");
  }
  const Column& column = item->second.at(var.varattno - 1);
  if (!grouped_) return column;
  if (!grouped_->contains(column)) {
    refuse("a column that GROUP BY has only under another spelling", "Write it the same way in both places.");
  }
  return grouped_->at(column);
}

Conjunct Block::conjunct(Node* condition) {
  if (IsA(condition, OpExpr) && list_length(castNode(OpExpr, condition)->args) == 2) {
    const OpExpr* test = castNode(OpExpr, condition);
    Node* left = as_node(linitial(test->args));
    const bool is_equality = pg::call([&] {
      return op_strict(test->opno) && op_mergejoinable(test->opno, exprType(left)) && !checkExprHasSubLink(condition);
    });
    if (is_equality) {
      return {value(condition).sql,
              {value(without_relabel(left)), value(without_relabel(as_node(lsecond(test->args))))},
              operator_sql(test->opno)};
    }
  }
  return {value(condition).sql};
}

Node* Block::clause_expression(SortGroupClause* clause) const {
  return pg::call([&] { return get_sortgroupclause_expr(clause, query_->targetList); });
}

void compile(Plan& plan, Query* query) {
  Selection selection = Block(plan, query, nullptr).compile(Block::Use::kRows);
  const Columns key = selection.stage->key;
  const bool is_keyed = selection.stage->is_keyed;
  plan.outputs = plan.copy(selection.stage, selection.outputs);
  plan.result = selection.stage;
  plan.identity = is_keyed ? key : concat(key, plan.outputs);
  for (const Column& part : key) {
    const auto output = std::ranges::find(selection.outputs, part, &Value::sql);
    if (output != selection.outputs.end()) plan.key_outputs.push_back(output - selection.outputs.begin());
  }
  plan.has_visible_key = is_keyed && plan.key_outputs.size() == key.size();
  plan.finish();
}

}  // namespace cdc::queries
