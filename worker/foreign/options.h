// The options of a foreign table and of its columns. Other wrappers' names for them work too, such as dbname.
#pragma once

#include <optional>
#include <string>

#include "worker/pg/types.h"
#include "worker/schema/table.h"
#include "worker/source/options.h"

namespace cdc::foreign {

struct TableOptions {
  schema::TableName table;  // by default, the foreign table's own schema and name
  std::string time_zone;    // in which DATETIME values were written; empty for UTC
};
TableOptions table_options(Oid relation);

// The option column_name; empty if the column has none.
std::string column_option(Oid relation, int attribute);

void validate_table_options(const source::OptionList& list);
void validate_column_options(const source::OptionList& list);

struct ImportOptions {
  std::optional<bool> lowercase;  // unset: names are folded, but a mirrored table's columns are named as its target's
};
ImportOptions import_options(const source::OptionList& list);

}  // namespace cdc::foreign
