// Only the rows for which a qual is true matter, so NULL counts as false. That does not hold under NOT, which is
// therefore not translated; the planner has already moved it into the operators.
#include "worker/foreign/conditions.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/transam.h>
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
#include <utils/array.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
}

namespace cdc::foreign {
namespace {

// MySQL's parser has a small stack.
constexpr int kDeepestNesting = 16;

Node* argument(const List* arguments, int place) { return static_cast<Node*>(list_nth(arguments, place)); }

// Nothing for an operator that a user has defined, whatever its name, and for text under a collation that takes
// different bytes as equal.
std::optional<Operator> known_operator(Oid id, Oid collation) {
  constexpr std::array<std::string_view, 7> kNames{"=", "<>", "<", "<=", ">", ">=", "~~"};
  if (id >= FirstUnpinnedObjectId) return std::nullopt;
  if (collation != InvalidOid && !pg::call([&] { return get_collation_isdeterministic(collation); })) {
    return std::nullopt;
  }
  const auto* name = std::ranges::find(kNames, std::string_view(pg::call([&] { return get_opname(id); })));
  return name == kNames.end() ? std::nullopt : std::optional(static_cast<Operator>(name - kNames.begin()));
}

// Without the casts that keep a value as it is.
Node* without_casts(Node* node) {
  while (IsA(node, RelabelType)) node = reinterpret_cast<Node*>(castNode(RelabelType, node)->arg);
  if (!IsA(node, FuncExpr)) return node;
  const FuncExpr* call = castNode(FuncExpr, node);
  constexpr std::array<Oid, 6> kWidenings{F_INT4_INT2,    F_INT8_INT2,    F_INT8_INT4,
                                          F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8};
  return std::ranges::count(kWidenings, call->funcid) != 0 ? without_casts(argument(call->args, 0)) : node;
}

class Translator {
 public:
  Translator(const Binding& binding, unsigned relation_index, const Evaluate& evaluate)
      : binding_(binding), relation_index_(relation_index), evaluate_(evaluate) {}

  std::optional<Condition> translate(Node* node, int depth) const {
    switch (nodeTag(node)) {
      case T_BoolExpr:
        return depth < kDeepestNesting ? combine(*castNode(BoolExpr, node), depth) : std::nullopt;
      case T_OpExpr:
        return compare_one(*castNode(OpExpr, node));
      case T_ScalarArrayOpExpr:
        return compare_list(*castNode(ScalarArrayOpExpr, node));
      case T_NullTest: {
        const NullTest* test = castNode(NullTest, node);
        const BoundColumn* column = test->argisrow ? nullptr : column_of(test->arg);
        return column != nullptr ? test_null(*column, test->nulltesttype == IS_NULL) : std::nullopt;
      }
      case T_BooleanTest: {
        const BooleanTest* test = castNode(BooleanTest, node);
        if (test->booltesttype != IS_TRUE && test->booltesttype != IS_FALSE) return std::nullopt;
        return truth_of(test->arg, test->booltesttype == IS_TRUE);
      }
      default:
        return truth_of(node, true);
    }
  }

 private:
  const BoundColumn* column_of(void* expression) const {
    Node* node = without_casts(static_cast<Node*>(expression));
    if (!IsA(node, Var)) return nullptr;
    const Var* var = castNode(Var, node);
    const bool is_own = static_cast<unsigned>(var->varno) == relation_index_ && var->varlevelsup == 0;
    return is_own ? binding_.find(var->varattno) : nullptr;
  }

  std::optional<Condition> truth_of(void* expression, bool is_true) const {
    const BoundColumn* column = column_of(expression);
    return column != nullptr ? test_truth(*column, is_true) : std::nullopt;
  }

