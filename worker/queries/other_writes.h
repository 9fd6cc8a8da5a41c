// What changes an input, or a name in a query, other than the worker's direct writes: SQL of users, and the statements
// by which the worker follows DDL. Such a transaction also makes the result `building`, so no snapshot is misled.
#pragma once

#include "worker/pg/types.h"

struct List;
struct Node;

namespace cdc::queries {

// From the statement trigger on an input.
void note_write(Oid relation);

// Around each utility statement. The list is in the current memory context, and owns nothing else.
List* before_utility(Node* statement);
bool needs_after_utility(const Node* statement);  // ask before it runs, which may free it
void after_utility(Node* statement, List* renamed);

// From the sql_drop event trigger. Dropping a result removes its query, and dropping an input alone is refused.
void follow_drops();

}  // namespace cdc::queries
