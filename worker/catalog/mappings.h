// Mappings, the rules that make them, and requests for their repair.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/catalog/sources.h"
#include "worker/pg/types.h"
#include "worker/schema/table.h"

namespace cdc::catalog {

using MappingId = int;
using RuleId = int;

enum class OnDelete { kHard, kSoft, kIgnore };
enum class MappingKind { kTable, kDatabase, kRoute, kShadowKeys };

std::string_view to_string(OnDelete mode);
OnDelete parse_on_delete(std::string_view text);  // raises unless it names a mode

// The first two columns of a route's key: the source's name, and schema::display of the table.
inline constexpr const char* kRouteSourceColumn = "_cdc_source";
inline constexpr const char* kRouteTableColumn = "_cdc_table";
// The SQL condition for the rows that one table has in a route's target.
std::string shard_condition(const std::string& source_name, const schema::TableName& table);

struct ColumnPair {
  std::string source;  // with a query, one of its output columns
  std::string target;
  bool operator==(const ColumnPair&) const = default;
};

struct Mapping {
  MappingId id = 0;
  SourceId source = 0;
  RuleId rule = 0;  // 0: none
  MappingKind kind = MappingKind::kTable;
  schema::TableName table;
  Oid target = 0;  // 0: a rule could not map the table
  Oid owner = 0;   // who mapped it
  bool created = false;
  bool lowercase = true;
  std::vector<ColumnPair> columns;
  std::string query;
  OnDelete on_delete = OnDelete::kHard;
  std::string deleted_column;  // empty: the target has no marks
  std::string deleted_at_column;
  Oid history = 0;

  // From the progress row; update_mapping leaves them alone.
  std::string failure;
  bool dropped = false;
};

std::vector<Mapping> source_mappings(SourceId source);  // in the order of their ids
std::vector<Mapping> table_mappings(SourceId source, const schema::TableName& table);
std::vector<Mapping> target_mappings(Oid target);  // several only for routes
MappingId insert_mapping(const Mapping& mapping);  // asks for no copy
void update_mapping(const Mapping& mapping);
void delete_mapping(MappingId id);

// The checked way in for SQL functions: raises unless the target is mapped and the caller may manage all its sources.
std::vector<Mapping> require_target(Oid target);

void fail_mapping(const Mapping& mapping, const std::string& failure);  // and logs it
void set_dropped(MappingId id, bool dropped);

enum class Urgency {
  kAfterScan,  // a pass under way may end first, so that a stream of requests cannot starve it
  kRestart,    // what a pass under way has done is void
};
// Asks for a pass of sync, and clears a failure. Requests that no pass has begun to serve are merged, and only the
// first is logged. The first copy is such a request, with an empty reason.
void request_sync(const Mapping& mapping, const std::string& reason, Urgency urgency);
void skip_copy(MappingId id);  // snapshot => false

struct Counts {
  std::int64_t inserts = 0, updates = 0, deletes = 0, replaced_values = 0;
  std::int64_t replaced_dates = 0;  // among replaced_values, of which the others are text or JSON
  bool operator==(const Counts&) const = default;
};
void add_counts(const std::map<MappingId, Counts>& counts);

}  // namespace cdc::catalog
