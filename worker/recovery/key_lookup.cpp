// The planner support function of as_of, and the keys of history that the conditions which it passes on stand for.
#include "worker/recovery/key_lookup.h"

#include <algorithm>
#include <map>
#include <set>

#include "worker/history/recorded_types.h"
#include "worker/pg/error.h"
#include "worker/store/relation_info.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_operator.h>
#include <catalog/pg_type.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <nodes/pathnodes.h>
#include <nodes/supportnodes.h>
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
#include <utils/json.h>
#include <utils/lsyscache.h>
}

namespace cdc::recovery {
namespace {

constexpr int kDeclaredArguments = 2;
constexpr std::size_t kMostKeys = 100000;

// Whether values of these types that are equal are also equal as jsonb.
bool is_equal_as_json(Oid column, Oid value) {
  const auto are_among = [&](std::initializer_list<Oid> types) {
    return std::ranges::count(types, column) != 0 && std::ranges::count(types, value) != 0;
  };
  return are_among({INT2OID, INT4OID, INT8OID, NUMERICOID}) || are_among({TEXTOID, VARCHAROID}) ||
         (column == value && (are_among({UUIDOID, BYTEAOID, DATEOID, TIMESTAMPOID, TIMESTAMPTZOID, BOOLOID, INETOID,
                                         BITOID, FLOAT4OID, FLOAT8OID}) ||
                              type_is_enum(column)));
}

Node* without_relabeling(void* expression) {
  auto* node = static_cast<Node*>(expression);
  return IsA(node, RelabelType) ? reinterpret_cast<Node*>(reinterpret_cast<RelabelType*>(node)->arg) : node;
}

void pass_equality(FuncExpr* call, Oid operation, Oid collation, Node* column, Node* value, bool is_array) {
  if (!IsA(column, Var) || reinterpret_cast<Var*>(column)->varattno <= 0) return;
  if (operation >= FirstGenbkiObjectId || strcmp(get_opname(operation), "=") != 0) return;
  if (collation != InvalidOid && !get_collation_isdeterministic(collation)) return;
  if (contain_var_clause(value) || contain_volatile_functions(value) || contain_subplans(value)) return;
  const Oid type = is_array ? get_element_type(exprType(value)) : exprType(value);
  // varchar can also be compared as char(n), which ignores trailing spaces.
  if (operation == BpcharEqualOperator || !is_equal_as_json(getBaseType(exprType(column)), type)) return;
  const Datum attribute = Int16GetDatum(reinterpret_cast<Var*>(column)->varattno);
  call->args = lappend(call->args, makeConst(INT2OID, -1, InvalidOid, sizeof(int16), attribute, false, true));
  call->args = lappend(call->args, copyObjectImpl(value));
}

// Null unless the call is all that one item of FROM scans.
RelOptInfo* scan_of(PlannerInfo* root, const Node* call) {
  for (int i = 1; i < root->simple_rel_array_size; ++i) {
    const RangeTblEntry* entry = root->simple_rte_array[i];
    if (entry == nullptr || entry->rtekind != RTE_FUNCTION || entry->funcordinality) continue;
    if (list_length(entry->functions) == 1 && linitial_node(RangeTblFunction, entry->functions)->funcexpr == call) {
      return root->simple_rel_array[i];
    }
  }
  return nullptr;
}

std::string json_string(const std::string& text) {
  return pg::call([&] {
    StringInfoData json;
    initStringInfo(&json);
    escape_json(&json, text.c_str());
    return json.data;
  });
}

std::vector<std::string> json_values(const pg::Param& value) {
  const bool is_array = pg::call([&] { return type_is_array(value.type); });
  std::vector<std::string> values;
  for (const pg::Record& row :
       pg::query(std::string("SELECT to_jsonb(v) FROM ") + (is_array ? "unnest($1)" : "(SELECT $1)") + " given (v)",
                 {value})) {
    if (!row.is_null(0)) values.push_back(row.text(0));
  }
  return values;
}

using ValuesByNumber = std::map<int, const std::vector<std::string>*>;

// False if there are too many.
bool add_keys(const history::Track& track, const catalog::HistoryLayout& layout, const ValuesByNumber& values,
              std::set<std::string>& keys) {
  std::vector<std::string> starts{"{"};
  if (track.is_shard) {
    starts[0] += json_string(catalog::kRouteSourceColumn) + ':' + json_string(track.source) + ',' +
                 json_string(catalog::kRouteTableColumn) + ':' + json_string(layout.source_table) + ',';
  }
  for (const int number : layout.key) {
    if (keys.size() + starts.size() * values.at(number)->size() > kMostKeys) return false;
    const std::string name = json_string(layout.find(number)->target);
    for (const std::string& start : std::exchange(starts, {})) {
      for (const std::string& value : *values.at(number)) starts.push_back(start + name + ':' + value + ',');
    }
  }
  for (std::string& key : starts) {
    key.back() = '}';
    keys.insert(std::move(key));
  }
  return true;
}

}  // namespace

// The planner asks for a function's number of rows once it has given the scan its conditions, and it works on its own
// copy of the query.
void pass_conditions(Node* support_request) {
  if (!IsA(support_request, SupportRequestRows)) return;
  const auto* request = reinterpret_cast<SupportRequestRows*>(support_request);
  if (request->root == nullptr || request->node == nullptr || !IsA(request->node, FuncExpr)) return;
  const RelOptInfo* scan = scan_of(request->root, request->node);
  if (scan == nullptr) return;
  auto* call = reinterpret_cast<FuncExpr*>(request->node);
  call->args = list_truncate(list_copy(call->args), kDeclaredArguments);
  for (int i = 0; i < list_length(scan->baserestrictinfo); ++i) {
    Expr* clause = list_nth_node(RestrictInfo, scan->baserestrictinfo, i)->clause;
    if (const auto* test = reinterpret_cast<OpExpr*>(clause); IsA(clause, OpExpr) && list_length(test->args) == 2) {
      Node* left = without_relabeling(linitial(test->args));
      Node* right = without_relabeling(lsecond(test->args));
      pass_equality(call, test->opno, test->inputcollid, left, right, false);
      pass_equality(call, test->opno, test->inputcollid, right, left, false);
    }
    if (const auto* test = reinterpret_cast<ScalarArrayOpExpr*>(clause);
        IsA(clause, ScalarArrayOpExpr) && test->useOr) {
      pass_equality(call, test->opno, test->inputcollid, without_relabeling(linitial(test->args)),
                    static_cast<Node*>(lsecond(test->args)), true);
    }
  }
}

std::vector<ColumnCondition> passed_conditions(FunctionCallInfoBaseData* call) {
  std::vector<ColumnCondition> conditions;
  for (int i = kDeclaredArguments; i + 1 < call->nargs; i += 2) {
    const Oid type = get_fn_expr_argtype(call->flinfo, i + 1);
    conditions.push_back(
        {DatumGetInt16(call->args[i].value), {type, call->args[i + 1].value, call->args[i + 1].isnull}});
  }
  return conditions;
}

std::optional<std::vector<std::string>> recorded_keys(Oid target, std::span<const history::Slice> slices,
                                                      std::span<const ColumnCondition> conditions) {
  struct Fixed {
    history::WantedColumn column;
    std::vector<std::string> values;
  };
  std::vector<Fixed> fixed;
  for (const store::TargetColumn& column : store::columns_of(target)) {
    const auto condition = std::ranges::find(conditions, column.number, &ColumnCondition::attribute);
    if (condition == conditions.end()) continue;
    fixed.push_back({{column.name, history::recorded_type(column.type)}, json_values(condition->value)});
  }

  std::set<std::string> keys;
  for (const history::Slice& slice : slices) {
    const history::Track& track = *slice.track;
    const catalog::HistoryLayout& then = track.layout_by_id(slice.layout);
    ValuesByNumber values;
    for (const Fixed& each : fixed) {
      const catalog::HistoryLayout::Column* column = then.find(track.number_of(each.column.name));
      const catalog::HistoryLayout::Column* now =
          column != nullptr ? track.layouts.back().find(column->number) : nullptr;
      if (now != nullptr && now->time_zone == column->time_zone &&
          history::is_recorded_alike(column->type, each.column.type)) {
        values[column->number] = &each.values;
      }
    }
    const auto is_fixed = [&](int number) { return values.contains(number); };
    if (then.key.empty() || !std::ranges::all_of(then.key, is_fixed)) return std::nullopt;
    for (const catalog::HistoryLayout& layout : track.layouts) {
      if (layout.key == then.key && !add_keys(track, layout, values, keys)) return std::nullopt;
    }
  }
  return std::vector(keys.begin(), keys.end());
}

}  // namespace cdc::recovery
