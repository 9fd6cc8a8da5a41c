// The columns that IMPORT FOREIGN SCHEMA gives a foreign table. They are those of the table's target, if it has one, so
// that the two can be compared in one query.
#pragma once

#include <string>
#include <vector>

#include "worker/foreign/options.h"
#include "worker/foreign/remote_table.h"
#include "worker/values/types.h"

namespace cdc::foreign {

struct ImportedColumns {
  struct Column {
    std::string remote;
    std::string name;
    values::PgType type;
  };
  std::vector<Column> columns;
  std::string time_zone;
};

ImportedColumns imported_columns(const std::string& server, const RemoteTable& table, const ImportOptions& options);

}  // namespace cdc::foreign
