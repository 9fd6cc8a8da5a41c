// Decides what each change of the stream means for the buffered chunk. README.md has a worked example.
#include "worker/sync/chunk_reconciler.h"

#include <algorithm>
#include <cassert>
#include <span>

#include "worker/sync/damage.h"

namespace cdc::sync {
namespace {

bool has_cell(const dispatch::Table& table, const values::Row& row, values::Cell kind) {
  const std::span cells(row.cells, table.definition().columns.size());
  return std::ranges::find(cells, kind) != cells.end();
}

}  // namespace

void ChunkReconciler::set_chunk(std::shared_ptr<BufferedChunk> chunk) {
  assert(!chunk_ && !keyless_scan_);
  chunk_ = std::move(chunk);
}

void ChunkReconciler::set_keyless_scan(std::unique_ptr<KeylessScan> scan) {
  assert(!chunk_ && !keyless_scan_);
  keyless_scan_ = std::move(scan);
}

void ChunkReconciler::before_change(ActiveMapping& active, const values::Row* before, const values::Row* after,
                                    const values::ChangeSource& change_source, const binlog::Position& position) {
  // The Scheduler detaches the observer only when it next comes by the mapping.
  if (!active.needs_sync()) return;
  if (!active.table->key.empty()) return before_keyed_change(active, before, after, change_source.cause, position);
  if (!keyless_scan_ || &keyless_scan_->mapping() != &active) return;
  if (before != nullptr) keyless_scan_->note_change(*before, false, position);
  if (after != nullptr) keyless_scan_->note_change(*after, true, position);
}

void ChunkReconciler::before_keyed_change(ActiveMapping& active, const values::Row* before, const values::Row* after,
                                          values::Cause cause, const binlog::Position& position) {
  apply::TableWriter& writer = context_.writer(active);
  BufferedChunk* chunk = chunk_ && &chunk_->mapping() == &active ? chunk_.get() : nullptr;
  old_identity_.clear();
  new_identity_.clear();
  const bool has_old = before != nullptr && writer.identify_in_source(*before, old_identity_);
  const bool has_new = after != nullptr && writer.identify_in_source(*after, new_identity_);
  const bool key_stays = has_old && has_new && old_identity_ == new_identity_;
  const auto mark_seen = [&] {
    std::string in_target;
    writer.identify(*after, in_target);
    context_.mark_seen(active, in_target);
  };

  // A cascade that found this row in a lookup which itself needs sync may have picked the wrong row, so it must not
  // override the chunk. The buffered rows that it can really have reached were already marked for refetch, by their own
  // foreign-key values (cascade::Lookup::refetch_buffered).
  assert(cause != values::Cause::kCascade || active.table->lookup != nullptr);
  if (cause == values::Cause::kCascade && active.table->lookup->needs_sync()) {
    if (!has_new || key_stays) return;
    // The scan may already be past the row's new key. A refetch decides whether the row stays, so neither the
    // delete-missing phase nor this chunk may remove it.
    if (active.scan.deletes_missing) mark_seen();
    if (chunk != nullptr) chunk->keep_if_missing(new_identity_);
    return refetch_unverified(context_, active, *after);
  }

  if (chunk != nullptr && has_old && !key_stays) chunk->drop(old_identity_);
  if (!has_new) return;

  const bool is_patch = has_cell(*active.table, *after, values::Cell::kJsonPatch);
  const bool is_partial = is_patch || has_cell(*active.table, *after, values::Cell::kAbsent);
  // A partial image does not count as seen while the scan can still read the row. The target's row may keep a wrong
  // foreign key, so a cascade that deletes it in the source would miss it here, and only the delete-missing phase would
  // remove it.
  if (active.scan.deletes_missing && (!is_partial || active.scan.read_all)) mark_seen();

  // Write the buffered row first and let the change set its columns on top. That is right whether or not the chunk has
  // the change already, except for a JSON patch, which must not be applied twice.
  if (chunk != nullptr && is_partial && key_stays && !is_patch) return chunk->write_now(new_identity_, position);
  if (chunk != nullptr) chunk->drop(new_identity_);
  // The columns that the image lacks come from the target, where they may be wrong, and the scan may not read this key
  // again.
  if (is_partial && (!key_stays || chunk != nullptr)) refetch_unverified(context_, active, *after);
}

}  // namespace cdc::sync
