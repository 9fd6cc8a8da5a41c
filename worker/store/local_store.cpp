// Converts between a mapping's Rows, which have only the mapped columns, and whole tuples: it fills in soft-delete
// marks and defaults, and routes each row to its partition.
#include "worker/store/local_store.h"

#include <algorithm>
#include <cassert>
#include <map>

#include "worker/pg/transaction.h"
#include "worker/store/identity.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
#include <executor/executor.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

#include "worker/pg/compat.h"

namespace cdc::store {
namespace {

template <typename T>
T* allocate(MemoryContext memory, std::size_t count) {
  return static_cast<T*>(MemoryContextAllocZero(memory, count * sizeof(T)));
}

bool is_routed_by_key(const TargetInfo& target) {
  return std::ranges::all_of(target.partition_columns, [&](std::int16_t number) {
    const auto column = std::ranges::find(target.columns, number, &TargetColumn::number);
    const std::size_t entry = column - target.columns.begin();
    return column != target.columns.end() && (target.key.empty() || std::ranges::count(target.key, entry) > 0);
  });
}

}  // namespace

LocalStore::LocalStore(const TargetInfo& target, const Change*& current_change)
    : target_(target), context_{target, current_change, GetUserId()}, key_routes_(is_routed_by_key(target)) {
  assert(!target.by_sql);
  assert(IsTransactionState() && InSecurityRestrictedOperation());
  context_.root = open_target(target);
  width_ = RelationGetDescr(context_.root)->natts;
  pg::call([&] {
    MemoryContext memory = AllocSetContextCreate(CurTransactionContext, "mysql_cdc store", ALLOCSET_DEFAULT_SIZES);
    context_.memory = memory;
    current_values_ = {allocate<Datum>(memory, width_), allocate<bool>(memory, width_)};
    next_ = {allocate<Datum>(memory, width_), allocate<bool>(memory, width_)};
    stored_.row = {allocate<Datum>(memory, target.columns.size()),
                   allocate<values::Cell>(memory, target.columns.size())};
    CommandCounterIncrement();
    // Use a private copy of the snapshot, because next_command() advances its curcid in place.
    PushCopiedSnapshot(GetTransactionSnapshot());
    context_.snapshot = GetActiveSnapshot();
  });
  partitions_.emplace(context_);
}

const Stored* LocalStore::make_current(RelationWriter* leaf) {
  current_leaf_ = leaf;
  if (leaf == nullptr) return nullptr;
  leaf->read(current_values_);
  for (std::size_t entry = 0; entry < target_.columns.size(); ++entry) {
    const int index = target_.columns[entry].number - 1;
    stored_.row.values[entry] = current_values_.values[index];
    stored_.row.cells[entry] = current_values_.nulls[index] ? values::Cell::kNull : values::Cell::kValue;
  }
  const int mark = target_.deleted.number - 1;
  stored_.marked = target_.has_marks() && !current_values_.nulls[mark] && current_values_.values[mark] != 0;
  return &stored_;
}

const Stored* LocalStore::find(const Change& change) {
  assert(!target_.key.empty() && has_key(target_, change.row));
  assert(context_.snapshot->curcid <= GetCurrentCommandId(false));
  if (key_routes_) {
    if (!target_.partition_columns.empty()) {
      clear_next();
      set_next(change.row, std::nullopt);
    }
    RelationWriter* leaf = partitions_->route(next_);
    return make_current(leaf != nullptr && leaf->find(change.row) ? leaf : nullptr);
  }
  for (RelationWriter* leaf : partitions_->all()) {
    if (leaf->find(change.row)) return make_current(leaf);
  }
  return make_current(nullptr);
}

const Stored* LocalStore::find_unique(std::span<const std::size_t> entries, const values::Row& row) {
  clear_next();
  set_next(row, std::nullopt);
  RelationWriter* leaf = partitions_->route(next_);
  return make_current(leaf != nullptr && leaf->find_unique(entries, row) ? leaf : nullptr);
}

const Stored* LocalStore::fetch(Address address) {
  assert(address.leaf != nullptr);
  return make_current(address.leaf->fetch(address.tid) ? address.leaf : nullptr);
}

bool LocalStore::is_live_in(const values::Row& shard) const {
  for (std::size_t entry = 0; entry < target_.constants; ++entry) {
    if (!same_entry(target_, stored_.row, shard, entry)) return false;
  }
  return !stored_.marked;
}

bool LocalStore::scan_while(const values::Row& shard, const std::function<bool()>& live_row) {
  // The scan must not see rows that its callback writes, so it uses a snapshot whose command ID does not advance.
  Snapshot fixed = pg::call([&] { return RegisterSnapshot(GetTransactionSnapshot()); });
  bool more = true;
  for (RelationWriter* leaf : partitions_->all()) {
    more = more && leaf->scan(shard, fixed, [&] {
      pg::check_interrupts();
      make_current(leaf);
      return !is_live_in(shard) || live_row();
    });
    leaf->write_pending();  // or every partition would hold its own until the end
  }
  pg::call([&] { UnregisterSnapshot(fixed); });
  return more;
}

void LocalStore::scan(const values::Row& shard, const std::function<void(const Stored&)>& live_row) {
  scan_while(shard, [&] {
    live_row(stored_);
    return true;
  });
}

bool LocalStore::has_live_rows(const values::Row& shard) {
  return !scan_while(shard, [] { return false; });
}

void LocalStore::find_equal_rows(std::span<const values::Row> rows, const std::function<bool(std::size_t)>& wanted,
                                 const std::function<bool(const Stored&, std::optional<std::size_t>)>& take) {
  assert(target_.key.empty());
  std::vector<RelationWriter*> unindexed;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    clear_next();
    set_next(rows[i], std::nullopt);
    RelationWriter* routed = key_routes_ ? partitions_->route(next_) : nullptr;
    for (RelationWriter* leaf :
         key_routes_ ? std::span<RelationWriter* const>(&routed, routed == nullptr ? 0 : 1) : partitions_->all()) {
      if (!leaf->can_scan_equal()) {
        if (std::ranges::count(unindexed, leaf) == 0) unindexed.push_back(leaf);
      } else if (wanted(i)) {
        leaf->scan_equal(next_, [&] {
          pg::check_interrupts();
          make_current(leaf);
          if (is_live_in(rows[i])) take(stored_, i);
          return wanted(i);
        });
      }
    }
  }
  for (RelationWriter* leaf : unindexed) {
    const bool more = leaf->scan(rows[0], context_.snapshot, [&] {
      pg::check_interrupts();
      make_current(leaf);
      return !is_live_in(rows[0]) || take(stored_, std::nullopt);
    });
    if (!more) return;
  }
}

