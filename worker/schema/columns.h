// Completes a column's definition as the server does, from the table's character set and the session's settings.
#pragma once

#include "worker/schema/alter.h"

namespace cdc::schema {

// `first_timestamp` says that no TIMESTAMP column comes before it.
Column resolve_column(const ColumnClause& clause, const Charset& table_charset, bool first_timestamp,
                      const SessionSettings& session);

// CONVERT TO CHARACTER SET, which keeps the capacity in characters and so may widen a TEXT type.
void convert_column(Column& column, const Charset& charset);

// Gives "no default" and DEFAULT NULL one form, since the servers print them in several.
void settle_default(Column& column);

}  // namespace cdc::schema
