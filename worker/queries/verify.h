// Compares a result with what PostgreSQL itself returns for its query, in one snapshot. It writes nothing.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "worker/catalog/queries.h"

namespace cdc::queries {

// The Datums are jsonb objects, and are valid only during the call. There is no key unless the result shows it.
using ReportDifference = std::function<void(std::string_view problem, std::optional<Datum> key,
                                            std::optional<Datum> query_row, std::optional<Datum> result_row)>;

void verify(const catalog::ContinuousQuery& query, const ReportDifference& report);

}  // namespace cdc::queries
