// A target is analyzed once its first copy has ended.
#include "worker/upkeep/review.h"

#include "worker/catalog/jobs.h"
#include "worker/catalog/upkeep.h"

namespace cdc::upkeep {

bool review_target(catalog::SourceId source, Oid target) {
  if (!catalog::is_in_first_copy(source, target) && catalog::take_analyze_due(source, target)) {
    catalog::add_job({.source = source, .target = target, .kind = catalog::JobKind::kAnalyze});
  }
  return true;
}

}  // namespace cdc::upkeep
