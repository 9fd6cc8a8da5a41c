// The few columns of a source that the status views and pause() need. Unlike a Source, they can be read from the
// catalog of any version (version.h).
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

// Identifies this cluster and database. A source whose source_config.home differs is a restored or cloned copy, and
// counts as paused, so that it does not compete with the original.
std::string home();

}  // namespace cdc::catalog
