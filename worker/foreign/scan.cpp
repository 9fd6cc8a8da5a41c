// A Scan belongs to the query's memory context, whose reset callback destroys it. So however the query ends, by an
// error, an aborted subtransaction or the backend's exit, its thread is joined and its statement ended on MySQL.
#include "worker/foreign/scan.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "worker/foreign/conditions.h"
#include "worker/foreign/row_reader.h"
#include "worker/foreign/row_stream.h"
#include "worker/foreign/scan_request.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"

#include "worker/pg/compat_foreign.h"

extern "C" {
#include <executor/executor.h>
#include <utils/rel.h>
}

namespace cdc::foreign {
namespace {

bool has_parameter(Node* node, void* context) {
  if (node == nullptr) return false;
  return IsA(node, Param) || expression_tree_walker(node, pg::compat::as_walker(has_parameter), context);
}

class Scan {
 public:
  Scan(ForeignScanState& node, int flags)
      : node_(node),
        plan_(*castNode(ForeignScan, node.ss.ps.plan)),
        relation_(RelationGetRelid(node.ss.ss_currentRelation)),
        request_(from_list(plan_.fdw_private)),
        role_(request_.role != InvalidOid ? request_.role : pg::current_role()),
        may_repeat_((flags & EXEC_FLAG_REWIND) != 0 || !bms_is_empty(plan_.scan.plan.extParam)) {}

  // Leaves the slot empty after the last row.
  void next(TupleTableSlot& slot) {
    pg::call([&] { ExecClearTuple(&slot); });
    if (is_exhausted_) return;
    try {
      if (!stream_) start();
      const std::optional<source::RawRow> fields = stream_->next();
      if (!fields) return finish();
      std::fill_n(slot.tts_isnull, slot.tts_tupleDescriptor->natts, true);
      reader_->read(*fields, slot.tts_values, slot.tts_isnull);
      ExecStoreVirtualTuple(&slot);
    } catch (...) {
      // The memory of a failed cursor may last until the transaction ends.
      stream_.reset();
      session_.reset();
      throw;
    }
  }

  void restart() {
    may_repeat_ = may_repeat_ || !sql_.empty();
    is_exhausted_ = false;
    stream_.reset();
    if (session_ && !session_->is_usable()) session_.reset();
  }

  void end() {
    stream_.reset();
    if (session_) Session::give_back(std::move(session_));
  }

  // The last statement that was sent, or else the one that would be.
  std::string explain() {
    if (!sql_.empty()) return sql_;
    open(Definition::kUnlocked);
    std::string sql = statement([&](Node* expression) {
      const bool is_known = !pg::call([&] { return has_parameter(expression, nullptr); });
      return is_known ? std::optional(evaluate(expression)) : std::nullopt;
    });
    end();
    return sql;
  }

 private:
  void open(Definition definition) {
    reader_.reset();
    session_ = session_for(relation_, role_);
    binding_ = bind_columns(*session_, relation_, request_.attributes, definition);
    reader_.emplace(binding_, pg::relation_owner(relation_));
  }

  void start() {
    if (!session_) open(Definition::kLocked);
    sql_ = statement([&](Node* expression) { return evaluate(expression); });
    stream_.emplace(*session_, sql_, std::max<std::size_t>(1, binding_.columns.size()));
  }

  // A scan that may be repeated keeps its MySQL transaction, so that it sees the same rows and need not bind again.
  void finish() {
    is_exhausted_ = true;
    stream_.reset();
    if (!may_repeat_) end();
  }

  Evaluated evaluate(Node* expression) {
    ExprState*& state = expressions_[expression];
    if (state == nullptr) {
      const pg::InMemory in_query(node_.ss.ps.state->es_query_cxt);
      state = pg::call([&] { return ExecInitExpr(reinterpret_cast<Expr*>(expression), &node_.ss.ps); });
    }
    Evaluated value;
    pg::call([&] { value.datum = ExecEvalExpr(state, node_.ss.ps.ps_ExprContext, &value.is_null); });
    return value;
  }

