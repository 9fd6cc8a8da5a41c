// Keeps exclude_columns from taking a column away from under a continuous query, whose result would keep its values.
#pragma once

#include <functional>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::queries {

// Runs `exclusion`, and raises if it has dropped or emptied a column of these mappings' targets that a query reads.
void keeping_columns(const std::vector<catalog::Mapping>& mappings, const std::function<void()>& exclusion);

}  // namespace cdc::queries
