// A multimap of strings, of any total size and in bounded memory. It only grows. It is a hash table whose buckets are
// in memory and whose entries are in a Spool, so it too outlives transactions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/spool.h"

namespace cdc::pg {

class SpoolMap {
 public:
  void add(std::string_view key, std::string_view value);
  std::vector<std::string> find(std::string_view key) const;

  std::uint64_t size() const { return entries_.size(); }  // in bytes
  void clear();

 private:
  std::vector<std::uint64_t> buckets_;  // each has the offset of its newest entry; empty until the first add()
  Spool entries_;
};

}  // namespace cdc::pg
