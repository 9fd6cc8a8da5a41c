// Collects the keys that a scan has seen, and stores them in sync_seen many to a row.
#include "worker/sync/context.h"

#include <cassert>
#include <utility>

#include "worker/pg/records.h"

namespace cdc::sync {

// So many bytes of identities go into one row of sync_seen.
constexpr std::size_t kSeenBytesPerRow = std::size_t{512} << 10;

void Context::mark_seen(ActiveMapping& active, std::string_view identity) {
  assert(active.scan.deletes_missing);
  std::string& seen = state(active).unsaved_seen;
  if (seen.empty()) with_unsaved_seen_.push_back(&active);
  pg::append_record(seen, identity);
  if (seen.size() >= kSeenBytesPerRow) catalog::add_seen(active.mapping.id, std::exchange(seen, {}));
}

void Context::save_seen() {
  for (const ActiveMapping* active : std::exchange(with_unsaved_seen_, {})) {
    std::string& seen = state(*active).unsaved_seen;
    if (!seen.empty()) catalog::add_seen(active->mapping.id, std::exchange(seen, {}));
  }
}

}  // namespace cdc::sync
