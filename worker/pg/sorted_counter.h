// A GROUP BY with sums, over byte strings of any total size: entries are added in any order, and come back summed up
// for each distinct key. It is built on Sorter, so its memory is bounded and it lives within one transaction.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "worker/pg/sorter.h"

namespace cdc::pg {

// SortedCounter's implementation, on arrays instead of structs.
class UntypedCounter {
 public:
  using Counts = std::span<const std::uint64_t>;
  using Values = std::span<const std::string_view>;

  UntypedCounter(std::size_t counts, std::size_t values) : counts_(counts), values_(values) {}
  void add(std::string_view key, Counts counts, Values values);
  void drain(const std::function<void(std::string_view key, Counts counts, Values values)>& visit);
  bool empty() const { return empty_; }
  void keep_filter();
  bool may_have(std::string_view key) const;

 private:
  std::size_t counts_, values_;  // how many each entry has
  Sorter sorter_;
  std::string record_;
  std::vector<bool> filter_;  // by the key's hash
  bool empty_ = true;
};

struct NoValues {};
enum class KeyFilter { kNone, kKeep };

// `Counts` is a struct of std::uint64_t, each of which is summed. `Values` is a struct of std::string_view, for each of
// which one of the key's non-empty values is kept.
template <typename Counts, typename Values = NoValues>
class SortedCounter {
 public:
  struct Entry {
    std::string_view key{};
    Counts counts{};
    Values values{};
  };

  // The filter, which may_have() needs, takes one megabyte.
  explicit SortedCounter(KeyFilter filter = KeyFilter::kNone) {
    if (filter == KeyFilter::kKeep) counter_.keep_filter();
  }

  void add(const Entry& entry) {
    ValueArray values{};
    if constexpr (kValues != 0) values = std::bit_cast<ValueArray>(entry.values);
    counter_.add(entry.key, std::bit_cast<CountArray>(entry.counts), values);
  }
  bool empty() const { return counter_.empty(); }
  // As with a Bloom filter, it may be true for a key that was not added.
  bool may_have(std::string_view key) const { return counter_.may_have(key); }

  // Call it once. The keys come in no useful order, and an entry's views last until `visit` returns.
  void drain(const std::function<void(const Entry&)>& visit) {
    counter_.drain([&](std::string_view key, UntypedCounter::Counts counts, UntypedCounter::Values values) {
      visit({key, to_struct<Counts, CountArray>(counts), to_struct<Values, ValueArray>(values)});
    });
  }

 private:
  static constexpr std::size_t kCounts = sizeof(Counts) / sizeof(std::uint64_t);
  static constexpr std::size_t kValues = sizeof(Values) / sizeof(std::string_view);
  using CountArray = std::array<std::uint64_t, kCounts>;
  using ValueArray = std::array<std::string_view, kValues>;

  template <typename Struct, typename Array>
  static Struct to_struct([[maybe_unused]] std::span<const typename Array::value_type> fields) {
    if constexpr (std::is_empty_v<Struct>) {
      return {};
    } else {
      Array array{};
      for (std::size_t i = 0; i < array.size(); ++i) array[i] = fields[i];
      return std::bit_cast<Struct>(array);
    }
  }

  UntypedCounter counter_{kCounts, kValues};
};

}  // namespace cdc::pg
