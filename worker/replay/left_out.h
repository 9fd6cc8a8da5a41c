// What the mappings leave out must not be stored anywhere in PostgreSQL: unmapped tables, excluded columns, and the
// columns and rows that a `query` drops or masks. A statement's text can hold such values as literals, so these
// functions decide whether it may go into a history table or the catalog.
#pragma once

#include "worker/decode/row_statement.h"
#include "worker/dispatch/table_registry.h"
#include "worker/schema/dialect.h"

namespace cdc::replay {

// Whether the table has a target, and no mapping of it has a query or excludes one of its columns.
bool is_mapped_in_full(dispatch::TableRegistry& registry, const schema::TableName& name);

// Whether every table that the text can name is mapped in full. Call it once the statement's table maps are known.
bool may_store_text(const decode::RowStatement& statement, dispatch::TableRegistry& registry,
                    const schema::Dialect& server);

}  // namespace cdc::replay
