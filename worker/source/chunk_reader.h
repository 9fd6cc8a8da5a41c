// Runs read_chunk in a thread of its own, one request at a time, so that the worker can apply the stream meanwhile. The
// connection is opened when needed. All methods are for the main thread.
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
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace cdc::source
