// GROUP BY and HAVING, window functions, and DISTINCT ON.
#include <algorithm>

#include "worker/pg/error.h"
#include "worker/queries/block.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_type.h>
#include <optimizer/optimizer.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace cdc::queries {
namespace {

constexpr const char* kJoinInstead = "Make it a subquery in FROM with GROUP BY, and join it.";

// The different nodes of one kind in an expression, outside its subqueries.
void collect(Node* expression, NodeTag tag, std::vector<Node*>& found) {
  walk(expression, [&](Node* node) {
    if (nodeTag(node) != tag) return !IsA(node, Query);
    const auto is_same = [&](Node* other) { return pg::call([&] { return equal(node, other); }); };
    if (std::ranges::none_of(found, is_same)) found.push_back(node);
    return false;
  });
}

// ORDER BY is dropped, and with it the expressions that only it needs.
std::vector<Node*> used_expressions(const Query& query) {
  std::vector<Node*> used{query.havingQual};
  for (const TargetEntry* entry : items_of<TargetEntry>(query.targetList)) {
    if (!entry->resjunk || query.hasWindowFuncs || query.hasDistinctOn) used.push_back(as_node(entry->expr));
  }
  for (const WindowClause* window : items_of<WindowClause>(query.windowClause)) {
    used.insert(used.end(), {window->startOffset, window->endOffset});
  }
  return used;
}

const TypeCacheEntry& ordering_of(Oid type) {
  return *pg::call([&] { return lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR | TYPECACHE_EQ_OPR); });
}

// pg_aggregate has a sort operator for those that return the first value in some order.
bool takes_extreme(Oid function, Oid type) {
  const Oid sort = pg::call([&] {
    HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(row)) elog(ERROR, "cache lookup failed for aggregate %u", function);
    const Oid op = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row))->aggsortop;
    ReleaseSysCache(row);
    return op;
  });
  return sort != InvalidOid && (sort == ordering_of(type).lt_opr || sort == ordering_of(type).gt_opr);
}

std::string value_over_no_rows(const Aggref& call) {
  const std::string name = builtin_function_name(call.aggfnoid);
  if (name.empty() && !takes_extreme(call.aggfnoid, call.aggtype)) {
    refuse("the aggregate " + function_sql(call.aggfnoid) + "() in a correlated subquery", kJoinInstead);
  }
  if (call.aggkind == AGGKIND_HYPOTHETICAL) refuse(name + "() WITHIN GROUP in a correlated subquery", kJoinInstead);
  return name == "count" || name == "regr_count" ? "0" : "NULL";
}

}  // namespace

Aggregate Block::describe(Aggref* call) {
  if (call->agglevelsup != 0) replace(as_node(call));  // which refuses it
  Aggregate aggregate;
  aggregate.is_distinct = call->aggdistinct != NIL;
  const std::string name = builtin_function_name(call->aggfnoid);
  if (call->aggkind == AGGKIND_NORMAL && list_length(call->aggargtypes) <= 1) {
    const Value argument =
        call->aggstar ? Value{"1", make_type(INT4OID)} : value(as_node(linitial_node(TargetEntry, call->args)->expr));
    const Oid type = argument.type.oid;
    const bool is_exact = type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
    if (name == "count" && (!aggregate.is_distinct || (is_storable(argument.type) && type != RECORDARRAYOID))) {
      aggregate.kind = Aggregate::Kind::kCount;
    } else if (is_exact && (name == "sum" || name == "avg")) {
      aggregate.kind = name == "sum" ? Aggregate::Kind::kSum : Aggregate::Kind::kAverage;
    } else if (is_storable(argument.type) && takes_extreme(call->aggfnoid, type)) {
      aggregate.kind = Aggregate::Kind::kExtreme;
      aggregate.function = function_sql(call->aggfnoid);
    }
    aggregate.argument = argument;
  }
  aggregate.call.type = type_of(as_node(call));
  if (aggregate.kind == Aggregate::Kind::kOther) {
    aggregate.call.sql =
        deparse(as_node(call), [&](Node* node) { return node == as_node(call) ? std::nullopt : replace(node); });
  } else if (call->aggfilter != nullptr) {
    aggregate.argument.sql =
        "CASE WHEN " + value(as_node(call->aggfilter)).sql + " THEN " + aggregate.argument.sql + " END";
  }
  return aggregate;
}

