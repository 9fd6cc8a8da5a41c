// What `types => 'native'` makes of a source column. docs/types.md has the table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/schema/table.h"

namespace cdc::transform {

enum class NativeType { kPlain, kBoolean, kEnum, kTextArray, kJsonb, kCitext };
NativeType native_type(const schema::Column& column);

bool ignores_case(const schema::Column& column);  // by its collation
// Whether it is sure to take any two ASCII texts that differ only in case as equal. Turkish tells i from I, and Czech
// ch from cH.
bool ignores_all_ascii_case(const schema::Column& column);

// The labels of an enum type for an ENUM column, each as the Converter gives it. Unset if one is too long for that.
std::optional<std::vector<std::string>> enum_labels(const schema::Column& column);

}  // namespace cdc::transform
