// Copies a Datum's bytes into a std::string (its binary image, as in datum_image_eq) and back. A cascade needs its
// parent's values for longer than the Applier's memory context lasts.
#pragma once

#include <string>
#include <string_view>

#include "worker/pg/types.h"

namespace cdc::cascade {

// Equal values of a key column have equal images, but for text under a collation. The image of text is the text.
std::string image_of(Oid type, Datum value);
Datum datum_of(Oid type, std::string_view image);  // in the current memory context

// Detoasted, in the current memory context.
Datum copy_of(Oid type, Datum value);

}  // namespace cdc::cascade
