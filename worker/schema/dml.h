// Finds the tables that an INSERT, UPDATE, DELETE or the like names, without parsing its expressions. The answer is
// conservative: it may take an alias for a table, but it never misses a table.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "worker/schema/dialect.h"
#include "worker/schema/table.h"

namespace cdc::schema {

struct DmlNames {
  std::vector<TableName> tables;  // read or written; an unqualified name is in Dialect::database, which may be empty
  bool may_call_stored_function = false;
};

// Nothing for any other kind of statement, such as SELECT f(), and for text that cannot be read.
std::optional<DmlNames> names_in_dml(std::string_view utf8_sql, const Dialect& dialect);

}  // namespace cdc::schema
