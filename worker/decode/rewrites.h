// A hash of a table's name and a kind of change: its deletes, or its updates. With it cascade/key_races.h remembers, in
// bounded memory, when any table of the source last had a change that can cascade. A collision is safe: it only causes
// needless repairs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

namespace cdc::decode {

using Rewrite = std::uint16_t;
inline constexpr std::size_t kRewrites = 8192;

inline std::size_t hash_of_name(std::string_view database, std::string_view table) {
  return std::hash<std::string_view>()(database) * 31 + std::hash<std::string_view>()(table);
}

inline Rewrite deletes_from(std::string_view database, std::string_view table) {
  return static_cast<Rewrite>(hash_of_name(database, table) % (kRewrites / 2) * 2);
}

inline Rewrite updates_of(Rewrite deletes) { return static_cast<Rewrite>(deletes + 1); }

}  // namespace cdc::decode
