// The source's half of diagnose: what is wrong with a server or its account, and the fix.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/schema/table.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"

namespace cdc::source {

struct Finding {
  enum class Status { kOk, kWarning, kError };
  std::string name;
  Status status = Status::kOk;
  std::string detail;
  std::string fix;  // empty where all is well
};

// What the checks need to know of the source's configuration.
struct Subject {
  std::string call_name;  // the source's name as a PostgreSQL literal, for fixes
  Options options;
  std::uint32_t server_id = 0;
  std::string clash;  // says which other source in PostgreSQL has that id, if any
  Checkpoint checkpoint;
  std::vector<schema::TableName> tables;  // the mapped ones
};

// Throws only what `cancel` throws. A check that depends on one that failed is left out.
std::vector<Finding> check_server(const Subject& subject, const Cancel& cancel);

}  // namespace cdc::source
