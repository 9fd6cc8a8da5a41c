// One read of a table with no key. Without a key there is no cursor, so the table is read in a single SELECT, spooled,
// and compared with the target by the number of copies of each distinct row.
//
// The stream goes on meanwhile. Its changes up to the read's low watermark are in the read, and those after the high
// watermark are added to the counts. A row that changed between the two may or may not be in the read, so it is left
// for another.
//
// The rows that the target lacks are written a few at a time, each lot in a transaction of its own. If the target began
// empty those are all rows, and they are written as they arrive. A row that the stream touches in the meantime is
// passed over, and a last comparison settles just those. So the target never gets a copy too many, and what is written
// can stay: after a restart the table is read anew, and only the rest is written.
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
  // `uncompared` are the rows that earlier reads could not compare.
  KeylessScan(Context& context, ActiveMapping& active, const source::Options& options, source::ChunkRequest request,
              source::Wake wake, UncomparedRows uncompared);

  ActiveMapping& mapping() const { return *active_; }
  void move_to(Context& context, ActiveMapping& active);  // the same mapping, in a newly loaded registry

  // The stream has added a copy of the row to the table, or removed one.
  void note_change(const values::Row& row, bool is_added, const binlog::Position& position);

  // Whether a chunk has arrived for spool_chunk(). It needs no transaction, and throws what the read threw.
  bool has_chunk();
  bool holds_chunk() const { return chunk_.has_value(); }  // the same, without asking the reader
  std::size_t spool_chunk();                               // returns the number of its rows

  bool can_repair(const binlog::Position& applied) const;
  // One step of putting the target right. True if it was the last.
  bool repair(const binlog::Position& applied);
  // After the last step: those of the earlier reads' uncompared rows that this one could not compare either.
  UncomparedRows take_uncompared() { return std::move(uncompared_); }

 private:
  // What precedes the row's identity in a record of changes_.
  struct ChangeHeader {
    std::uint64_t offset;
    std::uint32_t file;  // an index into files_
    std::uint32_t is_added;
  };

  const pg::Spool& lacking() const { return began_empty_ ? rows_ : found_lacking_; }
  bool is_touched(std::string_view identity) const;
  void write_lacking(const binlog::Position& applied);
  void compare(const binlog::Position& applied);
  void add_to_target(std::string_view identity, const values::ChangeSource& change_source);

  Context* context_;
  ActiveMapping* active_;
  source::KeylessReader reader_;
  std::optional<source::Chunk> chunk_;
  bool has_read_all_ = false;
  pg::Spool rows_;  // the identities of the rows that were read
  pg::Spool changes_;
  std::vector<std::string> files_;  // names of binlog files
  bool has_bounds_ = false;

  bool began_empty_;
  bool knows_lacking_;         // if so, the target with the rest of lacking() is right but for touched rows
  pg::Spool found_lacking_;    // an identity for each copy, from the first comparison
  std::uint64_t written_ = 0;  // how far lacking() has been written
  std::vector<bool> touched_;  // by the identity's hash; empty if no row is
  UncomparedRows uncompared_before_;
  std::unordered_set<std::size_t> uncompared_;
};

}  // namespace cdc::sync