void Block::aggregate(Selection& selection) {
  Nodes expressions, calls;
  std::vector<Value> by;
  for (SortGroupClause* clause : items_of<SortGroupClause>(query_->groupClause)) {
    expressions.push_back(clause_expression(clause));
    by.push_back(value(expressions.back()));
  }
  // Grouping by a table's key allows its other columns too. They change no group, so they are grouped as well.
  const auto is_grouped = [&](const Column& column) { return std::ranges::count(by, column, &Value::sql) > 0; };
  for (Node* expression : used_expressions(*query_)) {
    collect(expression, T_Aggref, calls);
    for (const auto& [index, key] : keys_) {
      if (query_->constraintDeps == NIL || !std::ranges::all_of(key, is_grouped)) continue;
      for (const Column& column : outside_aggregates(expression, index)) {
        if (!is_grouped(column)) by.push_back(plan_.value(column));
      }
    }
  }
  // A correlated subquery is computed for all values of the outer query at once, by grouping on what it compares.
  const std::size_t own_groups = by.size();
  std::vector<Value*> compared;
  for (Conjunct& condition : correlation_) {
    const auto inner =
        std::ranges::find_if(condition.equal, [&](const Value& side) { return reads_only(side.sql, *stage_); });
    const auto is_inner = [&](const Column& column) { return stage_->offered.contains(column); };
    if (inner == condition.equal.end() ||
        std::ranges::any_of(columns_in(condition.equal[inner == condition.equal.begin() ? 1 : 0].sql), is_inner)) {
      refuse("an aggregate in a subquery that is correlated by anything but equalities",
             "Join the tables, and use GROUP BY or a window function.");
    }
    by.push_back(*inner);
    compared.push_back(&*inner);
  }
  std::vector<Aggregate> aggregates;
  for (Node* call : calls) aggregates.push_back(describe(castNode(Aggref, call)));

  const Grouping grouping = group(plan_, stage_, by, aggregates);
  stage_ = grouping.stage;
  for (std::size_t i = expressions.size(); i < own_groups; ++i) std::erase(stage_->key, grouping.groups[i]);
  grouped_.emplace();
  for (std::size_t i = 0; i < own_groups; ++i) {
    if (i < expressions.size()) known_.emplace_back(expressions[i], grouping.groups[i]);
    grouped_->emplace(by[i].sql, grouping.groups[i]);
  }
  for (std::size_t i = 0; i < compared.size(); ++i) {
    compared[i]->sql = grouping.groups[own_groups + i];
    correlation_[i].sql = equality_sql(correlation_[i]);
  }
  if (own_groups == 0 && !compared.empty()) {
    if (std::ranges::any_of(used_expressions(*query_), has_subquery)) {
      refuse("a subquery in the select list of a correlated aggregate", kJoinInstead);
    }
    selection.aggregates.emplace();
    for (std::size_t i = 0; i < calls.size(); ++i) {
      selection.aggregates->emplace_back(Value{grouping.values[i], aggregates[i].call.type},
                                         value_over_no_rows(*castNode(Aggref, calls[i])));
      known_.emplace_back(calls[i], "$" + std::to_string(i + 1));
    }
    return;
  }
  for (std::size_t i = 0; i < calls.size(); ++i) known_.emplace_back(calls[i], grouping.values[i]);
  for (Node* condition : conjuncts_of(query_->havingQual)) apply_condition(condition);
}

