// A foreign table has one path that reads it whole, and one for each join clause that an index in MySQL can serve. All
// quals stay in the plan: see conditions.h.
#include "worker/foreign/plan.h"

#include <algorithm>
#include <string>
#include <vector>

#include "worker/foreign/conditions.h"
#include "worker/foreign/scan_request.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"

#include "worker/pg/compat_foreign.h"

extern "C" {
#include <access/sysattr.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/paths.h>
#include <optimizer/planmain.h>
#include <optimizer/restrictinfo.h>
#include <parser/parsetree.h>
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace cdc::foreign {
namespace {

// In the planner's unit, in which a local row costs 0.01.
constexpr Cost kStatementCost = 25;
constexpr Cost kSentRowCost = 0.05;
constexpr Cost kScannedRowCost = 0.01;
constexpr double kUnknownRows = 1000;

// The relation's fdw_private. It lives in the planner's memory, and so has no destructor.
struct Estimates {
  struct Lookup {
    Relids outer;  // the relations that give the value
    double rows;
  };
  double scanned;  // rows that MySQL reads
  double sent;
  List* lookups;  // of Lookup
};

Node* clause_of(const RestrictInfo* restriction) { return reinterpret_cast<Node*>(restriction->clause); }

std::vector<RestrictInfo*> restrictions_in(const List* list) {
  std::vector<RestrictInfo*> all;
  for (int i = 0; i < list_length(list); ++i) all.push_back(list_nth_node(RestrictInfo, list, i));
  return all;
}

// The target list has the columns of join clauses too.
std::vector<int> used_attributes(const RelOptInfo& rel, Oid relation) {
  Bitmapset* used = nullptr;
  pg::call([&] { pull_varattnos(reinterpret_cast<Node*>(rel.reltarget->exprs), rel.relid, &used); });
  for (const RestrictInfo* each : restrictions_in(rel.baserestrictinfo)) {
    pg::call([&] { pull_varattnos(clause_of(each), rel.relid, &used); });
  }
  const auto is_used = [&](int attribute) {
    return bms_is_member(attribute - FirstLowInvalidHeapAttributeNumber, used);
  };
  std::vector<int> attributes;
  for (int16 attribute = 1; attribute <= rel.max_attr; ++attribute) {
    // Attribute 0 is the whole row. A dropped column has no type.
    if ((is_used(attribute) || is_used(0)) &&
        pg::call([&] { return get_atttype(relation, attribute); }) != InvalidOid) {
      attributes.push_back(attribute);
    }
  }
  return attributes;
}

// Privileges are checked only after planning, and a role that lacks them must not make us connect.
bool may_read(Oid relation, Oid role) {
  return pg::call([&] {
    return pg_class_aclcheck(relation, role, ACL_SELECT) == ACLCHECK_OK ||
           pg_attribute_aclcheck_all(relation, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
  });
}

std::vector<RestrictInfo*> join_clauses(PlannerInfo& root, RelOptInfo& rel, const std::vector<int>& indexed) {
  std::vector<RestrictInfo*> clauses = restrictions_in(rel.joininfo);
  const ec_matches_callback_type is_column = [](PlannerInfo*, RelOptInfo*, EquivalenceClass*, EquivalenceMember* member,
                                                void* attribute) {
    Expr* expression = member->em_expr;
    while (IsA(expression, RelabelType)) expression = castNode(RelabelType, expression)->arg;
    return IsA(expression, Var) && castNode(Var, expression)->varattno == *static_cast<int*>(attribute);
  };
  for (int attribute : rel.has_eclass_joins ? indexed : std::vector<int>()) {
    const std::vector<RestrictInfo*> implied = restrictions_in(pg::call([&] {
      return generate_implied_equalities_for_column(&root, &rel, is_column, &attribute, rel.lateral_referencers);
    }));
    clauses.insert(clauses.end(), implied.begin(), implied.end());
  }
  std::erase_if(clauses,
                [&](RestrictInfo* each) { return !pg::call([&] { return join_clause_is_movable_to(each, &rel); }); });
  return clauses;
}

void estimate_from_mysql(PlannerInfo& root, RelOptInfo& rel, Oid relation, Oid role, Estimates& estimates) {
  std::unique_ptr<Session> session = session_for(relation, role);
  const Binding binding = bind_columns(*session, relation, used_attributes(rel, relation), Definition::kUnlocked);
  const RemoteSize size = read_remote_size(session->connection(), binding.table);
  Session::give_back(std::move(session));

  const auto condition_of = [&](const RestrictInfo* each) {
    return translate(clause_of(each), binding, rel.relid, [](Node*) { return std::nullopt; });
  };
  // The rows that an index finds for the clause, if it compares with one value.
  const auto looked_up = [&](const RestrictInfo* each) -> std::optional<double> {
    const std::optional<Condition> condition = condition_of(each);
    if (!condition || condition->looks_up == 0 || !IsA(each->clause, OpExpr)) return std::nullopt;
    const auto found = size.rows_per_value.find(binding.find(condition->looks_up)->remote.name);
    return found == size.rows_per_value.end() ? std::nullopt : std::optional(found->second);
  };

  estimates.scanned = estimates.sent = rel.tuples = std::max(1.0, size.rows.value_or(kUnknownRows));
  for (RestrictInfo* each : restrictions_in(rel.baserestrictinfo)) {
    if (!condition_of(each)) continue;
    estimates.sent *=
        pg::call([&] { return clause_selectivity(&root, reinterpret_cast<Node*>(each), 0, JOIN_INNER, nullptr); });
    estimates.scanned = std::min(estimates.scanned, looked_up(each).value_or(rel.tuples));
  }
  estimates.sent = std::min(estimates.sent, estimates.scanned);

  std::vector<int> indexed;
  for (const BoundColumn& column : binding.columns) {
    if (size.rows_per_value.contains(column.remote.name)) indexed.push_back(column.attribute);
  }
  for (const RestrictInfo* each : join_clauses(root, rel, indexed)) {
    const std::optional<double> rows = looked_up(each);
    if (!rows) continue;
    pg::call([&] {
      auto* lookup = static_cast<Estimates::Lookup*>(palloc(sizeof(Estimates::Lookup)));
      *lookup = {bms_del_member(bms_union(each->clause_relids, rel.lateral_relids), static_cast<int>(rel.relid)),
                 *rows};
      if (!bms_is_empty(lookup->outer)) estimates.lookups = lappend(estimates.lookups, lookup);
    });
  }
}

void estimate_size(PlannerInfo* root, RelOptInfo* rel, Oid relation) {
  auto* estimates = static_cast<Estimates*>(palloc(sizeof(Estimates)));
  *estimates = {kUnknownRows, kUnknownRows, NIL};
  rel->fdw_private = estimates;
  rel->tuples = kUnknownRows;
  pg::entry([&] {
    const Oid role = rel->userid != InvalidOid ? rel->userid : pg::current_role();
    if (may_read(relation, role)) estimate_from_mysql(*root, *rel, relation, role, *estimates);
  });
  set_baserel_size_estimates(root, rel);
  rel->rows = clamp_row_est(std::min(rel->rows, estimates->sent));
}

void add_paths(PlannerInfo* root, RelOptInfo* rel, Oid /*relation*/) {
  const auto add = [&](Relids outer, double scanned, double sent) {
    const Cost startup = kStatementCost + rel->baserestrictcost.startup;
    const Cost total = startup + scanned * kScannedRowCost + sent * (kSentRowCost + rel->baserestrictcost.per_tuple);
    add_path(rel, pg::compat::foreign_path(root, rel, clamp_row_est(std::min(rel->rows, sent)), startup, total, outer));
  };
  const auto* estimates = static_cast<const Estimates*>(rel->fdw_private);
  add(rel->lateral_relids, estimates->scanned, estimates->sent);
  for (int i = 0; i < list_length(estimates->lookups); ++i) {
    const auto* lookup = static_cast<const Estimates::Lookup*>(list_nth(estimates->lookups, i));
    add(lookup->outer, lookup->rows, lookup->rows);
  }
}

// Whether the query's rows are the scan's, so that its LIMIT applies to the scan.
bool limits_scan(const PlannerInfo& root, const RelOptInfo& rel) {
  const Query& query = *root.parse;
  const bool is_only_table = rel.reloptkind == RELOPT_BASEREL && bms_equal(root.all_baserels, rel.relids);
  const bool regroups = query.hasAggs || query.groupClause != NIL || query.groupingSets != NIL || root.hasHavingQual ||
                        query.distinctClause != NIL || query.hasWindowFuncs || query.hasTargetSRFs;
  return query.limitCount != nullptr && query.limitOption != LIMIT_OPTION_WITH_TIES && is_only_table && !regroups &&
         query.rowMarks == NIL && is_fixed_for_scan(query.limitCount, rel.relid) &&
         is_fixed_for_scan(query.limitOffset, rel.relid);
}

// Nothing unless the query sorts by plain columns, each in its type's usual order or the reverse.
std::optional<std::vector<ScanRequest::SortKey>> sort_keys(const Query& query, const RelOptInfo& rel) {
  std::vector<ScanRequest::SortKey> keys;
  for (int i = 0; i < list_length(query.sortClause); ++i) {
    SortGroupClause* clause = list_nth_node(SortGroupClause, query.sortClause, i);
    Node* expression = pg::call([&] { return get_sortgroupclause_expr(clause, query.targetList); });
    if (!IsA(expression, Var)) return std::nullopt;
    const Var* var = castNode(Var, expression);
    if (static_cast<Index>(var->varno) != rel.relid || var->varattno <= 0) return std::nullopt;
    const TypeCacheEntry* type =
        pg::call([&] { return lookup_type_cache(getBaseType(var->vartype), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR); });
    if (clause->sortop != type->lt_opr && clause->sortop != type->gt_opr) return std::nullopt;
    keys.push_back({var->varattno, clause->sortop == type->gt_opr, clause->nulls_first});
  }
  return keys;
}

ForeignScan* make_plan(PlannerInfo* root, RelOptInfo* rel, Oid relation, ForeignPath* /*path*/, List* targets,
                       List* clauses, Plan* outer) {
  bool is_limited = false;
  List* request_list = pg::entry([&] {
    ScanRequest request{rel->userid, used_attributes(*rel, relation), {}};
    if (const auto keys = limits_scan(*root, *rel) ? sort_keys(*root->parse, *rel) : std::nullopt) {
      request.order = *keys;
      is_limited = true;
    }
    return to_list(request);
  });
  List* limit = NIL;
  for (const Node* term : {root->parse->limitCount, root->parse->limitOffset}) {
    if (is_limited && term != nullptr) limit = lappend(limit, copyObjectImpl(term));
  }
  return make_foreignscan(targets, extract_actual_clauses(clauses, false), rel->relid, limit, request_list, NIL, NIL,
                          outer);
}

// The executor would refuse too, since no callback writes, but would not say why.
List* refuse_write(PlannerInfo* root, ModifyTable* plan, Index result, int /*subplan*/) {
  const char* name = get_rel_name(planner_rt_fetch(result, root)->relid);
  const char* verb = plan->operation == CMD_INSERT   ? "insert into"
                     : plan->operation == CMD_DELETE ? "delete from"
                                                     : "update";
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("cannot %s foreign table \"%s\"", verb, name),
          errdetail("Foreign tables of mysql_cdc are read-only: it never writes to MySQL."),
          errhint("Run the statement on MySQL."));
}

}  // namespace

void set_plan_callbacks(FdwRoutine& routine) {
  routine.GetForeignRelSize = estimate_size;
  routine.GetForeignPaths = add_paths;
  routine.GetForeignPlan = make_plan;
  routine.PlanForeignModify = refuse_write;
}

}  // namespace cdc::foreign
