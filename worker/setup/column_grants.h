// Whether a MySQL account's grants by column cover what is mapped. A definition that such an account read lacks the
// denied columns, so without these checks a target would silently lack them too, or miss a cascade.
//
// Each function throws a source::Error of kind kDenied, whose hint has the GRANT to run.
#pragma once

#include "worker/catalog/mappings.h"
#include "worker/schema/table.h"

namespace cdc::setup {

// A table with denied columns can be mapped only by a query that names the columns that it reads.
void require_mapped_columns(const catalog::Mapping& mapping, const schema::Table& table);

// The columns of `parent` that the cascading foreign keys of `child` refer to must be granted.
void require_referenced_columns(const schema::Table& parent, const schema::Table& child);

// Both, for all mappings and tracked children of a table whose definition has just been read.
void require_sufficient_grants(catalog::SourceId source, const schema::Table& table);

}  // namespace cdc::setup
