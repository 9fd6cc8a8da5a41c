// The table replaced_key, many rows at a time: for a row of a target, the source key that it belongs to. Both are
// bytes.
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

// Whether a pass of sync is asked for and has yet to begin. It will delete all of the mapping's claims.
bool is_sync_queued(MappingId id);

}  // namespace cdc::catalog
