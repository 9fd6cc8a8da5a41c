// The tables that a continuous query may read: targets and results whose every write the worker sees.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "worker/catalog/sources.h"
#include "worker/pg/types.h"

namespace cdc::queries {

// A result's bookkeeping columns.
inline constexpr const char* kKeyColumn = "_cdc_key";    // a digest of the row's identity
inline constexpr const char* kKeptColumn = "_cdc_kept";  // the row has left the query, and `ignore` keeps it

struct Input {
  Oid relation = 0;
  std::string name;  // with its schema, quoted
  catalog::SourceId source = 0;
  std::vector<Oid> members;           // the table and its partitions
  std::string mark;                   // the flag of soft delete; empty if there is none
  std::string is_live = "true";       // the condition that a row is not marked
  std::vector<std::string> hidden;    // the columns that `*` leaves out
  std::vector<std::string> key;       // empty if it has none
  std::map<std::string, int> widths;  // the most bytes in a text column, as the source declares it
};

// Raises unless a query of the current role may read the table.
Input describe_input(Oid relation);
// The part of that which a GRANT or a policy can change. Changed rows reach a query without a scan of the table, and so
// without PostgreSQL's own checks.
void require_readable(const Input& input);

// For a live view, its table; for any other relation, itself.
Oid table_behind(Oid relation);
// The table's attribute that a column of its live view shows.
std::int16_t attribute_behind(Oid view, std::int16_t attribute);

}  // namespace cdc::queries
