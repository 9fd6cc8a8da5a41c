// A column's values in SQL text, both ways: how to select one so that nothing is lost, and how to write it back.
#pragma once

#include <string>
#include <string_view>

#include "worker/binlog/value.h"
#include "worker/schema/table.h"

namespace cdc::source {

std::string select_expression(const schema::Column& column);

// What that expression gave, as the stream would give it. Text that does not fit the type is an Error of kind kChanged.
binlog::Value parse_field(const schema::Column& column, std::string_view text, binlog::Arena& arena);

// A literal that MySQL compares with the column exactly, under the column's collation and through its index.
std::string value_literal(const schema::Column& column, const binlog::Value& value);

// UTF-8 text as a string of the column's character set and collation.
std::string collated(const schema::Column& column, std::string_view utf8);

}  // namespace cdc::source
