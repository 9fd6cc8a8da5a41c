// Takes the values out of a DDL statement, so that its text can be stored although it defines an excluded column.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "worker/schema/dialect.h"

namespace cdc::schema {

// If the text contains one of the names, in any case: the statement without its comments, and with a question mark for
// each string and number. Otherwise the text as it is.
std::string redacted(std::string_view sql, const std::vector<std::string>& names, const Dialect& dialect);

}  // namespace cdc::schema
