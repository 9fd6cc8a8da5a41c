// The places in the catalog that can hold a row's values by the way, and how to clear them: messages, prepared XA
// transactions, and the keys that scans keep. The caller holds the source's lock, so that the worker is not writing.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

using BytesTest = std::function<bool(std::string_view bytes)>;

// The history tables of the source's targets, also those that have been turned off.
std::vector<Oid> source_histories(SourceId source);

// An event, or with the kind "error" why a mapping or a query has failed or is rebuilt.
struct StoredMessage {
  std::string kind;
  std::string target;  // as pg::relation_name() spelled it then; empty if there is none
  std::string text;
};
// Returns how many texts `rewrite` has changed.
std::uint64_t rewrite_messages(SourceId source, const std::function<std::string(const StoredMessage&)>& rewrite);

// Forgets each prepared transaction that has such an event, and returns their number. If one of them commits, the
// worker resyncs the source's tables.
std::uint64_t forget_prepared_if(SourceId source, const BytesTest& test);

// Forgets such keys that a prepared cut-over has yet to look for orphans by. The cut-over then checks all rows instead.
void forget_lost_keys_if(Oid target, const BytesTest& test);

// Whether the cursor, a seen key or a key that awaits a refetch passes the test.
bool has_scan_key(const Mapping& mapping, const BytesTest& test);
// Forgets all of those, and has the table scanned anew. A mapping that has failed stays so until resync.
void forget_scan_keys(const Mapping& mapping, const std::string& reason);

}  // namespace cdc::catalog
