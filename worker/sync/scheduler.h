// Makes targets equal to their source tables while the stream goes on: it runs the first copy, every resync and every
// refetch. The mappings that need sync take turns, one chunk at a time, and at most one read is in progress. All
// progress commits together with the rows and the position. README.md has the states of a scan.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "worker/source/chunk_reader.h"
#include "worker/source/chunks.h"
#include "worker/sync/chunk_reconciler.h"
#include "worker/sync/context.h"

namespace cdc::sync {

// How the worker reaches its source.
struct SourceAccess {
  source::Options options;                          // for the connections of background readers
  source::Wake wake;                                // wakes the worker when such a reader has a result
  std::function<source::Connection&()> connection;  // the worker's own, opened on demand
};

class Scheduler {
 public:
  Scheduler(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs, dispatch::Dispatcher& dispatcher,
            SourceAccess access);
  ~Scheduler();

  // For cascades, which can spoil a scan that is under way.
  Context& context() { return context_; }
  const std::shared_ptr<BufferedChunk>& buffered_chunk() const { return reconciler_.chunk(); }

  // The stream must wait while this is true: until the chunk has arrived, there is nothing to merge changes with.
  bool is_reading() const { return read_ && !buffered_chunk(); }
  // Whether the stream has reached the buffered chunk's high watermark, so that work() can write it.
  bool is_due(const binlog::Position& applied) const {
    return buffered_chunk() && applied >= buffered_chunk()->chunk().high_watermark;
  }
  bool is_idle() const { return queue_.empty(); }

  // Collects a finished read, and tells whether to call work(). It needs no transaction and does not wait for a read.
  // Throws if a read has failed in a way that a later try cannot mend.
  bool has_work(const binlog::Position& applied);
  // Does one step, in a transaction. Returns the mapping whose rows it wrote, or 0.
  catalog::MappingId work(const source::Checkpoint& applied);
  // When a throttled or postponed read can begin, so that the worker does not sleep past it.
  std::optional<Clock::time_point> next_chance() const;
  // Before each commit, after Dispatcher::end_transaction.
  void save() { context_.save_seen(); }

  // Why a table's last read had to be postponed, such as a lock in MySQL. Empty if none had to.
  std::string waiting_reason() const;

  // DDL replaces the Scheduler. A keyless scan has no cursor to go on from, so it is carried over to the new one.
  struct Suspended {
    catalog::Mapping mapping;
    schema::Table definition;
    std::unique_ptr<KeylessScan> scan;
  };
  std::optional<Suspended> suspend();
  void resume(Suspended suspended);  // drops it instead if its table, target or scan has changed

 private:
  // What the chunk that is being read, or is buffered, was read for.
  struct Read {
    ActiveMapping* active = nullptr;
    std::optional<catalog::Refetch> refetch;  // nothing for the next chunk of a scan
  };

  void enqueue(ActiveMapping& active);
  ActiveMapping* next_mapping(const binlog::Position& applied);
  bool may_run_scan(const ActiveMapping& active) const;
  bool can_continue_scan(const ActiveMapping& active) const;
  bool can_read(const ActiveMapping& active, const binlog::Position& applied) const;
  bool is_ready_to_finish(const ActiveMapping& active) const;

  void start_read(ActiveMapping& active, const source::Checkpoint& applied);
  bool prepare_refetch(ActiveMapping& active, source::ChunkRequest& request);
  void buffer_chunk(source::Chunk chunk);
  void record_progress(const Read& read, const source::Chunk& chunk);
  catalog::MappingId work_on_keyless_scan(const binlog::Position& applied);
  void throttle(std::size_t rows);

  ActiveMapping& mapping_being_read() const;
  void note_good_read(ActiveMapping& active);
  void handle_read_error(ActiveMapping& active);

  dispatch::TableRegistry& registry_;
  dispatch::RepairQueue& repairs_;
  SourceAccess access_;
  Context context_;
  ChunkReconciler reconciler_;
  std::deque<ActiveMapping*> queue_;  // every mapping that needs sync, and perhaps some that no longer do
  std::optional<source::ChunkReader> reader_;
  std::optional<Read> read_;
  Clock::time_point throttled_until_{};  // by mysql_cdc.copy_rows_per_second; refetches do not wait for it
};

}  // namespace cdc::sync
