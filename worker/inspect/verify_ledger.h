// What verify has learnt about rows, in any order and of any size, summed up for each row at the end. PostgreSQL and
// MySQL order keys differently, so the two sides meet in a sort by their bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/sorter.h"

namespace cdc::inspect {

// All that is known of one identity: a key, or with no key a whole row.
struct Account {
  struct Numbers {
    std::uint64_t in_source = 0;
    std::uint64_t in_target = 0;
    // Sums over the target's rows, which change whenever one is written: before the source was read, and after.
    std::uint64_t versions_before = 0;
    std::uint64_t versions_after = 0;
    std::uint64_t whole_changes = 0;  // in the binlog; each overwrites or removes the row
    std::uint64_t partial_changes = 0;
    std::uint64_t asked_again = 0;  // by an earlier round
  };
  std::string_view identity{};
  Numbers numbers{};
  std::string_view source_key{};  // packed
  std::string_view source_row{};  // both rows are empty for a table with no key
  std::string_view target_row{};
};

class Ledger {
 public:
  void add(const Account& entry);
  bool empty() const { return empty_; }
  bool may_have(std::string_view identity) const;  // now and then true for one that was not added
  void drain(const std::function<void(const Account&)>& visit);

 private:
  pg::Sorter sorter_;
  std::vector<bool> hashes_ = std::vector<bool>(std::size_t{1} << 23);
  std::string buffer_;
  bool empty_ = true;
};

}  // namespace cdc::inspect
