// An entry is the identity's hash, which settles nearly every comparison, then the identity, then the side.
#include "worker/sync/tally.h"

#include <utility>

namespace cdc::sync {

constexpr std::size_t kHashSize = sizeof(std::size_t);

void Tally::add(std::string_view identity, Side side) {
  const std::size_t hash = std::hash<std::string_view>()(identity);
  entry_.assign(reinterpret_cast<const char*>(&hash), kHashSize).append(identity).push_back(static_cast<char>(side));
  sorter_.add(entry_);
}

void Tally::finish(const std::function<void(std::string_view, const Counts&)>& visit) {
  std::string current;
  Counts counts{};
  sorter_.drain([&](std::string_view entry) {
    const std::string_view identity = entry.substr(kHashSize, entry.size() - kHashSize - 1);
    if (identity != current && counts != Counts{}) visit(current, std::exchange(counts, {}));
    current = identity;
    ++counts.at(static_cast<Side>(entry.back()));
  });
  if (counts != Counts{}) visit(current, counts);
}

}  // namespace cdc::sync
