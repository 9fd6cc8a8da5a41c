// The ProcessUtility hook. What it does about each statement is in process/utility_statements.h.
#include "extension/utility_hook.h"

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/process/utility_statements.h"
#include "worker/queries/other_writes.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <tcop/utility.h>
}

namespace cdc::extension {
namespace {

ProcessUtility_hook_type next_hook = nullptr;

void process_utility(PlannedStmt* plan, const char* text, bool read_only_tree, ProcessUtilityContext context,
                     ParamListInfo params, QueryEnvironment* environment, DestReceiver* receiver,
                     QueryCompletion* completion) {
  // Classify the statement first: one that ends its transaction, such as VACUUM, may free its own parse tree.
  const auto* reassignment =
      IsA(plan->utilityStmt, ReassignOwnedStmt) ? castNode(ReassignOwnedStmt, plan->utilityStmt) : nullptr;
  const bool is_update = IsA(plan->utilityStmt, AlterExtensionStmt) &&
                         strcmp(castNode(AlterExtensionStmt, plan->utilityStmt)->extname, catalog::kExtension) == 0;
  const bool concerns_queries = queries::needs_after_utility(plan->utilityStmt);
  pg::entry([&] { process::before_utility(plan->utilityStmt); });
  List* renamed = pg::entry([&] { return queries::before_utility(plan->utilityStmt); });
  (next_hook != nullptr ? next_hook : standard_ProcessUtility)(plan, text, read_only_tree, context, params, environment,
                                                               receiver, completion);
  if (reassignment != nullptr) pg::entry([&] { process::after_reassign_owned(*reassignment); });
  if (concerns_queries) pg::entry([&] { queries::after_utility(plan->utilityStmt, renamed); });
  if (is_update) pg::entry(process::after_extension_update);
}

}  // namespace

void install_utility_hook() {
  next_hook = ProcessUtility_hook;
  ProcessUtility_hook = process_utility;
}

}  // namespace cdc::extension
