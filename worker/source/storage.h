// Where a table keeps its rows. A view and a MERGE table have none of their own, so a write to them lands elsewhere.
#pragma once

#include <vector>

#include "worker/schema/dialect.h"
#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::source {

struct Storage {
  enum class Kind {
    kOwn,
    kMerge,
    kView,
    kUnknown,  // it is gone, or the account may not see it
  };
  Kind kind = Kind::kUnknown;
  std::vector<schema::TableName> parts = {};  // the MyISAM tables that a MERGE table unites
};

// Asks the server, so the answer is for the present and not for the stream's position.
Storage read_storage(Connection& connection, const schema::TableName& name, const schema::Dialect& dialect);

}  // namespace cdc::source
