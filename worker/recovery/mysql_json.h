// A jsonb as an expression for a JSON column of MySQL.
#pragma once

#include <string>
#include <string_view>

namespace cdc::recovery {

// `json` is the text of a jsonb. MySQL prints the result as it printed the document that the jsonb was made from.
std::string json_expression(std::string_view json);

}  // namespace cdc::recovery
