// MySQL's SQL for a test of one column. Each result is true for every row that passes PostgreSQL's test of the
// converted value; where that cannot be promised there is no result. README.md lists the traps.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "worker/foreign/binding.h"

namespace cdc::foreign {

struct Condition {
  std::string sql;       // needs no parentheses as an operand of AND or OR
  bool is_exact = true;  // it is true for no other row, so a LIMIT may follow it
  int looks_up = 0;      // the attribute on which an index would find its rows by equality, if any
};

enum class Operator { kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual, kLike };

// Not NULL. A parameter has no Datum while the query is planned or explained, and is written as "?".
struct Comparand {
  Oid type = 0;
  std::optional<Datum> datum;
};

// kEqual means IN, and kNotEqual NOT IN. The other operators take one value. Text must compare by its bytes.
std::optional<Condition> compare(const BoundColumn& column, Operator op, std::span<const Comparand> values);
std::optional<Condition> test_null(const BoundColumn& column, bool is_null);
std::optional<Condition> test_truth(const BoundColumn& column, bool is_true);

// An item of ORDER BY that sorts as PostgreSQL does.
std::optional<std::string> sort_key(const BoundColumn& column, bool descending, bool nulls_first);

}  // namespace cdc::foreign
