// An entry is a Header, its key and its value. The entries of a bucket are chained from the newest to the oldest.
#include "worker/pg/spool_map.h"

#include <cstring>
#include <functional>

namespace cdc::pg {
namespace {

constexpr std::size_t kBuckets = std::size_t{1} << 19;
constexpr std::uint64_t kNoEntry = UINT64_MAX;

struct EntryHeader {
  std::uint64_t older;
  std::uint64_t hash;
  std::uint32_t key_size;
  std::uint32_t value_size;
};

}  // namespace

void SpoolMap::add(std::string_view key, std::string_view value) {
  if (buckets_.empty()) buckets_.resize(kBuckets, kNoEntry);
  const std::size_t hash = std::hash<std::string_view>()(key);
  std::uint64_t& bucket = buckets_[hash % kBuckets];
  const EntryHeader header{bucket, hash, static_cast<std::uint32_t>(key.size()),
                           static_cast<std::uint32_t>(value.size())};
  const std::uint64_t offset = entries_.size();
  entries_.append_piece(std::string(reinterpret_cast<const char*>(&header), sizeof header).append(key).append(value));
  bucket = offset;
}

std::vector<std::string> SpoolMap::find(std::string_view key) const {
  std::vector<std::string> values;
  if (buckets_.empty()) return values;
  const std::size_t hash = std::hash<std::string_view>()(key);
  EntryHeader header{};
  for (std::uint64_t offset = buckets_[hash % kBuckets]; offset != kNoEntry; offset = header.older) {
    std::memcpy(&header, entries_.read(offset, sizeof header).data(), sizeof header);
    if (header.hash != hash || header.key_size != key.size()) continue;
    const std::string entry = entries_.read(offset + sizeof header, header.key_size + header.value_size);
    if (entry.starts_with(key)) values.push_back(entry.substr(key.size()));
  }
  return values;
}

void SpoolMap::clear() {
  buckets_ = std::vector<std::uint64_t>();
  entries_.truncate(0);
}

}  // namespace cdc::pg
