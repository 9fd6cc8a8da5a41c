// read_chunk in the background, one request at a time, on a connection that is opened when needed.
#pragma once

#include <memory>
#include <optional>

#include "worker/source/chunks.h"

namespace cdc::source {

class ChunkReader {
 public:
  ChunkReader(Options options, Wake wake);
  ChunkReader(const ChunkReader&) = delete;
  ChunkReader& operator=(const ChunkReader&) = delete;
  ~ChunkReader();

  void start(ChunkRequest request);  // the result of an earlier request that was not taken is dropped
  // Nothing until the chunk is there. Throws what the read threw; start() may then be called again.
  std::optional<Chunk> poll();

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace cdc::source