// The columns of one item of FROM that the expression reads other than in an aggregate's arguments.
Columns Block::outside_aggregates(Node* expression, int index) {
  Columns columns;
  walk(expression, [&](Node* node) {
    if (IsA(node, SubLink)) {
      for (Node* outer : items_of<Node>(pg::call([&] { return pull_vars_of_level(node, 0); }))) {
        const Var* var = castNode(Var, outer);
        if (static_cast<int>(var->varno) == index && var->varattno > 0)
          columns.push_back(items_[index][var->varattno - 1]);
      }
    } else if (IsA(node, Var) && castNode(Var, node)->varlevelsup == 0) {
      if (static_cast<int>(castNode(Var, node)->varno) == index) columns.push_back(resolve(*castNode(Var, node)));
    }
    return !IsA(node, Aggref) && !IsA(node, SubLink);
  });
  return columns;
}

// Makes a column of each expression, so that an index can have the order. Adds their widths to `width`.
std::string Block::order_by(const List* clauses, int& width) {
  std::vector<std::string> terms;
  for (SortGroupClause* clause : items_of<SortGroupClause>(clauses)) {
    const Value term = value(clause_expression(clause));
    const TypeCacheEntry& ordering = ordering_of(term.type.oid);
    if (clause->sortop != ordering.lt_opr && clause->sortop != ordering.gt_opr)
      refuse("ORDER BY ... USING", "Write ASC or DESC.");
    width = std::min(kUnbounded, width + term.type.width);
    terms.push_back(plan_.as_column(stage_, term) + (clause->sortop == ordering.gt_opr ? " DESC" : "") +
                    (clause->nulls_first ? " NULLS FIRST" : " NULLS LAST"));
  }
  return list(terms);
}

// Puts a kGroups on top that passes its input's columns on. `order` is that of its index, and may be empty.
Stage& Block::partition(const List* clauses, const std::string& order) {
  Columns groups;
  for (SortGroupClause* clause : items_of<SortGroupClause>(clauses)) {
    const Value part = value(clause_expression(clause));
    const Column column = plan_.as_column(stage_, part);
    if (std::ranges::count(groups, column) == 0) groups.push_back(column);
  }
  const Column hash = plan_.as_column(stage_, {plan_.hash_sql(groups), make_type(INT8OID)});
  plan_.keep_rows(stage_);
  Stage& stage = add_groups(plan_, stage_, groups, hash, order);
  stage.offered = stage_->offered;
  stage.key = stage_->key;
  stage.is_keyed = stage_->is_keyed;
  return *(stage_ = &stage);
}

std::string Block::frame(const WindowClause& window) {
  const int options = window.frameOptions;
  const auto has = [&](int option) { return (options & option) != 0; };
  if (!has(FRAMEOPTION_NONDEFAULT)) return "";
  const auto bound = [&](Node* offset, bool is_preceding, bool is_current) {
    if (is_current) return std::string("CURRENT ROW");
    return (offset == nullptr ? "UNBOUNDED" : "(" + value(offset).sql + ")") +
           (is_preceding ? " PRECEDING" : " FOLLOWING");
  };
  return std::string(has(FRAMEOPTION_RANGE)  ? " RANGE"
                     : has(FRAMEOPTION_ROWS) ? " ROWS"
                                             : " GROUPS") +
         " BETWEEN " +
         bound(window.startOffset, !has(FRAMEOPTION_START_OFFSET_FOLLOWING), has(FRAMEOPTION_START_CURRENT_ROW)) +
         " AND " + bound(window.endOffset, has(FRAMEOPTION_END_OFFSET_PRECEDING), has(FRAMEOPTION_END_CURRENT_ROW)) +
         (has(FRAMEOPTION_EXCLUDE_CURRENT_ROW) ? " EXCLUDE CURRENT ROW"
          : has(FRAMEOPTION_EXCLUDE_GROUP)     ? " EXCLUDE GROUP"
          : has(FRAMEOPTION_EXCLUDE_TIES)      ? " EXCLUDE TIES"
                                               : "");
}

