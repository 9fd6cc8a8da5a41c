// Changes that PostgreSQL's DDL makes only together with a scan or a rewrite of the table. These write the system
// catalogs directly, as that DDL does once it has passed. The caller holds AccessExclusiveLock on the table, and has
// proof under that lock that every row fits; a wrong call would leave a constraint that is false.
#pragma once

#include <string>

#include "worker/pg/types.h"

namespace cdc::cutover {

// For a check or foreign key that was added NOT VALID to a table without partitions or children.
void declare_valid(Oid table, const std::string& constraint);

// A unique B-tree is stored as any other.
void declare_unique(Oid index);

// Makes a plain column, which has no default, a stored generated one. Call it as the table's owner.
void declare_generated(Oid table, int column, const std::string& expression);

// Raises if declare_generated() would refuse the expression. It changes nothing, and needs no strong lock.
void try_generated(Oid table, int column, const std::string& expression);

// Gives a view that was made WITH NO DATA the rows of `query`, in place of its own query's. They must be the same.
void fill_materialized_view(Oid view, const std::string& query);

}  // namespace cdc::cutover
