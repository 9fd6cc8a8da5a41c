// Fetches memory into the processor's cache ahead of its use, for rows that are visited in sorted order.
#pragma once

#include <cstddef>

namespace cdc::store {

// As much of a row as is worth fetching. Its values follow its arrays.
constexpr std::size_t kUsualRowBytes = 256;

// The range need not be valid memory.
inline void prefetch(const void* start, std::size_t bytes) {
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t offset = 0; offset <= bytes; offset += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(start) + offset);
  }
}

}  // namespace cdc::store