void LocalStore::clear_next() { std::fill_n(next_.nulls, width_, true); }

void LocalStore::set_next(const values::Row& row, Mark mark) {
  assert(!mark || target_.has_marks());
  for (std::size_t entry = 0; entry < target_.columns.size(); ++entry) {
    const int index = target_.columns[entry].number - 1;
    next_.values[index] = row.values[entry];
    next_.nulls[index] = row.cells[entry] != values::Cell::kValue;
  }
  if (!target_.has_marks()) return;
  // 0 and 1 are the same Datums as booleans and as integers of any width.
  next_.values[target_.deleted.number - 1] = mark ? 1 : 0;
  next_.nulls[target_.deleted.number - 1] = false;
  next_.values[target_.deleted_at.number - 1] = Int64GetDatum(mark.value_or(0));
  next_.nulls[target_.deleted_at.number - 1] = !mark;
}

void LocalStore::fill_defaults() {
  if (!defaults_) {
    const pg::InMemory in(context_.memory);
    defaults_.emplace();
    default_context_ = pg::call([] { return CreateStandaloneExprContext(); });
    for (int number = 1; number <= static_cast<int>(width_); ++number) {
      const Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(context_.root), number - 1);
      if (attribute->attisdropped || attribute->attgenerated != '\0' || number == target_.deleted.number ||
          number == target_.deleted_at.number ||
          std::ranges::count(target_.columns, number, &TargetColumn::number) > 0) {
        continue;
      }
      ExprState* expression = with_role(context_, target_.owner, [&] {
        auto* given = reinterpret_cast<Expr*>(build_column_default(context_.root, number));
        return given == nullptr ? nullptr : ExecInitExpr(expression_planner(given), nullptr);
      });
      if (expression != nullptr) defaults_->push_back({number - 1, expression});
    }
  }
  if (defaults_->empty()) return;
  with_role(context_, target_.owner, [&] {
    ResetExprContext(default_context_);
    for (const auto& [index, expression] : *defaults_) {
      next_.values[index] = ExecEvalExprSwitchContext(expression, default_context_, &next_.nulls[index]);
    }
  });
}

RelationWriter& LocalStore::route_next() {
  written_ = partitions_->route(next_);
  if (written_ == nullptr) {
    throw pg::Error(ERRCODE_CHECK_VIOLATION, "no partition of target table " + target_.name + " takes the row", {},
                    "Create a partition for it, or a default partition.");
  }
  return *written_;
}

void LocalStore::insert(const values::Row& row, Mark mark) {
  assert(is_whole(target_, row));
  clear_next();
  set_next(row, mark);
  if (target_.has_other_columns) fill_defaults();
  route_next().insert(next_);
}

bool LocalStore::handle_outcome(RelationWriter::Outcome outcome) {
  if (outcome == RelationWriter::Outcome::kDone) return true;
  make_current(outcome == RelationWriter::Outcome::kChanged ? current_leaf_ : nullptr);
  return false;
}

bool LocalStore::update(const values::Row& row, Mark mark) {
  assert(current_leaf_ != nullptr && is_whole(target_, row));
  std::copy_n(current_values_.values, width_, next_.values);
  std::copy_n(current_values_.nulls, width_, next_.nulls);
  set_next(row, mark);
  RelationWriter& destination = route_next();
  if (&destination == current_leaf_) return handle_outcome(current_leaf_->update(next_));
  if (!remove()) return false;
  destination.insert(next_);
  return true;
}

bool LocalStore::remove() {
  assert(current_leaf_ != nullptr);
  return handle_outcome(current_leaf_->remove());
}

LocalStore::Address LocalStore::last_written() {
  assert(written_ != nullptr);
  return {written_, written_->last_written()};
}

void LocalStore::next_command() {
  assert(context_.snapshot->copied);  // a shared snapshot must not be modified
  for (RelationWriter* leaf : partitions_->open()) leaf->next_command();
  pg::call([&] {
    CommandCounterIncrement();
    context_.snapshot->curcid = GetCurrentCommandId(false);
  });
}

void LocalStore::close() {
  assert(GetActiveSnapshot() == context_.snapshot);
  partitions_->close();
  pg::call([&] {
    if (default_context_ != nullptr) FreeExprContext(default_context_, true);
    PopActiveSnapshot();
    CommandCounterIncrement();
    MemoryContextDelete(context_.memory);
  });
}

}  // namespace cdc::store
