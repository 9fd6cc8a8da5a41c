// It takes a lock that blocks others only if it has something to change.
#include "worker/upkeep/review.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/events.h"
#include "worker/catalog/jobs.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/locks.h"
#include "worker/setup/relation.h"
#include "worker/upkeep/comments.h"
#include "worker/upkeep/copied_indexes.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <storage/lmgr.h>
}

namespace cdc::upkeep {
namespace {

using catalog::EventKind;

void report_review_error(catalog::SourceId source, Oid target, const std::string& subject, const pg::Error& error) {
  catalog::log_event(source, target, EventKind::kError,
                     "could not bring the target's " + subject + " in line with the source: " + pg::describe(error));
}

// A lasting error is reported, and does not keep the next step from being done.
void review_step(catalog::SourceId source, Oid target, const std::string& subject, const std::function<void()>& step) {
  if (const auto error = setup::attempt(step)) report_review_error(source, target, subject, *error);
}

// ANALYZE would fetch all rows of a foreign table. For an empty table it would make the planner choose sequential
// scans, and cached plans would keep them while the table fills.
bool is_worth_analyzing(Oid target) {
  return !setup::has_foreign_rows(target) &&
         pg::query("SELECT relkind = 'p' OR pg_relation_size(oid) > 0 FROM pg_class WHERE oid = $1", {target})
             .at(0)
             .boolean(0);
}

void review_locked(catalog::SourceId source, Oid target) {
  std::vector<MappedTable> tables;
  review_step(source, target, "indexes and comments", [&] { tables = mapped_tables(target); });
  if (tables.empty()) return;
  if (tables.front().mapping.shares_target()) setup::lock_shards(target);

  const catalog::TargetNotes before = catalog::target_notes(target);
  catalog::TargetNotes notes = before;
  review_step(source, target, "comments", [&] { notes.comments = follow_comments(tables, before.comments); });
  // Building an index over all rows is much quicker than adding them to it one by one.
  const bool is_copied = !catalog::is_in_first_copy(source, target);
  review_step(source, target, "indexes", [&] { notes.omissions = follow_indexes(source, tables, is_copied); });
  for (const std::string& omission : notes.omissions) {
    if (std::ranges::count(before.omissions, omission) == 0)
      catalog::log_event(source, target, EventKind::kSchema, omission);
  }
  if (notes != before) catalog::store_target_notes(target, notes);
  if (is_copied && catalog::take_analyze_due(source, target) && is_worth_analyzing(target)) {
    catalog::add_job({source, target, catalog::JobKind::kAnalyze});
  }
}

}  // namespace

bool review_target(catalog::SourceId source, Oid target) {
  const pg::AsRole role(catalog::extension_owner());
  if (!pg::call([&] { return ConditionalLockRelationOid(target, AccessShareLock); })) return false;
  try {
    pg::subtransaction([&] { review_locked(source, target); });
    return true;
  } catch (const pg::Error& error) {
    report_review_error(source, target, "indexes and comments", error);
    return !pg::is_transient(error);
  }
}

}  // namespace cdc::upkeep
