// As much of a source as its status and pause() need. Unlike a Source, it can be read from any catalog (version.h).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/catalog/sources.h"

namespace cdc::catalog {

struct SourceSummary {
  SourceId id = 0;
  Oid owner = 0;
  bool paused = false;
  std::int64_t version = 0;
};

std::vector<SourceSummary> source_summaries();  // by name

// Raises unless the source exists and the caller has its owner's rights.
SourceId require_source_owner(std::string_view name);

// The value of source_config.home for a source that runs in this database.
std::string home();

}  // namespace cdc::catalog
