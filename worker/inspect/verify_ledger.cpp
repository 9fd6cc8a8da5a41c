// An entry opens with the hash of its identity, since a sort is quickest on the first bytes.
#include "worker/inspect/verify_ledger.h"

#include <array>
#include <cstring>
#include <optional>

#include "worker/pg/records.h"

namespace cdc::inspect {
namespace {

std::size_t hash(std::string_view identity) { return std::hash<std::string_view>{}(identity); }

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Account read_entry(std::string_view bytes) {
  std::array<std::string_view, 5> parts;
  std::size_t count = 0;
  pg::for_each_record(bytes.substr(sizeof(std::size_t)), [&](std::string_view part) { parts.at(count++) = part; });
  Account entry{.identity = parts[0], .source_key = parts[2], .source_row = parts[3], .target_row = parts[4]};
  std::memcpy(&entry.numbers, parts[1].data(), sizeof entry.numbers);
  return entry;
}

// An Account that owns its bytes.
struct Sum {
  void add(const Account& entry) {
    numbers.in_source += entry.numbers.in_source;
    numbers.in_target += entry.numbers.in_target;
    numbers.versions_before += entry.numbers.versions_before;
    numbers.versions_after += entry.numbers.versions_after;
    numbers.whole_changes += entry.numbers.whole_changes;
    numbers.partial_changes += entry.numbers.partial_changes;
    numbers.asked_again += entry.numbers.asked_again;
    if (source_key.empty()) source_key = entry.source_key;
    if (source_row.empty()) source_row = entry.source_row;
    if (target_row.empty()) target_row = entry.target_row;
  }
  Account view() const { return {identity, numbers, source_key, source_row, target_row}; }

  std::string identity;
  Account::Numbers numbers;
  std::string source_key, source_row, target_row;
};

}  // namespace

void Ledger::add(const Account& entry) {
  const std::size_t code = hash(entry.identity);
  hashes_[code % hashes_.size()] = true;
  empty_ = false;
  buffer_ = bytes_of(code);
  for (const auto part :
       {entry.identity, bytes_of(entry.numbers), entry.source_key, entry.source_row, entry.target_row}) {
    pg::append_record(buffer_, part);
  }
  sorter_.add(buffer_);
}

bool Ledger::may_have(std::string_view identity) const { return hashes_[hash(identity) % hashes_.size()]; }

void Ledger::drain(const std::function<void(const Account&)>& visit) {
  std::optional<Sum> sum;
  sorter_.drain([&](std::string_view bytes) {
    const Account entry = read_entry(bytes);
    if (!sum || sum->identity != entry.identity) {
      if (sum) visit(sum->view());
      sum.emplace().identity = entry.identity;
    }
    sum->add(entry);
  });
  if (sum) visit(sum->view());
}

}  // namespace cdc::inspect
