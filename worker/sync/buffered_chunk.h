// A chunk of source rows, kept in memory until the stream has reached its high watermark: the end of the binlog just
// after the read. Each row may be from any moment between the two watermarks, so a change that the stream brings
// meanwhile overrides it. ChunkReconciler reports those changes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "worker/source/chunks.h"
#include "worker/sync/context.h"

namespace cdc::sync {

class BufferedChunk {
 public:
  // For a refetch by key, `requested_keys` are the packed keys that were looked up. The rows of those that the chunk
  // lacks are removed from the target.
  BufferedChunk(Context& context, ActiveMapping& active, source::Chunk chunk, std::vector<std::string> requested_keys);

  ActiveMapping& mapping() const { return active_; }
  const source::Chunk& chunk() const { return chunk_; }

  // Identities here are those of TableWriter::identify_in_source, since a target may take two source keys as one. Each
  // of these three also keeps the row from being removed as missing.
  // The stream has deleted the row, or has a full image of it: the buffered row is not written.
  void drop(const std::string& identity);
  // The stream is about to set some of the row's columns, and needs the others to be in the target.
  void write_now(const std::string& identity, const binlog::Position& applied);
  // A cascade has moved a row to this key, perhaps after the read, so the key's absence from the chunk proves nothing.
  void keep_if_missing(const std::string& identity);

  // A cascade may have changed or deleted the row at this index in the chunk: it is refetched instead of written.
  void mark_for_refetch(std::size_t row);

  // Once the stream is at the high watermark: writes and flushes the rows that are still buffered.
  void write_rest(const binlog::Position& applied);

 private:
  enum class RowState : std::uint8_t { kBuffered, kWrittenEarly, kDropped };

  void build_index();
  std::optional<std::size_t> find(const std::string& identity);
  void write(std::size_t row, const values::ChangeSource& change_source);
  void mark_seen(const values::Row& row);
  void remove_missing(const values::ChangeSource& change_source);

  Context& context_;
  ActiveMapping& active_;
  source::Chunk chunk_;
  std::vector<RowState> states_;
  // build_index() fills these two from the chunk and requested_keys_, which it empties. It runs only when needed, so
  // the scan of a quiet table does not pay for it.
  std::unordered_map<std::string, std::size_t> rows_by_identity_;
  // The requested keys that the source lacked and no change has touched since, each with its identity in the target.
  std::unordered_map<std::string, std::string> missing_;
  std::vector<std::string> requested_keys_;
  std::string identity_;          // a member, to reuse its memory
  std::uint64_t round_;           // CopyState::round when the chunk arrived
  std::uint64_t repairs_before_;  // TableWriter::repairs() when it arrived
};

}  // namespace cdc::sync
