// The stored state of copies and resyncs: how far each scan has come, the keys that it has seen, and the keys that
// await a refetch. It commits together with the binlog position, so a scan continues after a restart.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

// The worst kind of error that a target may have, as far as cascades are concerned. sync/damage.h explains the order.
enum class Damage : std::uint8_t {
  kNone,
  kLeftovers,    // rows, or references to a parent, that a cascade has removed on the source
  kMissingRows,  // also: rows of the source that it lacks
  kWrongKeys,    // also: rows that name another parent than they do on the source
};

// The sync_ columns of mapping_progress. A scan reads the whole source table once, for a copy or a resync.
struct Scan {
  std::int64_t asked = 0, started = 0, done = 0;  // scans are numbered: the last one requested, begun and finished
  bool restart = false;                           // the scan that was begun is void
  std::optional<std::string> cursor;              // the key up to which the table has been read
  bool read_all = false;                          // the last chunk has been read
  bool deletes_missing = false;                   // the target had rows at the start, so a delete-missing phase follows
  bool cascaded = false;                          // a cascade relied on the target's rows before they were right
  bool differed = false;                          // the scan has found a row to correct
  std::int64_t rows_copied = 0, rows_estimated = 0;
  bool copied = false;                  // the initial copy has finished, so any further scan is a resync
  Damage damage = Damage::kWrongKeys;   // of the rows that the scan has yet to read
  Damage damage_after = Damage::kNone;  // of those that it has read
  // These outlast the scan. In seconds since 1970 by the source's clock; 0 is never.
  std::int64_t cascaded_at = 0;   // when a cascade last looked for rows in the target
  std::int64_t key_added_at = 0;  // when the table last got a foreign key that the source did not check

  bool wanted() const { return asked > done; }
  bool under_way() const { return started > done && !restart; }
  bool queued() const { return asked > started; }
};
std::map<MappingId, Scan> scans_of(const std::vector<MappingId>& ids);
// Only request_sync() sets `asked`; this just keeps it from falling below `started`.
void store_scan(MappingId id, const Scan& scan);

// When the source last updated or deleted a row of any table, on the same clock as Scan::cascaded_at.
std::int64_t rows_changed_at(SourceId source);
void store_rows_changed_at(SourceId source, std::int64_t second);

// The target keys that a scan has seen, for its delete-missing phase. `identities` are joined by pg::append_record.
void add_seen(MappingId id, std::string_view identities);
void for_each_seen(MappingId id, const std::function<void(std::string_view identity)>& visit);
void clear_seen(MappingId id);

// Keys that await a refetch: their rows must be read from the source, since the binlog did not give all their values.
struct Refetch {
  struct Batch {
    std::int64_t id;  // of its row in sync_pending
    std::size_t end;  // of its keys in `keys`
  };
  std::vector<Batch> batches;
  std::vector<std::string> columns;  // those of a foreign key, or none for the table's own key
  std::vector<std::string> keys;     // made by binlog::pack
};
// For each mapping that has such keys, the highest id in sync_pending.
std::map<MappingId, std::int64_t> newest_refetches(const std::vector<MappingId>& ids);
std::int64_t add_refetch(MappingId id, const std::vector<std::string>& columns, std::string_view keys);
Refetch oldest_refetch(MappingId id, std::size_t enough_keys);
// Deletes the first `keys_done` keys. The rest stay in their batches: wait_for and a scan's end wait until all ids up
// to one that they noted are gone, which would never be if newer keys joined those. Returns the lowest id that remains,
// or 0.
std::int64_t settle_refetch(MappingId id, const Refetch& taken, std::size_t keys_done);
void clear_refetches(MappingId id);

// One row at a time; key_claims.h explains claims. False if another source key has claimed the target key `identity`.
bool claim_replaced_key(MappingId id, std::string_view identity, std::string_view source_key);
void release_replaced_key(MappingId id, std::string_view identity);
void clear_replaced_keys(MappingId id);

}  // namespace cdc::catalog
