// mysql_cdc.purge_deleted(). The caller needs no right on the source, only the right to delete from the target.
#pragma once

#include <cstdint>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Deletes the rows that were soft-deleted before a timestamptz, and returns their number.
std::uint64_t purge_deleted(Oid target, const std::vector<catalog::Mapping>& mappings, Datum before);

}  // namespace cdc::setup
