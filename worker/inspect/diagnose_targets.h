// The targets' half of diagnose. It reads PostgreSQL's catalogs only, so it works while the source is down.
#pragma once

#include <span>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/source/checks.h"

namespace cdc::inspect {

// For each check, a finding for every target with that problem, or else one that says all is well.
std::vector<source::Finding> check_targets(const catalog::Source& source, std::span<const catalog::Mapping> mappings);

}  // namespace cdc::inspect
