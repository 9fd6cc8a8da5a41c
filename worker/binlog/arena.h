// A Value only points to its bytes, so those that would not outlast it are copied into its Arena.
#pragma once

#include <algorithm>
#include <string_view>

#include "worker/binlog/value.h"

namespace cdc::binlog {

inline std::string_view keep_in(Arena& arena, std::string_view bytes) {
  char* copy = static_cast<char*>(arena.allocate(bytes.size() + 1, 1));  // never of size 0
  return {copy, std::copy(bytes.begin(), bytes.end(), copy)};
}

}  // namespace cdc::binlog
