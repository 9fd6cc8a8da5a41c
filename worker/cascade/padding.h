// What ON UPDATE CASCADE writes into a child's column whose type is not quite the parent's. InnoDB copies the parent's
// value as it stores it, and it stores a CHAR with trailing spaces that neither SELECT nor the binlog shows. In a
// VARCHAR child those spaces become part of the value.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::cascade {

struct ChildValue {
  std::string image;
  bool is_certain = true;  // if not, it is the likeliest, and the row must be refetched
};

// `is_redundant` tells whether the parent's table has ROW_FORMAT=REDUNDANT, and is called only where that matters.
ChildValue as_child_value(const schema::Column& parent, const schema::Column& child, std::string image,
                          const std::function<std::optional<bool>()>& is_redundant);

// Whether the table has ROW_FORMAT=REDUNDANT in the source. Nothing if it no longer exists.
std::optional<bool> has_redundant_rows(source::Connection& connection, const schema::TableName& table);

// Whether the child's values may have the parent's padding, which a cascade then ignores under any collation.
bool keeps_padding(const schema::Column& parent, const schema::Column& child);

// Whether InnoDB may overlook children that equal the parent. Under a NO PAD collation it compares a VARCHAR parent
// with the padded form of a CHAR child.
bool may_overlook_children(const schema::Column& parent, const schema::Column& child);

std::string without_padding(std::string text);

}  // namespace cdc::cascade
