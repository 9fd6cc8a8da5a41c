// A chunk of source rows, kept back until the stream has reached the binlog's end as it was after the read. A row may
// be of any moment since the read began, so what the stream says of it in that time wins.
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
  // `asked` are the packed keys that the chunk answers, if it was read by key. Those that it lacks are removed.
  BufferedChunk(Context& context, ActiveMapping& active, source::Chunk chunk, std::vector<std::string> asked = {});

  ActiveMapping& mapping() const { return active_; }
  const source::Chunk& chunk() const { return chunk_; }

  // Identities here are those of TableWriter::identify_in_source, since a target may take two keys as one.
  // The stream has deleted the row, or knows all of it.
  void drop(const std::string& identity);
  // The stream is about to change some of the row's columns, and needs the others in the target.
  void write_now(const std::string& identity, const binlog::Position& applied);
  // A cascade has moved a row to this key, perhaps after the read, so a chunk that lacks the key proves nothing.
  void keep_if_missing(const std::string& identity);
  // A cascade may have changed or deleted the row at this place in the chunk: it is read again instead.
  void mark_for_refetch(std::size_t row);

  void write_rest(const binlog::Position& applied);

 private:
  enum class Fate : std::uint8_t { kHeld, kWrittenEarly, kGivenUp };

  void index();
  std::optional<std::size_t> find(const std::string& identity);
  void write(std::size_t row, const values::ChangeSource& origin);
  void see(const values::Row& row);
  void remove_gone(const values::ChangeSource& origin);

  Context& context_;
  ActiveMapping& active_;
  source::Chunk chunk_;
  std::vector<Fate> fates_;
  std::unordered_map<std::string, std::size_t> places_;  // filled when the stream first touches the table
  std::vector<std::string> asked_;                       // until then
  // The keys that were asked for, not found, and not touched since, each with its identity in the target.
  std::unordered_map<std::string, std::string> gone_;
  std::string identity_;
  std::uint64_t round_;  // the flow's, at the read
  std::uint64_t repairs_before_;
};

}  // namespace cdc::sync
