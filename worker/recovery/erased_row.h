// The row that erase is asked for: its key as the target spells it, and the tables that may hold it. The target may
// have lost its mapping, as after a cut-over. All functions expect a safe search_path.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::recovery {

// From a column's present name in the target to its value as JSON text.
using JsonValues = std::map<std::string, std::string>;
std::string json_object(const JsonValues& values);
JsonValues json_members(const std::string& object);

struct ErasedRow {
  Oid target = 0;
  Oid history = 0;
  Oid deleted = 0;                          // <target>_deleted, after a cut-over
  std::optional<catalog::Mapping> mapping;  // of a route, that of the row's shard
  std::vector<catalog::SourceId> sources;
  std::string is_marked = "false";       // an SQL condition
  std::vector<std::string> key_columns;  // in the source's order, without a route's constants; empty with no key
  JsonValues shard;                      // a route's constants
  // The key. If the table has none, or the row has NULL in it, any columns that tell the row.
  JsonValues key;
  std::vector<JsonValues> other_keys;  // that the row has had, once history has been searched
};

ErasedRow find_tables(Oid target);  // without the key. Raises unless it is or was a target.
// Reads the key as people type it. Raises with an example if it does not name a row.
void read_key(ErasedRow& row, const std::string& json);
// The same source row in the other targets of its table.
std::vector<ErasedRow> in_other_targets(const ErasedRow& row);

// The SQL condition for the rows of `table` that have these values, also in their _former columns. It means the same
// under any search_path. With `loosely`, texts may differ in letter case and surrounding spaces.
std::string rows_with(const ErasedRow& row, Oid table, const JsonValues& values, bool loosely = false);
bool ignores_case(Oid table, const std::string& column);  // as citext does

}  // namespace cdc::recovery
