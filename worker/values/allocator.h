// Allocates Datums in the current memory context. It throws where palloc would longjmp, so callers need no pg::call. It
// serves a whole row from one palloc chunk, so its results must never be passed to pfree or repalloc.
#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

#include "worker/binlog/value.h"
#include "worker/pg/types.h"
#include "worker/values/row.h"

namespace cdc::values {

class Allocator {
 public:
  Allocator() = default;
  // The first `expected` bytes, each request rounded up by aligned(), cost one allocation.
  explicit Allocator(std::size_t expected) : next_(block(expected)), left_(expected) {}

  static constexpr std::size_t kHeader = 4;  // of a value of variable length
  static constexpr std::size_t aligned(std::size_t size) { return (size + 7) & ~std::size_t{7}; }

  char* take(std::size_t size) {
    const std::size_t step = aligned(size);
    if (step > left_) return block(size);
    char* result = next_;
    next_ += step;
    left_ -= step;
    return result;
  }

  template <typename T>
  T* take_array(std::size_t count) {
    return reinterpret_cast<T*>(take(count * sizeof(T)));
  }

  char* take_varlena(std::size_t size);  // with its header set; `size` bytes follow that
  Datum varlena(std::string_view bytes);

 private:
  static char* block(std::size_t size);

  char* next_ = nullptr;
  std::size_t left_ = 0;
};

inline std::size_t row_size(std::size_t columns) { return columns * sizeof(Datum) + Allocator::aligned(columns); }

// Its values and cells are not set.
inline Row new_row(std::size_t columns, Allocator& memory) {
  return {.values = memory.take_array<Datum>(columns), .cells = memory.take_array<Cell>(columns)};
}

inline Datum pointer_datum(const void* pointer) { return reinterpret_cast<Datum>(pointer); }

// The contents of a value of variable length, fetched and expanded if it is toasted.
std::string_view varlena_bytes(Datum datum);

}  // namespace cdc::values
