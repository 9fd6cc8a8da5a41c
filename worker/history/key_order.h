// Speeds up inserts into the B-tree on a history's `key`. PostgreSQL's jsonb_cmp allocates two iterators for each
// comparison, which makes that index cost more than all the rest of a record.
//
// An operator class of our own would tie the users' table to the extension. So the index is an ordinary one, and only
// this process calls another function, which must give the very order of jsonb_cmp.
#pragma once

#include "worker/pg/types.h"

namespace cdc::history {

// It holds until the relcache entry of the index is dropped, so call it whenever the table is opened.
void use_fast_key_order(Oid table);

}  // namespace cdc::history
