// A list of byte strings stored as one, each preceded by its length. It is the format of a Spool, and of the lists of
// keys and events in the catalog, so it must not change.
#pragma once

#include <cassert>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cdc::pg {

constexpr std::size_t kRecordLengthBytes = 4;

// Records are at most 4 GiB. The length is little-endian, so that a dump can be restored on any machine.
inline void append_record(std::string& records, std::string_view record) {
  const auto size = static_cast<std::uint32_t>(record.size());
  const char length[] = {static_cast<char>(size), static_cast<char>(size >> 8), static_cast<char>(size >> 16),
                         static_cast<char>(size >> 24)};
  records.append(length, sizeof length).append(record);
}

// The size of the first record, including its length.
inline std::size_t first_record_size(std::string_view records) {
  assert(records.size() >= kRecordLengthBytes);
  const auto byte = [&](int i) { return std::size_t{static_cast<unsigned char>(records[i])} << (8 * i); };
  return kRecordLengthBytes + (byte(0) | byte(1) | byte(2) | byte(3));
}

// Visits each complete record, and returns the bytes of an incomplete last one.
template <typename Visit>
std::string_view for_each_whole_record(std::string_view records, Visit&& visit) {
  while (records.size() >= kRecordLengthBytes && first_record_size(records) <= records.size()) {
    const std::size_t size = first_record_size(records);
    visit(records.substr(kRecordLengthBytes, size - kRecordLengthBytes));
    records.remove_prefix(size);
  }
  return records;
}

template <typename Visit>
void for_each_record(std::string_view records, Visit&& visit) {
  if (!for_each_whole_record(records, visit).empty()) throw std::runtime_error("a stored list of records is cut off");
}

}  // namespace cdc::pg