  std::optional<Condition> combine(const BoolExpr& node, int depth) const {
    if (node.boolop == NOT_EXPR) return truth_of(argument(node.args, 0), false);
    Condition all;
    for (int i = 0; i < list_length(node.args); ++i) {
      const std::optional<Condition> part = translate(argument(node.args, i), depth + 1);
      if (!part && node.boolop == OR_EXPR) return std::nullopt;
      all.is_exact = all.is_exact && part && part->is_exact;
      if (part) all.sql += (all.sql.empty() ? "" : node.boolop == OR_EXPR ? " OR " : " AND ") + part->sql;
    }
    if (all.sql.empty()) return std::nullopt;
    all.sql = "(" + all.sql + ")";
    return all;
  }

  std::optional<Condition> compare_one(const OpExpr& node) const {
    if (list_length(node.args) != 2) return std::nullopt;
    const bool is_reversed = column_of(argument(node.args, 0)) == nullptr;
    const BoundColumn* column = column_of(argument(node.args, is_reversed ? 1 : 0));
    Node* other = argument(node.args, is_reversed ? 0 : 1);
    if (column == nullptr || !is_fixed_for_scan(other, relation_index_)) return std::nullopt;
    const Oid id = is_reversed ? pg::call([&] { return get_commutator(node.opno); }) : node.opno;
    if (id == InvalidOid || node.opno >= FirstUnpinnedObjectId) return std::nullopt;
    const std::optional<Operator> op = known_operator(id, node.inputcollid);
    if (!op) return std::nullopt;

    Comparand value{pg::call([&] { return exprType(other); }), std::nullopt};
    if (const std::optional<Evaluated> known = evaluate_(other)) {
      if (known->is_null) return Condition{"FALSE"};
      value.datum = known->datum;
    }
    return compare(*column, *op, {&value, 1});
  }

  // = ANY and <> ALL, which is what IN and NOT IN become.
  std::optional<Condition> compare_list(const ScalarArrayOpExpr& node) const {
    const BoundColumn* column = column_of(argument(node.args, 0));
    Node* list = argument(node.args, 1);
    const std::optional<Operator> op = known_operator(node.opno, node.inputcollid);
    if (column == nullptr || op != (node.useOr ? Operator::kEqual : Operator::kNotEqual) ||
        !is_fixed_for_scan(list, relation_index_)) {
      return std::nullopt;
    }
    const Oid type = pg::call([&] { return get_base_element_type(exprType(list)); });
    const std::optional<Evaluated> known = evaluate_(list);
    if (!known) return compare(*column, *op, std::vector<Comparand>{{type, std::nullopt}});
    if (known->is_null) return Condition{"FALSE"};

    Datum* elements = nullptr;
    bool* nulls = nullptr;
    int count = 0;
    pg::call([&] {
      int16 length = 0;
      bool by_value = false;
      char alignment = 0;
      get_typlenbyvalalign(type, &length, &by_value, &alignment);
      deconstruct_array(DatumGetArrayTypeP(known->datum), type, length, by_value, alignment, &elements, &nulls, &count);
    });
    constexpr int kLongestList = 100000;
    if (count > kLongestList) return std::nullopt;
    std::vector<Comparand> values;
    for (int i = 0; i < count; ++i) {
      if (nulls[i] && !node.useOr) return Condition{"FALSE"};
      if (!nulls[i]) values.push_back({type, elements[i]});
    }
    if (values.empty()) return Condition{node.useOr ? "FALSE" : "TRUE"};
    return compare(*column, *op, values);
  }

  const Binding& binding_;
  const unsigned relation_index_;
  const Evaluate& evaluate_;
};

}  // namespace

bool is_fixed_for_scan(Node* expression, unsigned relation_index) {
  return pg::call([&] {
    if (contain_subplans(expression) || contain_volatile_functions(expression)) return false;
    Bitmapset* columns = nullptr;
    pull_varattnos(expression, relation_index, &columns);
    return columns == nullptr;
  });
}

std::optional<Condition> translate(Node* qual, const Binding& binding, unsigned relation_index,
                                   const Evaluate& evaluate) {
  return Translator(binding, relation_index, evaluate).translate(qual, 0);
}

}  // namespace cdc::foreign
