// One read of a table with no key. Without a key there is no cursor, so the table is read in a single SELECT, spooled,
// and compared with the target by the number of copies of each distinct row.
//
// The stream goes on meanwhile. Its changes up to the read's low watermark are in the read, and those after the high
// watermark are added to the counts. A row that changed between the two may or may not be in the read, so it is left
// for another. Nothing of this is stored: after a restart the table is read anew.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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
  void move_to(Context& context, ActiveMapping& active);  // the same mapping, in a newly loaded registry

  // The stream has added a copy of the row to the table, or removed one.
  void note_change(const values::Row& row, bool is_added, const binlog::Position& position);

  // Whether a chunk has arrived for spool_chunk(). It needs no transaction, and throws what the read threw.
  bool has_chunk();
  std::size_t spool_chunk();  // returns the number of its rows

  bool can_compare(const binlog::Position& applied) const;
  // Repairs the target. `before` are the rows that earlier reads could not compare; returns those of them that this one
  // could not either.
  UncomparedRows compare(const UncomparedRows& before, const binlog::Position& applied);

 private:
  // What precedes the row's identity in a record of changes_.
  struct ChangeHeader {
    std::uint64_t offset;
    std::uint32_t file;  // an index into files_
    std::uint32_t is_added;
  };

  Context* context_;
  ActiveMapping* active_;
  source::KeylessReader reader_;
  std::optional<source::Chunk> chunk_;
  bool has_read_all_ = false;
  pg::Spool rows_;  // the identities of the rows that were read
  pg::Spool changes_;
  std::vector<std::string> files_;  // names of binlog files
};

}  // namespace cdc::sync
