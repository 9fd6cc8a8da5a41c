// Indexes for values that are too long for a B-tree. A created target has plain indexes, and a primary key, until the
// first such value arrives: few columns that could hold one ever do.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/pg/error.h"

namespace cdc::setup {

enum class Uniqueness { kUnique, kNotUnique };

// The statements that index a key by its digests (store/digest_index.h), under this quoted name. They add a hash index,
// since SQL does not find a row through a digest. Empty if no column of the key can be long.
std::vector<std::string> digest_index_sql(const catalog::Mapping& mapping, const std::string& name,
                                          const std::vector<std::string>& key, Uniqueness uniqueness);

// The statement that serves look-ups by these columns with a hash index on one of them. None if such an index exists.
std::vector<std::string> hash_index_sql(const catalog::Mapping& mapping, const std::vector<std::string>& columns);
bool has_hash_index(Oid target, const std::vector<std::string>& columns);

// The statements that drop each index with a digest of the column. They would not survive a change of its type.
std::vector<std::string> drop_digest_indexes_sql(Oid target, const std::string& column);

// After a write has failed with an index entry that is too big, and has been rolled back: replaces that index by one
// that takes any value. False unless it is a created target's key, or another of the extension's own indexes.
bool replace_overflowing_index(const catalog::Mapping& mapping, const pg::Error& error);

}  // namespace cdc::setup
