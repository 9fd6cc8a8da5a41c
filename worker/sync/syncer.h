// Makes targets equal to their sources while the stream goes on: the first copy, every resync, and single rows that
// must be read again. The flows take turns, one chunk at a time. The stream's changes pass through here on their way
// to the targets, so that they win over what was read.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "worker/dispatch/flows.h"
#include "worker/source/chunk_reader.h"
#include "worker/source/chunks.h"
#include "worker/sync/buffered_chunk.h"
#include "worker/sync/keyless_scan.h"

namespace cdc::sync {

// How the worker reaches its source.
struct SourceAccess {
  source::Options options;
  source::Wake wake;
  std::function<source::Connection&()> connection;
};

class Syncer {
 public:
  Syncer(dispatch::Flows& flows, SourceAccess link);

  // A change to each of the table's flows: no `before` for an insert, no `after` for a delete. `position` is the end of
  // its transaction.
  void deliver(dispatch::Table& table, const values::Row* before, const values::Row* after,
               const values::ChangeSource& origin, const binlog::Position& position);
  // Shared, so that a caller can tell a later hold from this one.
  std::shared_ptr<BufferedChunk> hold() const { return hold_; }

  // While a chunk is being read the stream must wait, as nothing would remember which rows it touched.
  bool is_reading() const { return read_ && !hold_; }
  bool is_due(const binlog::Position& applied) const { return hold_ && applied >= hold_->chunk().high_watermark; }
  bool is_idle() const { return flows_.sync_queue().empty(); }

  // Needs no transaction, and does not wait. Throws where a read has failed for good.
  bool has_work(const binlog::Position& applied);
  // One step, in a transaction. Returns the mapping whose rows it wrote, or 0.
  catalog::MappingId work(const source::Checkpoint& applied);
  // When work may turn up though neither the stream nor a read has news.
  std::optional<dispatch::Clock::time_point> next_chance() const;

  // Why a table's last read had to be put off, such as a lock in MySQL. Empty if none had to.
  std::string waiting_reason() const;

  // The read of a table with no key cannot go on from a cursor, so it is carried over DDL on other tables.
  struct Suspended {
    catalog::Mapping mapping;
    schema::Table definition;
    Unsure unsure;
    std::unique_ptr<KeylessScan> snapshot;
  };
  std::optional<Suspended> suspend();
  void resume(Suspended read);  // unless its table, its target or its pass has changed

 private:
  // What is being read, or held.
  struct Read {
    dispatch::Flow* flow = nullptr;
    std::optional<catalog::Pending> pending;  // nothing: the next chunk of its pass
  };
  // Pending rows that match a foreign key, which may take many chunks.
  struct Paged {
    catalog::Pending pending;
    std::optional<std::string> cursor;
  };

  void watch(dispatch::Flow& flow, const values::Row* before, const values::Row* after,
             const values::ChangeSource& origin, const binlog::Position& position);
  void note_good_read(dispatch::Flow& flow);
  void handle_read_error(dispatch::Flow& flow);
  bool may_run_scan(const dispatch::Flow& flow) const;
  bool can_read(const dispatch::Flow& flow, const binlog::Position& applied) const;
  dispatch::Flow* next_flow(const binlog::Position& applied);
  void start(dispatch::Flow& flow, const source::Checkpoint& applied);
  bool fill_in_pending(dispatch::Flow& flow, source::ChunkRequest& request);
  void advance(const Read& read, const source::Chunk& chunk);
  void finish_if_done(dispatch::Flow& flow, const binlog::Position& applied);
  catalog::MappingId work_on_snapshot(const binlog::Position& applied);
  void throttle(std::size_t rows);

  dispatch::Flows& flows_;
  SourceAccess link_;
  std::optional<source::ChunkReader> reader_;
  std::optional<Read> read_;
  std::shared_ptr<BufferedChunk> hold_;
  std::unique_ptr<KeylessScan> snapshot_;
  std::unordered_map<const dispatch::Flow*, Paged> paged_;
  std::unordered_map<const dispatch::Flow*, Unsure> unsure_;
  std::unordered_map<const dispatch::Flow*, std::string> waits_;
  dispatch::Clock::time_point not_before_{};
  std::string old_identity_, new_identity_;
};

}  // namespace cdc::sync
