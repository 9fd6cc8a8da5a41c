// A record is the key's hash, the key, the counts and the values. The hash comes first because it decides nearly every
// comparison within the sort's abbreviated key. Counts and lengths are LEB128, since most are 0 or 1.
#include "worker/pg/sorted_counter.h"

#include <algorithm>
#include <cassert>

namespace cdc::pg {
namespace {

constexpr std::size_t kFilterBits = std::size_t{1} << 23;

std::size_t hash_of(std::string_view key) { return std::hash<std::string_view>()(key); }

void append_number(std::string& record, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) record.push_back(static_cast<char>(number | 0x80));
  record.push_back(static_cast<char>(number));
}

std::uint64_t take_number(std::string_view& record) {
  std::uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(record.at(0));
    record.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
}

void append_bytes(std::string& record, std::string_view bytes) {
  append_number(record, bytes.size());
  record.append(bytes);
}

std::string_view take_bytes(std::string_view& record) {
  const std::uint64_t size = take_number(record);
  const std::string_view bytes = record.substr(0, size);
  record.remove_prefix(bytes.size());
  return bytes;
}

}  // namespace

void UntypedCounter::keep_filter() {
  assert(empty_);
  filter_.resize(kFilterBits);
}

bool UntypedCounter::may_have(std::string_view key) const {
  assert(!filter_.empty());
  return filter_[hash_of(key) % kFilterBits];
}

void UntypedCounter::add(std::string_view key, Counts counts, Values values) {
  assert(counts.size() == counts_ && values.size() == values_);
  const std::size_t hash = hash_of(key);
  if (!filter_.empty()) filter_[hash % kFilterBits] = true;
  empty_ = false;
  record_.assign(reinterpret_cast<const char*>(&hash), sizeof hash);
  append_bytes(record_, key);
  for (const std::uint64_t count : counts) append_number(record_, count);
  for (const std::string_view value : values) append_bytes(record_, value);
  sorter_.add(record_);
}

void UntypedCounter::drain(const std::function<void(std::string_view, Counts, Values)>& visit) {
  bool has_group = false;
  std::string group_key;
  std::vector<std::uint64_t> sums(counts_);
  std::vector<std::string> kept(values_);
  std::vector<std::string_view> views(values_);
  const auto end_group = [&] {
    std::ranges::copy(kept, views.begin());
    visit(group_key, sums, views);
    std::ranges::fill(sums, 0);
    for (std::string& value : kept) value.clear();
  };
  sorter_.drain([&](std::string_view record) {
    record.remove_prefix(sizeof(std::size_t));
    const std::string_view key = take_bytes(record);
    if (has_group && key != group_key) end_group();
    has_group = true;
    group_key = key;
    for (std::uint64_t& sum : sums) sum += take_number(record);
    for (std::string& value : kept) {
      const std::string_view bytes = take_bytes(record);
      if (value.empty()) value = bytes;
    }
    assert(record.empty());
  });
  if (has_group) end_group();
}

}  // namespace cdc::pg
