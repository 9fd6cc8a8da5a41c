// Subqueries in expressions. Each becomes a column that a kLookup adds to the block's rows.
#include <algorithm>

#include "worker/pg/error.h"
#include "worker/queries/block.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <optimizer/optimizer.h>
#include <parser/parse_coerce.h>
}

namespace cdc::queries {
namespace {

bool is_scalar_subquery(const void* node) {
  return IsA(node, SubLink) && static_cast<const SubLink*>(node)->subLinkType == EXPR_SUBLINK;
}

bool has_plain_order(const ColumnType& type) {
  const char category = pg::call([&] { return TypeCategory(type.oid); });
  return category == TYPCATEGORY_NUMERIC || category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_TIMESPAN;
}

}  // namespace

// In WHERE and HAVING, NULL is as good as false, which makes IN a plain EXISTS.
void Block::apply_condition(Node* condition) {
  Conjunct applied;
  if (IsA(condition, SubLink) && castNode(SubLink, condition)->subLinkType == ANY_SUBLINK) {
    const Selection selection = compile_subquery(*castNode(SubLink, condition));
    applied.sql = exists(selection, tests(*castNode(SubLink, condition), selection));
  } else {
    applied = conjunct(condition);
  }
  if (!reads_only(applied.sql, *stage_)) return correlation_.push_back(applied);
  plan_.filter(stage_, {applied.sql});
}

Selection Block::compile_subquery(const SubLink& link) {
  Query* query = castNode(Query, link.subselect);
  // Duplicates make no difference to IN.
  const bool is_test = link.subLinkType == ANY_SUBLINK || link.subLinkType == ALL_SUBLINK;
  if (is_test && !query->hasDistinctOn) query->distinctClause = NIL;
  Selection selection =
      Block(plan_, query, this).compile(link.subLinkType == EXISTS_SUBLINK ? Use::kExistence : Use::kSubquery);
  if (selection.aggregates && link.subLinkType != EXPR_SUBLINK) {
    refuse("a correlated aggregate without GROUP BY under EXISTS, IN, ANY or ALL",
           "It has exactly one row, so compare its value, as in: (SELECT count(*) ...) > 1");
  }
  return selection;
}

std::string Block::subquery(const SubLink& link) {
  switch (link.subLinkType) {
    case EXISTS_SUBLINK:
      return exists(compile_subquery(link), {});
    case EXPR_SUBLINK:
      return scalar(compile_subquery(link));
    case ANY_SUBLINK:
    case ALL_SUBLINK:
      return any_or_all(link);
    case ARRAY_SUBLINK:
      refuse("ARRAY(SELECT ...)", "Write (SELECT array_agg(... ORDER BY ...) FROM ...).");
    default:
      refuse("a row that is compared with a subquery", "Write (a, b) IN (SELECT ...).");
  }
}

std::string Block::scalar(Selection selection) {
  const Value& output = selection.outputs.at(0);
  if (selection.correlation.empty() && stage_->kind != Stage::Kind::kUnit) {
    plan_.warnings.insert(
        "a subquery has one value for all rows, and is not just compared with a number or a time, so a change of that "
        "value reads all of them");
  }
  if (!selection.aggregates) {
    const Value subquery{"(SELECT " + cast_sql(output.sql, output.type), output.type};
    return plan_.look_up(stage_, selection.stage, selection.correlation, {subquery}).front();
  }
  std::vector<Value> subqueries;
  for (const auto& [aggregate, over_no_rows] : *selection.aggregates) {
    subqueries.push_back({"(SELECT " + aggregate.sql, aggregate.type});
  }
  std::vector<std::string> values = plan_.look_up(stage_, selection.stage, selection.correlation, subqueries);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string& over_no_rows = (*selection.aggregates)[i].second;
    if (over_no_rows != "NULL") values[i] = "coalesce(" + values[i] + ", " + over_no_rows + ")";
  }
  return fill_holes(output.sql, values);
}

