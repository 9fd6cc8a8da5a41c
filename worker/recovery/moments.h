// Finds the records that give a target's rows at a moment. It never guesses: a moment that no span covers is an error
// that names the nearest ones.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "worker/recovery/transactions.h"

namespace cdc::recovery {

// For each source of the target, the time up to which all its transactions are known to be applied. If `wanted` is
// later than the last one, the source is asked whether more have come, and its worker gets a moment to catch up. Call
// it before reading the spans.
using AppliedUntil = std::map<std::string, TimestampTz>;
AppliedUntil confirm_applied(Oid target, TimestampTz wanted);

std::vector<history::Slice> slices_at(const Recorded& recorded, TimestampTz time, const AppliedUntil& applied);
std::vector<history::Slice> slices_before(const Recorded& recorded, const TransactionName& name);

}  // namespace cdc::recovery
