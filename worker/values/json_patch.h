// Applies MySQL's partial JSON updates (binlog_row_value_options = PARTIAL_JSON) to a jsonb.
#pragma once

#include <cstddef>
#include <optional>

#include "worker/values/row.h"

namespace cdc::values {

// Applies a cell of kJsonPatch to the column's previous jsonb. Nothing if the patch does not fit the document.
std::optional<Datum> apply_json_patch(Datum jsonb, Datum patch);

// Replaces each patch in `after` by its outcome, where `before` has the document and the patch fits it.
void resolve_patches(const Row& before, const Row& after, std::size_t width);

}  // namespace cdc::values
