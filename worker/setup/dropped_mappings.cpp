// Clears the failure of a mapping whose source table is gone, once it has no rows left to mark.
#include "worker/setup/dropped_mappings.h"

#include <cassert>
#include <string>

#include "worker/catalog/events.h"
#include "worker/catalog/usage.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/marks.h"
#include "worker/setup/rights.h"

namespace cdc::setup {
namespace {

bool may_have_rows_to_mark(const catalog::Mapping& mapping) {
  if (mapping.on_delete != catalog::OnDelete::kSoft) return false;
  bool found = true;  // also if the target cannot be read, which may be why the mapping failed
  attempt([&] { found = has_row(mapping.target, live_rows_sql(mapping)); });
  return found;
}

}  // namespace

void clear_failure_if_nothing_is_owed(const catalog::Mapping& mapping) {
  if (mapping.failure.empty() || mapping.target == 0 || may_have_rows_to_mark(mapping)) return;
  catalog::clear_failure(mapping.id);
  catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kMapping,
                     schema::display(mapping.table) +
                         " was dropped while its mapping had failed, so the target lacks its last changes");
}

void retry_dropped(const catalog::Mapping& mapping) {
  assert(mapping.dropped && !mapping.failure.empty());
  catalog::request_sync(mapping, "resync was called", catalog::Urgency::kRestart);
  if (mapping.on_delete == catalog::OnDelete::kSoft) catalog::expect_marks(mapping.id);
}

}  // namespace cdc::setup
