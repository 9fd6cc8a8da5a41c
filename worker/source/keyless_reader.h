// Reads a table that has no key. It cannot be read in chunks by a cursor, so this is one SELECT in one snapshot, run by
// a thread of its own. All methods are for the main thread.
#pragma once

#include <memory>
#include <optional>

#include "worker/source/chunks.h"

namespace cdc::source {

// Changes up to the low watermark are in the result, and none after the high watermark. The two are equal on MariaDB,
// which reports a snapshot's position, and on a server with no commit meanwhile. The low watermark is not before the
// request's.
class KeylessReader {
 public:
  struct Bounds {
    binlog::Position low_watermark;
    binlog::Position high_watermark;
  };

  KeylessReader(Options options, ChunkRequest request, Wake wake);  // `after` and `keys` are not used
  KeylessReader(const KeylessReader&) = delete;
  KeylessReader& operator=(const KeylessReader&) = delete;
  ~KeylessReader();

  // The next piece, if it is there. The last is `exhausted`, and may be empty. Throws what the read threw.
  std::optional<Chunk> poll();
  Chunk wait(const Cancel& cancel);
  Bounds bounds() const;  // final once the last piece is taken; for InnoDB, once the first is

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace cdc::source
