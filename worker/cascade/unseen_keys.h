// Foreign keys that cascaded without the worker knowing of them.
//
// A table that becomes the ancestor of a mapped one has its definition read from the source as it is then, which may be
// long after the place in the binlog. A key that it has lost meanwhile is missing from that definition, and a table
// that has been dropped has none. The cascades in between cannot be followed, and only the DDL that ended them tells.
#pragma once

#include "worker/dispatch/repair_queue.h"
#include "worker/schema/statement.h"

namespace cdc::cascade {

bool may_drop_foreign_key(const schema::AlterTable& alter);

// Before each DDL statement, also one that is passed over. Resyncs the tables that such cascades may have reached.
void repair_after_unseen_keys(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                              const schema::Statement& statement, const binlog::Position& position);

}  // namespace cdc::cascade
