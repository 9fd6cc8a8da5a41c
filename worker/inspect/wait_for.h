// mysql_cdc.wait_for(): waits until the targets hold everything that the source had committed at the call.
#pragma once

#include "worker/catalog/sources.h"

namespace cdc::inspect {

TimestampTz deadline_after(Datum timeout);  // of an interval, which must not be negative

// Raises at the deadline, and at once where waiting cannot help: if the source is paused or failed, a table has failed,
// or the caller's own transaction blocks the worker.
void wait_for(const catalog::Source& source, TimestampTz deadline);

}  // namespace cdc::inspect
