// What a change to the stored form of a target's values means for the scans and key claims of all its mappings.
#pragma once

#include <string>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Asks for a resync of all the target's mappings that have not failed.
void resync_target(const catalog::Mapping& mapping, const std::string& reason);

// The catalog stores keys as the bytes of their values. Call this when those of a column have changed.
void void_stored_keys(const catalog::Mapping& mapping, const std::string& column);
// An enum value is an OID, and a restore assigns new ones.
void void_enum_keys(catalog::SourceId source);

}  // namespace cdc::setup