// For `amount > (SELECT avg(...) ...)`. When the average moves, only the rows between its old and new value change.
std::optional<std::string> Block::compare_with_subquery(Node* node) {
  const OpExpr* test = castNode(OpExpr, node);
  if (list_length(test->args) != 2) return std::nullopt;
  const bool is_turned = is_scalar_subquery(linitial(test->args));
  Node* compared = as_node(list_nth(test->args, is_turned ? 1 : 0));
  Node* link = as_node(list_nth(test->args, is_turned ? 0 : 1));
  if (!is_scalar_subquery(link) || has_subquery(compared)) return std::nullopt;
  const std::string op = builtin_operator_name(test->opno);
  if (!std::set<std::string>{"<", "<=", "=", "<>", ">=", ">"}.contains(op) || !has_plain_order(type_of(compared)) ||
      !has_plain_order(type_of(link))) {
    return std::nullopt;
  }
  Value side = value(compared);
  Selection selection = compile_subquery(*castNode(SubLink, link));
  if (!selection.correlation.empty() || !reads_only(selection.outputs[0].sql, *selection.stage) ||
      !reads_only(side.sql, *stage_) || columns_in(side.sql).empty()) {
    const std::string other = "(" + scalar(std::move(selection)) + ")";
    return is_turned ? other + " " + op + " (" + side.sql + ")" : "(" + side.sql + ") " + op + " " + other;
  }
  const Column threshold = plan_.as_column(selection.stage, selection.outputs[0]);
  plan_.index(stage_, {&side});
  side.sql = plan_.as_column(stage_, side);
  const std::string sql = is_turned ? "(SELECT " + threshold + " " + op + " " + side.sql
                                    : "(SELECT " + side.sql + " " + op + " " + threshold;
  const Column outcome = plan_.look_up(stage_, selection.stage, {}, {{sql, make_type(BOOLOID)}}).front();
  stage_->compared = side.sql;
  stage_->threshold = threshold;
  return outcome;
}

std::string Block::exists(const Selection& selection, const std::vector<Conjunct>& further) {
  Stage* rows = selection.stage;
  std::vector<Conjunct> on = selection.correlation;
  for (const Conjunct& condition : further) {
    if (reads_only(condition.sql, *rows)) {
      plan_.filter(rows, {condition.sql});
    } else {
      on.push_back(condition);
    }
  }
  // The answer is the same for all rows, and must not seem to change with each row of the subquery.
  if (on.empty()) {
    Aggregate count;
    count.kind = Aggregate::Kind::kCount;
    count.argument = {"1", make_type(INT4OID)};
    const Grouping counted = group(plan_, rows, {}, {count});
    rows = counted.stage;
    plan_.filter(rows, {counted.values[0] + " > 0"});
  }
  return plan_.look_up(stage_, rows, on, {{"EXISTS (SELECT", make_type(BOOLOID)}}).front();
}

std::vector<Conjunct> Block::tests(const SubLink& link, const Selection& selection) {
  const std::vector<Value>* outer = std::exchange(compared_with_, &selection.outputs);
  std::vector<Conjunct> all;
  for (Node* test : conjuncts_of(link.testexpr)) all.push_back(conjunct(test));
  compared_with_ = outer;
  return all;
}

// The outcome is NULL if no row decides it, and the test is NULL for some row.
std::string Block::any_or_all(const SubLink& link) {
  const Selection selection = compile_subquery(link);
  SubLink any = link;
  // `x <> ALL` is NOT IN, which an index serves.
  const bool is_all = link.subLinkType == ALL_SUBLINK;
  if (is_all) any.testexpr = pg::call([&] { return negate_clause(link.testexpr); });
  const std::vector<Conjunct> test = tests(any, selection);
  const std::string found = exists(selection, test);

  std::string is_unknown;
  if (test.size() == 1 && !test[0].equal.empty() && !reads_only(test[0].equal[1].sql, *stage_) &&
      reads_only(test[0].equal[0].sql, *stage_)) {
    is_unknown = exists(selection, {{"num_nulls(" + test[0].equal[1].sql + ") = 1"}});
    is_unknown += " OR num_nulls(" + test[0].equal[0].sql + ") = 1 AND " + exists(selection, {});
  } else {
    std::vector<std::string> parts;
    for (const Conjunct& part : test) parts.push_back(part.sql);
    is_unknown = exists(selection, {{"(" + all_of(parts) + ") IS NULL"}});
  }
  return std::string(is_all ? "NOT " : "") + "CASE WHEN " + found + " THEN true WHEN " + is_unknown +
         " THEN NULL ELSE false END";
}

}  // namespace cdc::queries
