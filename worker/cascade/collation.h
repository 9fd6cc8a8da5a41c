// A cascade reaches every child whose key equals the parent's under MySQL's collation: 'aa', 'AA ' and 'ää' may all be
// equal, and only MySQL can say which are. So that it is asked about few values, and mostly about none, text is first
// reduced to a fold: a form so coarse that two plain texts can be equal under some collation only if their folds are.
// Plain text consists of printable ASCII and the common Chinese characters. Any other text has no fold here; weights.h
// gives it one with MySQL's help.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::cascade {

// Whether two values of the column with different bytes can be equal.
bool is_collated(const schema::Column& column);

std::optional<std::string> fold(std::string_view text);
std::string fold_sql(const std::string& expression);  // the same in SQL, NULL for no fold
std::vector<std::string> plain_chinese_characters();

// The fold of all plain texts that equal this one. Nothing if it is not plain, or if they have several folds.
std::optional<std::string> shared_fold(const schema::Column& column, std::string_view text);
// A LIKE pattern for their folds in that case.
std::string fold_pattern(const schema::Column& column, std::string_view text);

// Those of the candidates that equal the value under the column's collation. MySQL is asked only if some have other
// bytes than the value.
std::vector<std::string> equal_spellings(const std::function<source::Connection&()>& connection,
                                         const schema::Column& column, const std::string& value,
                                         std::vector<std::string> candidates);

}  // namespace cdc::cascade
