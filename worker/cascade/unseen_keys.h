// Foreign keys that cascaded without the worker knowing of them.
//
// When a table becomes the ancestor of a mapped one, its definition is read from the source as it is now, which may be
// long after the worker's position in the binlog. A foreign key that it has lost meanwhile is missing from that
// definition, and a table that has been dropped has none. The cascades in between cannot be replayed, and the only sign
// of them is the DDL that removed the key or the table.
#pragma once

#include "worker/dispatch/repair_queue.h"
#include "worker/schema/statement.h"

namespace cdc::cascade {

bool may_drop_foreign_key(const schema::AlterTable& alter);

// Call it before each DDL statement, even one that is otherwise skipped. Resyncs the tables that such cascades may have
// reached.
void repair_after_unseen_keys(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                              const schema::Statement& statement, const binlog::Position& position);

}  // namespace cdc::cascade