  std::string statement(const Evaluate& value_of) {
    std::string sql = "SELECT " + select_list(binding_) + " FROM " + schema::quote(binding_.table.name);
    const char* joint = " WHERE ";
    bool is_exact = true;
    const List* quals = plan_.scan.plan.qual;
    for (int i = 0; i < list_length(quals); ++i) {
      const auto condition =
          translate(static_cast<Node*>(list_nth(quals, i)), binding_, plan_.scan.scanrelid, value_of);
      const bool is_sent = condition && sql.size() + condition->sql.size() <= session_->longest_statement();
      if (is_sent) sql += std::exchange(joint, " AND ") + condition->sql;
      is_exact = is_exact && is_sent && condition->is_exact;
    }
    return is_exact ? sql + order_and_limit(value_of) : sql;
  }

  // Empty unless MySQL can choose the rows that the query needs. PostgreSQL still sorts and counts them.
  std::string order_and_limit(const Evaluate& value_of) const {
    if (plan_.fdw_exprs == NIL) return "";
    std::string order;
    for (const ScanRequest::SortKey& key : request_.order) {
      const auto item = sort_key(*binding_.find(key.attribute), key.descending, key.nulls_first);
      if (!item) return "";
      order += (order.empty() ? " ORDER BY " : ", ") + *item;
    }
    std::uint64_t rows = 0;  // the sum of two bigints fits
    for (int i = 0; i < list_length(plan_.fdw_exprs); ++i) {
      const std::optional<Evaluated> term = value_of(static_cast<Node*>(list_nth(plan_.fdw_exprs, i)));
      if (!term) return order + " LIMIT ?";
      // LIMIT NULL is no limit, and OFFSET NULL no offset.
      if (term->is_null ? i == 0 : DatumGetInt64(term->datum) < 0) return "";
      if (!term->is_null) rows += static_cast<std::uint64_t>(DatumGetInt64(term->datum));
    }
    return order + " LIMIT " + std::to_string(rows);
  }

  ForeignScanState& node_;
  const ForeignScan& plan_;
  const Oid relation_;
  const ScanRequest request_;
  const Oid role_;
  bool may_repeat_;
  bool is_exhausted_ = false;
  std::map<const Node*, ExprState*> expressions_;
  std::string sql_;
  Binding binding_;
  std::optional<RowReader> reader_;
  std::unique_ptr<Session> session_;
  std::optional<RowStream> stream_;  // after the session, which it uses
};

Scan& scan_of(ForeignScanState* node) { return *static_cast<Scan*>(node->fdw_state); }

void begin_scan(ForeignScanState* node, int flags) {
  MemoryContext memory = node->ss.ps.state->es_query_cxt;
  auto* callback = static_cast<MemoryContextCallback*>(MemoryContextAllocZero(memory, sizeof(MemoryContextCallback)));
  node->fdw_state = callback->arg = pg::entry([&] { return new Scan(*node, flags); });
  callback->func = [](void* scan) { delete static_cast<Scan*>(scan); };
  MemoryContextRegisterResetCallback(memory, callback);
}

TupleTableSlot* iterate_scan(ForeignScanState* node) {
  pg::entry([&] { scan_of(node).next(*node->ss.ss_ScanTupleSlot); });
  return node->ss.ss_ScanTupleSlot;
}

void explain_scan(ForeignScanState* node, ExplainState* explain) {
  pg::entry([&] {
    const std::string sql = scan_of(node).explain();
    pg::call([&] { ExplainPropertyText("Remote SQL", sql.c_str(), explain); });
  });
}

}  // namespace

void set_scan_callbacks(FdwRoutine& routine) {
  routine.BeginForeignScan = begin_scan;
  routine.IterateForeignScan = iterate_scan;
  routine.ReScanForeignScan = [](ForeignScanState* node) { pg::entry([&] { scan_of(node).restart(); }); };
  routine.EndForeignScan = [](ForeignScanState* node) { pg::entry([&] { scan_of(node).end(); }); };
  routine.ExplainForeignScan = explain_scan;
}

}  // namespace cdc::foreign
