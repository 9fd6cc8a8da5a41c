// A source value has a plain type (values::natural_type), and a stored one: that of its target's column, which `types`,
// `casts`, `time_zone` or the target's owner chose. transform::Cast converts from plain to stored for rows on their way
// in. This file converts both ways in SQL, for values that are in PostgreSQL already.
//
// To get MySQL's own value, take the plain one to values::Converter::to_value. All SQL here expects an ExpressionScope.
#pragma once

#include <optional>
#include <string>

#include "worker/catalog/mappings.h"
#include "worker/values/types.h"

namespace cdc::transform {

// The type of the target's column for that column of the source, or of the query. Unset if the mapping writes none.
std::optional<values::PgType> stored_type(const catalog::Mapping& mapping, const std::string& source_column);

// How one source column's values are stored. Each function takes an SQL expression and gives one.
struct StoredValues {
  const schema::Column& column;
  values::PgType stored;
  std::string time_zone;  // of the mapping's settings

  // What Cast gives, for a value of the plain type that it accepts. It does not check that nothing is cut or rounded.
  std::string from_plain(const std::string& value) const;
  std::string to_plain(const std::string& value) const;

  // The plain value from a jsonb: a member of a history record or of a user's key. It may be written as under any
  // setting, whichever holds now: true or 1, ["a","b"] or "a,b", a uuid or bytes, a time with an offset or without.
  // Only a string for MariaDB's JSON is ambiguous; it is a document if the column is jsonb now.
  std::string plain_from_json(const std::string& json) const;

  // Whether to_plain always gives the source's very value. It does not where several share one stored value: MariaDB's
  // JSON loses its white space and order of keys in jsonb, and see is_ambiguous.
  bool is_reversible() const;
  // Whether that is so only because the zone skips times. values::TimeZone::skipped_time_sql tells which values.
  bool is_ambiguous() const;
};

}  // namespace cdc::transform
