// Parking takes the marked rows out of a prepared target's heap, so that the cut-over need not delete them. They move
// to a child table that inherits from the target: queries on the target still show them, and the cut-over only ends the
// inheritance. The worker writes the parent alone, and so finds no row where it would have found a marked one. That
// leads to the same result, but for the old version of a revived row, which forget_revived() removes.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/preparation.h"

namespace cdc::precheck {

// False if something could tell a move from an update: a publication, a trigger, a foreign key, a further column.
bool can_park(Oid target);

// Gives the target a parking table, with its present indexes, unless it has one or cannot have one.
void create_parking(catalog::Preparation& preparation);

// Moves those of the rows that are marked; `tids` is the literal of an array.
void park_rows(const catalog::Preparation& preparation, const catalog::RowCheck& marks, const std::string& tids);

// Removes the parked rows that have the keys of these rows of the target.
void forget_revived(const catalog::Preparation& preparation, const std::vector<std::string>& tids);

// How SQL names the type's own equality under any search_path.
std::string equality_operator(Oid type);

}  // namespace cdc::precheck
