// mysql_cdc.peek(): shows a part of the binlog as rows. It writes nothing, and takes no lock that the worker needs.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "worker/inspect/changelog.h"

namespace cdc::inspect {

struct PeekRequest {
  std::optional<schema::TableName> table;  // none: all tables
  std::optional<std::string> since;        // none: the last rows of the current binlog file
  std::uint64_t max_rows = 0;
};

struct PeekedRow {
  const char* op;  // +I, -U, +U or -D
  const std::string& table;
  const pg::Param& data;  // jsonb; NULL if the table's definition at that position is not known
  const Stamp& stamp;
};

void peek(const catalog::Source& source, const PeekRequest& request, const std::function<void(const PeekedRow&)>& emit);

}  // namespace cdc::inspect