std::string Block::window_call(const WindowFunc& call) {
  std::vector<std::string> arguments;
  for (Node* argument : items_of<Node>(call.args)) arguments.push_back(value(argument).sql);
  return function_sql(call.winfnoid) + "(" + (call.winstar ? "*" : list(arguments)) + ")" +
         (call.aggfilter == nullptr ? "" : " FILTER (WHERE " + value(as_node(call.aggfilter)).sql + ")");
}

void Block::apply_windows(Cutoff cutoff) {
  Nodes calls;
  for (Node* expression : used_expressions(*query_)) collect(expression, T_WindowFunc, calls);
  Node* limited =
      cutoff.output == 0 ? nullptr : as_node(list_nth_node(TargetEntry, query_->targetList, cutoff.output - 1)->expr);

  for (const WindowClause* window : items_of<WindowClause>(query_->windowClause)) {
    std::vector<std::pair<Node*, std::string>> own;
    for (Node* call : calls) {
      if (castNode(WindowFunc, call)->winref == window->winref)
        own.emplace_back(call, window_call(*castNode(WindowFunc, call)));
    }
    if (own.empty()) continue;
    if (window->partitionClause == NIL) {
      refuse("a window without PARTITION BY",
             "Add PARTITION BY, or apply the window function when you read the result.",
             "Each change would compute the whole result again.");
    }
    // Rows can be left out only after the last window has seen them.
    const bool is_limited = limited != nullptr && own.size() == calls.size();
    const std::string name = is_limited ? builtin_function_name(castNode(WindowFunc, limited)->winfnoid) : "";
    int width = 0;
    const std::string order = order_by(window->orderClause, width);
    const bool picks = calls.size() == 1 && (name == "row_number" || (name == "rank" && !order.empty()));
    const std::string ordered = order.empty() ? "" : " ORDER BY " + order;

    Stage& stage = partition(window->partitionClause, picks && width <= kWidestIndexEntry ? order : "");
    const std::string over = " OVER (PARTITION BY " + list(stage.groups) + ordered + frame(*window) + ")";
    for (const auto& [node, call] : own) {
      require_local(call, *stage.left);
      const ColumnType type = type_of(node);
      if (!is_storable(type)) refuse("a window function that returns a row", "Use one for each field.");
      const Column column = plan_.new_column(type);
      stage.computed.push_back({column, cast_sql(call + over, type)});
      stage.offered.insert(column);
      known_.emplace_back(node, column);
      Node* candidate = node;
      if (is_limited && pg::call([&] { return equal(candidate, limited); })) {
        stage.condition = column + " <= " + std::to_string(cutoff.most);
      }
    }
    if (!picks) continue;
    stage.picks = {ordered + " FETCH FIRST " + std::to_string(cutoff.most) +
                   (name == "rank" ? " ROWS WITH TIES" : " ROWS ONLY")};
    if (name == "row_number" && cutoff.most == 1) key_by_groups(stage);
  }
}

void Block::apply_distinct_on() {
  int width = 0;
  // Within a group the leading terms of ORDER BY are equal, and would only widen the index.
  List* clauses = pg::call([&] { return list_copy(query_->sortClause); });
  while (clauses != NIL && std::ranges::count(items_of<SortGroupClause>(query_->distinctClause),
                                              linitial_node(SortGroupClause, clauses)->tleSortGroupRef,
                                              &SortGroupClause::tleSortGroupRef) > 0) {
    clauses = pg::call([&] { return list_delete_first(clauses); });
  }
  const std::string order = order_by(clauses, width);
  Stage& stage = partition(query_->distinctClause, width <= kWidestIndexEntry ? order : "");
  stage.picks = {(order.empty() ? "" : "ORDER BY " + order) + " LIMIT 1"};
  key_by_groups(stage);
}

// For a stage with one row for each group: a row that takes another's place is an update of it.
void Block::key_by_groups(Stage& stage) {
  stage.key = key_of_groups(plan_, stage.groups, stage.hash);
  stage.is_keyed = true;
}

}  // namespace cdc::queries
