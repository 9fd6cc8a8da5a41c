// Reads a whole table at once.
#pragma once

#include <memory>
#include <optional>

#include "worker/source/chunks.h"

namespace cdc::source {

// One read of a whole table, which needs no key, in the background. Changes up to `low` are in it and none after
// `high`; the two are equal where the server can tell, and on a quiet one. `low` is not before request.visible.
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
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace cdc::source
