// The last step of trace_row: turns the facts about one row into the reason why it is, or is not, in the target.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/catalog/status.h"
#include "worker/inspect/last_change.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"

namespace cdc::inspect {

struct RowFacts {
  catalog::Mapping mapping;
  shmem::Status status;
  source::Continuity applied;  // the worker's position, read before all the rest
  bool syncing = false;        // the worker has yet to read rows of this table from the source

  bool in_target = false;
  bool marked = false;
  bool in_source = false;
  bool compared = false;  // false if only the key could be read from the source
  bool filtered = false;  // by the mapping's query
  std::vector<std::string> differing;
  RowHistory history;
};

// A fixed phrase, a colon, and the particulars.
std::string verdict(const RowFacts& facts);

}  // namespace cdc::inspect
