// numeric and bit(n), written straight in the form that PostgreSQL stores, which pg_upgrade keeps it from changing.
// Each result equals, byte for byte, what the type's input function gives.
#pragma once

#include <cstdint>
#include <string_view>

#include "worker/values/allocator.h"

namespace cdc::values {

Datum numeric_from_integer(std::uint64_t magnitude, bool negative, Allocator& memory);
Datum numeric_from_integer(std::int64_t value, Allocator& memory);
Datum numeric_from_digits(std::string_view text, Allocator& memory);  // such as "-12.3400" or "1.5e-10"

Datum bits_from_integer(std::uint64_t value, unsigned width, Allocator& memory);
std::uint64_t integer_from_bits(Datum bits);  // of 64 bits at most

}  // namespace cdc::values
