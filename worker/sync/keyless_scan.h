// A pass over a table with no key: one read, spooled, and compared with the target by the count of each distinct row.
// The stream goes on meanwhile. Its changes after the read are added to the counts, and a row that it changed so close
// to the read that nobody can tell which came first is left for another pass.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "worker/pg/spool.h"
#include "worker/source/chunks.h"
#include "worker/source/keyless_reader.h"
#include "worker/sync/context.h"

namespace cdc::sync {

class KeylessScan {
 public:
  KeylessScan(Context& context, ActiveMapping& active, const source::Options& options, source::ChunkRequest request,
              source::Wake wake);

  ActiveMapping& mapping() const { return *active_; }
  void move_to(Context& context, ActiveMapping& active);  // the same flow, loaded anew
  void note_change(const values::Row& row, bool is_added, const binlog::Position& position);

  // Needs no transaction, and throws what the read threw.
  bool has_chunk();
  std::size_t spool_chunk();  // returns its rows
  bool can_compare(const binlog::Position& applied) const;
  // Mends the target. Returns the rows that are still unsure, of those that were.
  UncomparedRows compare(const UncomparedRows& before, const binlog::Position& applied);

 private:
  // What precedes the identity in the spool of changes.
  struct Stamp {
    std::uint64_t offset;
    std::uint32_t file;  // in files_
    std::uint32_t is_added;
  };

  Context* context_;
  ActiveMapping* active_;
  source::KeylessReader reader_;
  std::optional<source::Chunk> piece_;
  bool has_read_all_ = false;
  pg::Spool rows_;
  pg::Spool changes_;
  std::vector<std::string> files_;
};

}  // namespace cdc::sync
