// The indexes by which the worker finds a target's rows. On a target that the extension created it maintains them; on a
// user's own it only checks them. Indexes that users add are never dropped.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/setup/relation.h"

namespace cdc::setup {

// Raises, with the ALTER TABLE that fixes it, unless a unique index is on just these columns. No key needs no index.
void require_key_index(Oid target, const std::vector<std::string>& key);

// For a target that the extension did not create: names the index that would spare a table with no key its scans.
void suggest_keyless_index(const catalog::Mapping& mapping);

// Gives a target that the extension created the key of the table: its primary key, or with no key the index by which
// equal rows are found. Also indexes the columns of cascading foreign keys. Does nothing where all is in place.
// Live rows must be unique under the new key. If rows have NULL in it, it becomes a unique index, not the primary key.
void ensure_indexes(const catalog::Mapping& mapping, const schema::Table& table);

// ensure_indexes without the key, which a new shard must not change.
void ensure_lookup_indexes(const catalog::Mapping& mapping, const schema::Table& table);

void drop_keyless_index(const catalog::Mapping& mapping);  // of a created target; ensure_indexes makes it again

// Before a column changes its type: drops the extension's indexes whose expressions may not fit the new one.
// ensure_indexes and upkeep make them again.
void drop_expression_indexes(const catalog::Mapping& mapping, const std::string& column);

// Whether the index is the primary key, or one that the extension made in its place.
bool is_index_on_key(const TargetIndex& index);
// If so, replaces it by an index on digests, which takes keys of any length, and returns true.
bool replace_key_by_digests(const catalog::Mapping& mapping, const TargetIndex& index);

// Runs the statements as the target's owner. Raises unless the mapping's owner may alter the target.
void run_as_owner(const catalog::Mapping& mapping, const std::vector<std::string>& statements);

// Whether the index of this name is what ensure_indexes would make for a cascading foreign key.
bool is_cascade_index(const catalog::Mapping& mapping, const schema::Table& table, const std::string& name);

}  // namespace cdc::setup
