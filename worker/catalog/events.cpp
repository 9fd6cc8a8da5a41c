// Appends to the event log, and trims it.
#include "worker/catalog/events.h"

#include <array>

#include "worker/catalog/access.h"
#include "worker/catalog/words.h"
#include "worker/shmem/settings.h"

namespace cdc::catalog {

void log_event(SourceId source, Oid target, EventKind kind, const std::string& message) {
  constexpr std::array<std::string_view, 6> kKinds{"schema", "resync", "error", "statement", "binlog", "mapping"};
  // The target is stored by name, as the entry outlives it.
  const std::uint64_t added = execute(
      "WITH entry AS (SELECT (SELECT oid::regclass::text FROM pg_class WHERE oid = $2) AS target),"
      " renewed AS (UPDATE mysql_cdc.event_log l SET at = clock_timestamp() FROM entry"
      "  WHERE id = (SELECT max(id) FROM mysql_cdc.event_log WHERE source_id = $1)"
      "  AND l.target IS NOT DISTINCT FROM entry.target AND kind = $3 AND message = $4 RETURNING 1)"
      " INSERT INTO mysql_cdc.event_log (source_id, target, kind, message)"
      " SELECT $1, target, $3, $4 FROM entry WHERE NOT EXISTS (SELECT FROM renewed)",
      {source, target, kKinds.at(static_cast<std::size_t>(kind)), storable(message)});
  if (added == 0) return;
  execute(
      "DELETE FROM mysql_cdc.event_log WHERE source_id = $1 AND id <="
      " (SELECT id FROM mysql_cdc.event_log WHERE source_id = $1 ORDER BY id DESC OFFSET $2 LIMIT 1)",
      {source, shmem::settings.max_events});
}

}  // namespace cdc::catalog
