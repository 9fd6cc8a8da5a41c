// Changes a table's indexes and foreign keys as the server does, with the names and the order that it gives them.
#pragma once

#include <string>
#include <vector>

#include "worker/schema/alter.h"

namespace cdc::schema {

// Both throw Error if a clause cannot be matched and a row's key or a cascade may depend on it.
void drop_keys(Table& table, const Clauses& clauses);
void add_keys(Table& table, const Clauses& clauses, const std::vector<std::string>& skipped_columns);
// `old` is the table before the statement. The constraint names that this generates are a guess, which ddl/guesses.h
// checks.
void add_foreign_keys(Table& table, const Table& old, const Clauses& clauses, const Dialect& dialect);

// Fits the keys to the columns: spelling, prefixes, hashing, and NOT NULL in the primary key.
void settle_keys(Table& table, const Dialect& dialect);

// The order decides which unique key identifies a row.
void sort_indexes(Table& table);

}  // namespace cdc::schema
