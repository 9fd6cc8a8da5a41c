// Converts a target's columns between plain and chosen types (chosen_types.h), with all their rows: marked ones too.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/setup/columns.h"
#include "worker/setup/enum_types.h"

namespace cdc::setup {

struct Conversion {
  std::string column;
  values::PgType to;  // for kOwnEnum, a type is created
  // From an SQL expression for the old value to one for the new, which for kOwnEnum is a text.
  std::function<std::string(const std::string&)> value;
  Labels labels{};  // for kOwnEnum
};

// Rewrites the table once for all of them, and rebuilds the views on them. The caller calls ensure_indexes.
void convert_columns(const catalog::Mapping& mapping, const std::vector<Conversion>& conversions);

// The conversion of the target's column, which holds the values of `written` under the zone `old_zone`, to the type
// that `written` wants. It reads all rows, and raises as the stream would if a value does not fit.
Conversion plan_conversion(const catalog::Mapping& mapping, const std::string& column,
                           const TargetColumns::Column& written, const std::string& old_zone);
// Whether that conversion may give a value that differs from the source's, so that the mappings must resync.
bool conversion_may_differ(const catalog::Mapping& mapping, const std::string& column,
                           const TargetColumns::Column& written, const std::string& old_zone);

// Gives a column that has the type chosen for `written`, and for all other shards, its plain type. What changes a type
// for DDL knows only plain ones, so that is its first step, and use_chosen_type is its last.
void use_plain_type(const catalog::Mapping& mapping, const std::string& column, const TargetColumns::Column& written);
// The column stays plain if the shards do not agree on a type, or, with an event, if its rows do not fit the chosen
// one.
void use_chosen_type(const catalog::Mapping& mapping, const std::string& column, const TargetColumns::Column& written);

}  // namespace cdc::setup
