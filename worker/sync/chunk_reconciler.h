// Merges the stream with the rows that sync has read, as DBLog does between its watermarks (see README.md). It observes
// the changes to each mapping that needs sync, and owns the rows that have been read but not yet written. A row that
// was read must never overwrite a newer change, and the delete-missing phase must never remove a row of the source.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "worker/sync/buffered_chunk.h"
#include "worker/sync/context.h"
#include "worker/sync/keyless_scan.h"

namespace cdc::sync {

class ChunkReconciler final : public dispatch::ChangeObserver {
 public:
  explicit ChunkReconciler(Context& context) : context_(context) {}

  void before_change(ActiveMapping& active, const values::Row* before, const values::Row* after,
                     const values::ChangeSource& change_source, const binlog::Position& position) override;

  // There is at most one buffered chunk or keyless scan at a time, for all mappings together.
  // The chunk is shared so that a cache of its rows can tell by a weak_ptr when it is gone.
  const std::shared_ptr<BufferedChunk>& chunk() const { return chunk_; }
  void set_chunk(std::shared_ptr<BufferedChunk> chunk);
  std::shared_ptr<BufferedChunk> take_chunk() { return std::move(chunk_); }

  KeylessScan* keyless_scan() const { return keyless_scan_.get(); }
  void set_keyless_scan(std::unique_ptr<KeylessScan> scan);
  std::unique_ptr<KeylessScan> take_keyless_scan() { return std::move(keyless_scan_); }

 private:
  void before_keyed_change(ActiveMapping& active, const values::Row* before, const values::Row* after,
                           values::Cause cause, const binlog::Position& position);

  Context& context_;
  std::shared_ptr<BufferedChunk> chunk_;
  std::unique_ptr<KeylessScan> keyless_scan_;
  std::string old_identity_, new_identity_;  // members, to reuse their memory
};

}  // namespace cdc::sync
