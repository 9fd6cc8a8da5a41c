// The stream's way to the targets, and what a pass or a held chunk must know of each change.
#include <algorithm>
#include <span>

#include "worker/dispatch/replaced_keys.h"
#include "worker/sync/damage.h"
#include "worker/sync/syncer.h"

namespace cdc::sync {
namespace {

bool has_cell(const dispatch::Table& table, const values::Row& row, values::Cell kind) {
  const std::span cells(row.cells, table.definition().columns.size());
  return std::ranges::find(cells, kind) != cells.end();
}

}  // namespace

void Syncer::deliver(dispatch::Table& table, const values::Row* before, const values::Row* after,
                     const values::ChangeSource& origin, const binlog::Position& position) {
  for (dispatch::Flow* flow : table.flows) {
    if (flow->needs_sync()) watch(*flow, before, after, origin, position);
    apply::TableWriter& writer = flows_.writer(*flow);
    if (before == nullptr) {
      writer.insert(*after, origin);
      continue;
    }
    dispatch::release_key(flows_, *flow, *before);
    if (after == nullptr) {
      writer.remove(*before, origin);
    } else {
      writer.update(*before, *after, origin);
    }
  }
}

void Syncer::watch(dispatch::Flow& flow, const values::Row* before, const values::Row* after,
                   const values::ChangeSource& origin, const binlog::Position& position) {
  if (flow.table->key.empty()) {
    if (!snapshot_ || &snapshot_->flow() != &flow) return;
    if (before != nullptr) snapshot_->note_change(*before, false, position);
    if (after != nullptr) snapshot_->note_change(*after, true, position);
    return;
  }

  apply::TableWriter& writer = flows_.writer(flow);
  // A cascade that found its row in a target that may be wrong says nothing of the source's row. The held rows that it
  // may really have reached have been doubted by their own values; the others stand.
  const bool is_guess = origin.cause == values::Cause::kCascade && flow.table->lookup->needs_sync();
  BufferedChunk* hold = hold_ && &hold_->flow() == &flow ? hold_.get() : nullptr;
  old_identity_.clear();
  new_identity_.clear();
  const bool has_old = before != nullptr && writer.identify_in_source(*before, old_identity_);
  const bool has_new = after != nullptr && writer.identify_in_source(*after, new_identity_);
  const bool key_stays = has_old && has_new && old_identity_ == new_identity_;
  const auto see = [&] {
    std::string in_target;
    writer.identify(*after, in_target);
    flows_.see(flow, in_target);
  };
  if (is_guess) {
    if (!has_new || key_stays) return;
    // The pass may not come by the row's new key. Reading it again decides whether it stays, so the sweep must not.
    if (flow.scan.deletes_missing) see();
    if (hold != nullptr) hold->spare(new_identity_);
    return flows_.refetch(flow, *after, std::max(damage_of(flow), dispatch::Damage::kLeftovers));
  }
  if (hold != nullptr && has_old && !key_stays) hold->drop(old_identity_);
  if (!has_new) return;

  const bool is_patch = has_cell(*flow.table, *after, values::Cell::kJsonPatch);
  const bool is_partial = is_patch || has_cell(*flow.table, *after, values::Cell::kAbsent);
  // Until a row has been read, a partial change may leave it with a wrong foreign key, so that the cascade which
  // deletes it in the source misses it here. Then only the sweep removes it.
  if (flow.scan.deletes_missing && (!is_partial || flow.scan.read_all)) see();

  // Setting columns twice does no harm, so it does not matter whether the held row has the change already.
  if (hold != nullptr && is_partial && key_stays && !is_patch) return hold->write_now(new_identity_, position);
  if (hold != nullptr) hold->drop(new_identity_);
  // The rest of the row comes from the target, where it may be wrong, and the pass may not come by again.
  if (is_partial && (!key_stays || hold != nullptr)) {
    flows_.refetch(flow, *after, std::max(damage_of(flow), dispatch::Damage::kLeftovers));
  }
}

}  // namespace cdc::sync
