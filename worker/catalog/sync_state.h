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

// The sync_ columns of mapping_progress.
struct Pass {
  std::int64_t asked = 0, started = 0, done = 0;
  bool restart = false;
  std::optional<std::string> cursor;
  bool read_all = false;
  bool sweeps = false;
  bool cascaded = false;
  bool differed = false;
  std::int64_t rows_copied = 0, rows_estimated = 0;
  bool copied = false;

  bool wanted() const { return asked > done; }
  bool under_way() const { return started > done && !restart; }
  bool queued() const { return asked > started; }
};
std::map<MappingId, Pass> source_passes(SourceId source);
void store_pass(MappingId id, const Pass& pass);  // all but `asked`, which is request_sync's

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
