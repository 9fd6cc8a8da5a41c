// mysql_cdc.diagnose(): checks the server, the worker and the targets. A problem is a finding, never an error.
#pragma once

#include <vector>

#include "worker/catalog/sources.h"
#include "worker/source/checks.h"

namespace cdc::inspect {

std::vector<source::Finding> diagnose(const catalog::Source& source);

}  // namespace cdc::inspect
