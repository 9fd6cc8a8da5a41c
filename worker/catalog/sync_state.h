// What sync stores beside the position: how far each pass has come, the keys it has seen, and the rows to read again.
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

// The sync_ columns of mapping_progress.
struct Scan {
  std::int64_t asked = 0, started = 0, done = 0;
  bool restart = false;
  std::optional<std::string> cursor;
  bool read_all = false;
  bool deletes_missing = false;
  bool cascaded = false;
  bool differed = false;
  std::int64_t rows_copied = 0, rows_estimated = 0;
  bool copied = false;
  Damage damage = Damage::kWrongKeys;   // of the rows that the pass under way has yet to read
  Damage damage_after = Damage::kNone;  // of those that it has read
  // Not of one pass. In seconds since 1970 by the source's clock, and 0 for never.
  std::int64_t cascaded_at = 0;   // when a cascade last looked for rows in the target
  std::int64_t key_added_at = 0;  // when the table last got a foreign key that the source did not check

  bool wanted() const { return asked > done; }
  bool under_way() const { return started > done && !restart; }
  bool queued() const { return asked > started; }
};
std::map<MappingId, Scan> source_scans(SourceId source);
void store_scan(MappingId id,
                const Scan& scan);  // `asked` is request_sync's, and only kept from falling below `started`

// When the source last updated or deleted a row of any table, on the same clock as Scan::cascaded_at.
std::int64_t rows_changed_at(SourceId source);
void store_rows_changed_at(SourceId source, std::int64_t second);

// Keys are stored many to a row, as pg::append_record joins them.
void add_seen(MappingId id, std::string_view identities);
void for_each_seen(MappingId id, const std::function<void(std::string_view identity)>& visit);
void clear_seen(MappingId id);

struct Pending {
  std::vector<std::int64_t> ids;     // of the rows that were taken
  std::vector<std::string> columns;  // none: the table's key
  std::vector<std::string> keys;     // made by binlog::pack
};
// For each mapping that has pending rows, the highest id.
std::map<MappingId, std::int64_t> source_pending(SourceId source);
std::int64_t add_pending(MappingId id, const std::vector<std::string>& columns, std::string_view keys);
Pending oldest_pending(MappingId id, std::size_t enough_keys);
// The keys that are left keep the oldest id, since wait_for waits by id. Returns the lowest id that remains, or 0.
std::int64_t settle_pending(MappingId id, const Pending& taken, std::size_t keys_done);
void clear_pending(MappingId id);

// False if another key of the source has that identity already.
bool claim_replaced_key(MappingId id, std::string_view identity, std::string_view source_key);
void release_replaced_key(MappingId id, std::string_view identity);
void clear_replaced_keys(MappingId id);

}  // namespace cdc::catalog
