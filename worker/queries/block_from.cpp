// FROM and WHERE. Inner joins are put in an order in which each has an equality with those before it, and each
// condition is applied as soon as its columns are there.
#include <algorithm>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/queries/block.h"
#include "worker/store/relation_info.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <optimizer/optimizer.h>
#include <parser/parse_relation.h>
#include <parser/parsetree.h>
#include <rewrite/rewriteManip.h>
#include <utils/lsyscache.h>
}

namespace cdc::queries {
namespace {

std::vector<Node*> with_conjuncts(std::vector<Node*> nodes, Node* condition) {
  const std::vector<Node*> added = conjuncts_of(condition);
  nodes.insert(nodes.end(), added.begin(), added.end());
  return nodes;
}

// Removes and returns the conjuncts that read nothing but these stages.
std::vector<Conjunct> take_local(std::vector<Conjunct>& conjuncts, const Stage& stage, const Stage& other) {
  std::vector<Conjunct> taken;
  std::erase_if(conjuncts, [&](const Conjunct& conjunct) {
    const bool is_local = std::ranges::all_of(columns_in(conjunct.sql), [&](const Column& column) {
      return stage.offered.contains(column) || other.offered.contains(column);
    });
    if (is_local) taken.push_back(conjunct);
    return is_local;
  });
  return taken;
}

void filter_early(Plan& plan, Stage*& stage, std::vector<Conjunct>& conjuncts) {
  std::vector<std::string> conditions;
  for (const Conjunct& conjunct : take_local(conjuncts, *stage, *stage)) conditions.push_back(conjunct.sql);
  plan.filter(stage, conditions);
}

// Looks for `column <= 3` and the like on a column of the range table entry.
Cutoff find_cutoff(int index, const std::vector<Node*>& conditions, const List* outputs) {
  for (Node* condition : conditions) {
    if (!IsA(condition, OpExpr) || list_length(castNode(OpExpr, condition)->args) != 2) continue;
    const OpExpr* test = castNode(OpExpr, condition);
    const bool is_turned = IsA(linitial(test->args), Const);
    Node* column = as_node(list_nth(test->args, is_turned ? 1 : 0));
    Node* limit = as_node(list_nth(test->args, is_turned ? 0 : 1));
    if (!IsA(column, Var) || !IsA(limit, Const)) continue;
    const Var* var = castNode(Var, column);
    const Const* constant = castNode(Const, limit);
    if (static_cast<int>(var->varno) != index || var->varlevelsup != 0 || var->varattno < 1) continue;
    if (constant->constisnull || constant->consttype != INT4OID) continue;
    if (!IsA(list_nth_node(TargetEntry, outputs, var->varattno - 1)->expr, WindowFunc)) continue;
    const std::string op = builtin_operator_name(test->opno);
    const std::int64_t bound = DatumGetInt32(constant->constvalue);
    if (op == "=" || op == (is_turned ? ">=" : "<=")) return {var->varattno, std::max<std::int64_t>(bound, 0)};
    if (op == (is_turned ? ">" : "<")) return {var->varattno, std::max<std::int64_t>(bound - 1, 0)};
  }
  return {};
}

}  // namespace

Stage* Block::join_all(Node* item, const Nodes& above, bool may_correlate) {
  std::vector<Stage*> stages;
  Nodes conditions;
  const std::vector<int> outer_functions = std::exchange(functions_, {});
  flatten(item, above, stages, conditions);
  if (stages.empty()) stages.push_back(&plan_.add(Stage::Kind::kUnit));

  // Subqueries add stages, so the conditions that have them wait until the tables are joined. Others wait for their
  // functions.
  Nodes later = std::move(conditions);
  std::vector<Conjunct> pending;
  const auto take_ready = [&] {
    std::erase_if(later, [&](Node* condition) {
      const bool waits = has_subquery(condition) || std::ranges::any_of(functions_, [&](int index) {
                           return pg::call([&] { return rangeTableEntry_used(condition, index, 0); });
                         });
      if (!waits) pending.push_back(conjunct(condition));
      return !waits;
    });
    for (Stage*& stage : stages) filter_early(plan_, stage, pending);
  };
  take_ready();
  while (stages.size() > 1) {
    auto next = std::find_if(stages.begin() + 1, stages.end(), [&](const Stage* stage) {
      return std::ranges::any_of(pending,
                                 [&](const Conjunct& on) { return side_of(on, *stages.front(), *stage).has_value(); });
    });
    // The equality that is missing may be with a function's column, as in `unnest(tags) tag JOIN tags ON name = tag`.
    if (next == stages.end() && apply_next_function(stages)) {
      take_ready();
      continue;
    }
    if (next == stages.end()) next = stages.begin() + 1;
    plan_.join(stages.front(), *next, take_local(pending, *stages.front(), **next), false, false);
    stages.erase(next);
  }
  stage_ = stages.front();
  for (const int index : functions_) apply_function(index, nullptr);
  functions_ = outer_functions;

  correlation_.insert(correlation_.end(), pending.begin(), pending.end());
  for (Node* condition : later) apply_condition(condition);
  if (!may_correlate && !correlation_.empty()) require_local(correlation_.front().sql, *stage_);
  return stage_;
}

void Block::flatten(Node* item, Nodes above, std::vector<Stage*>& stages, Nodes& conditions) {
  if (IsA(item, RangeTblRef)) {
    const int index = castNode(RangeTblRef, item)->rtindex;
    if (rt_fetch(index, query_->rtable)->rtekind == RTE_FUNCTION) return functions_.push_back(index);
    return stages.push_back(read_item(index, above));
  }
  const JoinExpr* join = IsA(item, JoinExpr) ? castNode(JoinExpr, item) : nullptr;
  if (join != nullptr && join->jointype != JOIN_INNER) return stages.push_back(join_outer(*join, above));
  Node* condition = join != nullptr ? join->quals : castNode(FromExpr, item)->quals;
  above = with_conjuncts(std::move(above), condition);
  for (Node* part :
       join != nullptr ? Nodes{join->larg, join->rarg} : items_of<Node>(castNode(FromExpr, item)->fromlist)) {
    flatten(part, above, stages, conditions);
  }
  conditions = with_conjuncts(std::move(conditions), condition);
}

Stage* Block::join_outer(const JoinExpr& join, const Nodes& above) {
  const bool is_full = join.jointype == JOIN_FULL;
  const bool is_turned = join.jointype == JOIN_RIGHT;
  Stage* kept = join_all(is_turned ? join.rarg : join.larg, above, false);
  if (join.jointype == JOIN_LEFT && IsA(join.rarg, RangeTblRef) && !has_subquery(join.quals)) {
    const int index = castNode(RangeTblRef, join.rarg)->rtindex;
    if (rt_fetch(index, query_->rtable)->rtekind == RTE_FUNCTION) {
      stage_ = kept;
      apply_function(index, &join);
      return stage_;
    }
  }
  Stage* other =
      join_all(is_turned ? join.larg : join.rarg, is_full ? above : with_conjuncts(above, join.quals), false);
  std::vector<Conjunct> on;
  for (Node* condition : conjuncts_of(join.quals)) {
    if (has_subquery(condition)) {
      refuse("a subquery in the ON clause of an outer join", "Apply it in a subquery in FROM, and join that.");
    }
    on.push_back(conjunct(condition));
  }
  if (!is_full) filter_early(plan_, other, on);
  plan_.join(kept, other, on, true, is_full);
  return kept;
}

Stage* Block::read_item(int index, const Nodes& above) {
  const RangeTblEntry& entry = *rt_fetch(index, query_->rtable);
  Selection rows;
  if (entry.rtekind == RTE_RELATION) {
    rows = read_table(entry);
    if (rows.stage->is_keyed) keys_[index] = rows.stage->key;
  } else if (entry.rtekind == RTE_SUBQUERY) {
    if (entry.lateral && pg::call([&] { return contain_vars_of_level(as_node(entry.subquery), 1); })) {
      refuse("a LATERAL subquery",
             "Join a subquery that has GROUP BY, or that filters on row_number() OVER (PARTITION BY ...).");
    }
    rows =
        Block(plan_, entry.subquery, this).compile(Use::kRows, find_cutoff(index, above, entry.subquery->targetList));
  } else if (entry.rtekind == RTE_CTE) {
    rows = read_cte(entry, index, above);
  } else if (entry.rtekind == RTE_VALUES) {
    rows = read_values(entry);
  } else {
    refuse("XMLTABLE or JSON_TABLE", "Use jsonb_array_elements() or unnest() in FROM.");
  }
  // Outputs become columns here: an outer join must be able to make even a constant NULL.
  for (const Value& output : rows.outputs) {
    items_[index].push_back(output.sql.empty() ? "" : plan_.as_column(rows.stage, output));
  }
  return rows.stage;
}

Selection Block::read_table(const RangeTblEntry& entry) {
  if (entry.tablesample != nullptr) refuse("TABLESAMPLE", "Filter on the key, as in: WHERE id % 100 = 0");
  if (!entry.inh) refuse("ONLY", "Leave it out.");
  const Oid table = table_behind(entry.relid);
  if (!plan_.inputs.contains(table)) plan_.inputs.emplace(table, describe_input(table));
  const Input& input = plan_.inputs.at(table);

  Stage& stage = plan_.add(Stage::Kind::kInput);
  stage.input = &input;
  std::map<std::int16_t, Column> columns;
  for (const store::TargetColumn& column : store::columns_of(table)) {
    ColumnType type;
    pg::call([&] { get_atttypetypmodcoll(table, column.number, &type.oid, &type.modifier, &type.collation); });
    type = make_type(type.oid, type.modifier, type.collation);
    if (const auto width = input.widths.find(column.name); width != input.widths.end()) {
      type.width = std::min(type.width, width->second);
    }
    const Column& name = columns[column.number] = plan_.input_column(stage, column.number, type);
    stage.computed.push_back({name, column.name});
    stage.offered.insert(name);
    if (std::ranges::count(input.key, column.name) > 0) stage.key.push_back(name);
  }
  stage.is_keyed = !input.key.empty();

  Selection rows{&stage, {}};
  for (int number = 1; number <= list_length(entry.eref->colnames); ++number) {
    const auto shown = static_cast<std::int16_t>(number);
    const auto column = columns.find(table == entry.relid ? shown : attribute_behind(entry.relid, shown));
    rows.outputs.push_back(column == columns.end() ? Value{} : plan_.value(column->second));  // a dropped one
  }
  return rows;
}

Selection Block::read_cte(const RangeTblEntry& entry, int index, const Nodes& above) {
  Block* owner = this;
  for (Index level = 0; level < entry.ctelevelsup; ++level) owner = owner->outer_;
  const std::vector<CommonTableExpr*> ctes = items_of<CommonTableExpr>(owner->query_->cteList);
  const CommonTableExpr* cte = *std::ranges::find(
      ctes, std::string_view(entry.ctename), [](const CommonTableExpr* one) { return std::string_view(one->ctename); });
  Query* query = castNode(Query, cte->ctequery);
  if (cte->cterefcount == 1) {
    return Block(plan_, query, owner).compile(Use::kRows, find_cutoff(index, above, query->targetList));
  }
  if (!owner->ctes_.contains(cte)) owner->ctes_.emplace(cte, Block(plan_, query, owner).compile(Use::kRows));

  // All references share the stages, so that they agree where rows tie. Each needs columns of its own.
  Selection rows = owner->ctes_.at(cte);
  std::vector<Value> values = rows.outputs;
  Columns key = rows.stage->key;
  std::vector<std::size_t> places;
  for (const Column& part : key) {
    places.push_back(std::ranges::find(values, part, &Value::sql) - values.begin());
    if (places.back() == values.size()) values.push_back(plan_.value(part));
  }
  const Columns columns = plan_.copy(rows.stage, values);
  rows.stage->offered = {columns.begin(), columns.end()};
  for (std::size_t i = 0; i < key.size(); ++i) rows.stage->key[i] = columns[places[i]];
  for (std::size_t i = 0; i < rows.outputs.size(); ++i) rows.outputs[i] = plan_.value(columns[i]);
  return rows;
}

Selection Block::read_values(const RangeTblEntry& entry) {
  std::vector<ColumnType> types;
  for (int i = 0; i < list_length(entry.coltypes); ++i) {
    types.push_back(make_type(list_nth_oid(entry.coltypes, i), list_nth_int(entry.coltypmods, i),
                              list_nth_oid(entry.colcollations, i)));
  }
  std::vector<Selection> rows;
  for (const List* row : items_of<List>(entry.values_lists)) {
    stage_ = &plan_.add(Stage::Kind::kUnit);
    Selection& one = rows.emplace_back();
    for (Node* expression : items_of<Node>(row)) one.outputs.push_back(value(expression));
    one.stage = stage_;
  }
  return unite(std::move(rows), types);
}

// Applies the first function that waits to the one of these stages that has its arguments, if there is one.
bool Block::apply_next_function(std::vector<Stage*>& stages) {
  if (functions_.empty()) return false;
  Node* call = linitial_node(RangeTblFunction, rt_fetch(functions_.front(), query_->rtable)->functions)->funcexpr;
  if (has_subquery(call)) return false;
  const std::string sql = value(call).sql;
  const auto stage = std::ranges::find_if(stages, [&](const Stage* one) { return reads_only(sql, *one); });
  if (stage == stages.end()) return false;
  stage_ = *stage;
  apply_function(functions_.front(), nullptr);
  *stage = stage_;
  functions_.erase(functions_.begin());
  return true;
}

// A function's rows follow from the one row that it is called for, so it is a part of a kMap.
void Block::apply_function(int index, const JoinExpr* outer_join) {
  const RangeTblEntry& entry = *rt_fetch(index, query_->rtable);
  const RangeTblFunction* function = linitial_node(RangeTblFunction, entry.functions);
  if (list_length(entry.functions) > 1 || function->funccolnames != NIL || !IsA(function->funcexpr, FuncExpr)) {
    refuse("ROWS FROM, a column definition list, or an expression in FROM that is no plain function call",
           "Use unnest() or jsonb_array_elements(), and put other expressions into the select list.");
  }
  const std::string call = value(function->funcexpr).sql;
  require_local(call, *stage_);
  plan_.filter(stage_, {"true"});
  List* vars = NIL;
  pg::call([&] {
#if PG_VERSION_NUM >= 180000
    expandRTE(const_cast<RangeTblEntry*>(&entry), index, 0, VAR_RETURNING_DEFAULT, -1, false, nullptr, &vars);
#else
    expandRTE(const_cast<RangeTblEntry*>(&entry), index, 0, -1, false, nullptr, &vars);
#endif
  });
  Columns& columns = items_[index];
  for (Node* var : items_of<Node>(vars)) columns.push_back(plan_.new_column(type_of(var)));
  if (!entry.funcordinality) columns.push_back(plan_.new_column(make_type(INT8OID)));
  stage_->offered.insert(columns.begin(), columns.end());
  const std::string on = outer_join == nullptr || outer_join->quals == nullptr ? "true" : value(outer_join->quals).sql;
  require_local(on, *stage_);
  stage_->function =
      (outer_join == nullptr ? " JOIN " : " LEFT JOIN ") + call + " WITH ORDINALITY f (" + list(columns) + ") ON " + on;
  stage_->key.push_back(columns.back());
}

}  // namespace cdc::queries
