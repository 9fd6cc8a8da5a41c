// undo_sql: the MySQL script that takes one transaction back. It only reads, both here and in MySQL, and gives either
// the whole script or an error. README.md has the steps.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "worker/catalog/sources.h"

namespace cdc::recovery {

// Each line is one statement or comment. The caller needs SELECT on the histories that have the transaction.
void undo_sql(const catalog::Source& source, const std::string& transaction,
              const std::function<void(std::string_view line)>& visit);

}  // namespace cdc::recovery
