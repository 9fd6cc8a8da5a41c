// Batched access to the table replaced_key. If a value in a key had to be replaced (a NUL byte, a zero date), two
// source keys can become one target key. A claim records which source key owns the target's row, so that the second is
// detected as a collision. Both keys are opaque bytes.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

// The source key for each of the target keys, or empty where none is stored.
std::vector<std::string> find_key_claims(MappingId id, const std::vector<std::string>& target_keys);
void store_key_claims(MappingId id, const std::vector<std::string>& target_keys,
                      const std::vector<std::string>& source_keys);
void delete_key_claims(MappingId id, const std::vector<std::string>& target_keys);

// Whether a scan has been requested and has yet to begin. It deletes all of the mapping's claims when it does.
bool is_sync_queued(MappingId id);

}  // namespace cdc::catalog
