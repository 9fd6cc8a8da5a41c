// The function behind the view `sources`: the part of each source's status that is in shared memory.
#include "worker/catalog/status.h"

#include <algorithm>

#include "extension/call.h"
#include "worker/pg/process.h"
#include "worker/pg/role.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_authid.h>
}

namespace cdc::extension {
namespace {

std::optional<std::string> lag(const shmem::Status& status) {
  if (status.caught_up) return "0";
  if (status.current_as_of == 0) return std::nullopt;
  // The source's clock may be ahead of this one.
  return std::to_string(std::max<TimestampTz>(pg::now() - status.current_as_of, 0) / 1000) + " milliseconds";
}

void list_statuses(Call& call) {
  const Oid caller = pg::current_role();
  for (const catalog::SourceSummary& source : catalog::source_summaries()) {
    if (!pg::has_rights_of(caller, source.owner) && !pg::has_rights_of(caller, ROLE_PG_READ_ALL_STATS)) continue;
    const shmem::Status status = catalog::observe(source);
    call.add_row({source.id, shmem::to_string(status.state), lag(status), status.lag_bytes,
                  status.last_error.empty() ? std::nullopt : std::optional(status.last_error),
                  status.pid == 0 ? std::nullopt : std::optional(status.pid)});
  }
}

}  // namespace
}  // namespace cdc::extension

CDC_FUNCTION_FOR_ANY_CATALOG(cdc_source_status) { cdc::extension::list_statuses(call); }
