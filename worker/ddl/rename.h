// Renames of source tables. What counts is where each table is when the statement ends, not the steps on the way.
//
// A mapping goes with its table, unless another table takes the name in the same statement: that is a swap, as by
// gh-ost and pt-online-schema-change, and the target stays with the name and resyncs. If the name is taken in a later
// statement, the mapping returns to it then: see reused_name.h.
#pragma once

#include <span>
#include <string>

#include "worker/ddl/follow.h"

namespace cdc::ddl {

void rename_tables(const Context& context, std::span<const schema::RenameTables::Step> steps);

// For `_t_del` or `_t_old`, the names to which those tools rename the original table: `t`.
std::optional<schema::TableName> put_aside_from(const schema::TableName& name);

}  // namespace cdc::ddl
