// A Datum's bytes, apart from any memory context: a cascade keeps its parent's values while batches come and go.
#pragma once

#include <string>
#include <string_view>

#include "worker/pg/types.h"

namespace cdc::cascade {

// Equal values of a key column have equal images, but for text under a collation. The image of text is the text.
std::string image_of(Oid type, Datum value);
Datum datum_of(Oid type, std::string_view image);  // in the current memory context

}  // namespace cdc::cascade
