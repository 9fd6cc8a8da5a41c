// The indexes that the extension has made on a target beside its key: copies of the source's, and those by which
// cascades find rows. They are on record by name (catalog/upkeep.h), and no other is ever dropped or replaced.
#pragma once

#include <string>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

bool is_owned_index(Oid target, const std::string& name);

// Also removes its job and its record. The index need not exist.
void drop_owned_index(const catalog::Mapping& mapping, const std::string& name);

// Before a column changes its type: drops those on it that are more than a plain B-tree, and so may not fit the new
// type. Upkeep makes them again.
void drop_owned_indexes_for_retype(const catalog::Mapping& mapping, const std::string& column);

// Raises unless both `caller` and the mapping's owner may make the indexes that its copy_indexes asks for, or drop
// those that it no longer asks for.
void require_indexable(const catalog::Mapping& mapping, Oid caller);

// For the first mapping into a table that exists. Without copy_indexes, the indexes that an earlier mapping made become
// the user's.
void accept_existing_target(const catalog::Mapping& mapping);

// Version 0.1.0 kept no record. This enters the indexes that look like its work, once for each of its targets.
void take_over_old_indexes(catalog::SourceId source);

}  // namespace cdc::setup
