// What verify has learnt about each row identity: a key, or for a table with no key a whole row. PostgreSQL and MySQL
// order keys differently, so the two sides cannot be merged as they are read, and meet in a sorted counter instead.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "worker/pg/sorted_counter.h"

namespace cdc::inspect {

struct Account {
  struct Numbers {
    std::uint64_t in_source = 0;
    std::uint64_t in_target = 0;
    // Sums of the versions of the target's rows, which change with each write: before the source was read, and after.
    std::uint64_t versions_before = 0;
    std::uint64_t versions_after = 0;
    std::uint64_t whole_changes = 0;  // in the binlog; each overwrites or removes the row
    std::uint64_t partial_changes = 0;
    std::uint64_t asked_again = 0;  // an earlier round could not decide, and asked for a refetch
  };
  std::string_view identity{};
  Numbers numbers{};
  std::string_view source_key{};  // of binlog::pack
  std::string_view source_row{};  // both rows are empty for a table with no key
  std::string_view target_row{};
};

class Ledger {
 public:
  void add(const Account& row) {
    counter_.add({row.identity, row.numbers, {row.source_key, row.source_row, row.target_row}});
  }
  bool empty() const { return counter_.empty(); }
  bool may_have(std::string_view identity) const { return counter_.may_have(identity); }
  void drain(const std::function<void(const Account&)>& visit) {
    counter_.drain([&](const auto& row) {
      visit({row.key, row.counts, row.values.source_key, row.values.source_row, row.values.target_row});
    });
  }

 private:
  struct Contents {
    std::string_view source_key, source_row, target_row;
  };
  pg::SortedCounter<Account::Numbers, Contents> counter_{pg::KeyFilter::kKeep};
};

}  // namespace cdc::inspect
