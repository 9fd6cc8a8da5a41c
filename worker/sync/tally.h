// Counts identities from several sides in bounded memory, by sorting them. It lives within one transaction.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "worker/pg/sorter.h"

namespace cdc::sync {

class Tally {
 public:
  enum Side : std::uint8_t { kInSource, kLeftSource, kInTarget, kUncertain, kSides };
  using Counts = std::array<std::int64_t, kSides>;

  void add(std::string_view identity, Side side);
  // Once, with each distinct identity.
  void finish(const std::function<void(std::string_view identity, const Counts& counts)>& visit);

 private:
  pg::Sorter sorter_;
  std::string entry_;
};

}  // namespace cdc::sync
