// A mapping feeds one source table into one target table. This file reads and writes its rows in mysql_cdc.mapping and
// mapping_progress. worker/ddl/README.md has the states that a mapping goes through.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/catalog/sources.h"
#include "worker/catalog/target_settings.h"
#include "worker/pg/types.h"
#include "worker/schema/table.h"

namespace cdc::catalog {

using MappingId = int;
using RuleId = int;

enum class OnDelete { kHard, kSoft, kIgnore };

std::string_view to_string(OnDelete mode);
OnDelete parse_on_delete(std::string_view text);  // raises unless it names a mode

// A route's target begins with these two columns, and so does its key. They hold the source's name and
// schema::display() of the table that the row came from.
inline constexpr const char* kRouteSourceColumn = "_cdc_source";
inline constexpr const char* kRouteTableColumn = "_cdc_table";
inline constexpr std::array kRouteColumns{kRouteSourceColumn, kRouteTableColumn};
// The SQL condition that selects the rows of one source table (a shard) in a route's target.
std::string shard_condition(const std::string& source_name, const schema::TableName& table);

// How a mapping came to be. Name a kind only to make or find a mapping; to decide what to do, ask its KindTraits.
enum class MappingKind {
  kTable,       // add_table
  kDatabase,    // a rule of add_database
  kRoute,       // a rule of add_route
  kShadowKeys,  // the worker, to follow cascades: see setup/shadow_tables.h
};

// All that differs between the kinds.
struct KindTraits {
  std::string_view stored_name;  // in mapping.kind and rule.kind
  // A user asked for this very table, so the mapping needs no rule and follows the table under any name.
  bool is_explicit = false;
  // The target is named after the source table, and is renamed when that is.
  bool target_follows_name = false;
  // Other source tables, also of other sources, write to the same target. kRouteColumns tell their rows apart.
  bool shares_target = false;
  // The target is the extension's own, and holds only key columns. Users never see the mapping in a view or an event,
  // and it is dropped and made again instead of being altered.
  bool is_internal = false;
};

// In the order of MappingKind.
inline constexpr std::array kKindTraits{
    KindTraits{.stored_name = "table", .is_explicit = true},
    KindTraits{.stored_name = "database", .target_follows_name = true},
    KindTraits{.stored_name = "route", .shares_target = true},
    KindTraits{.stored_name = "link", .is_internal = true},
};
constexpr const KindTraits& traits_of(MappingKind kind) { return kKindTraits[static_cast<std::size_t>(kind)]; }
MappingKind parse_kind(std::string_view stored_name);

// A source column that is written, and the target's column that it goes to.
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
  Oid target = 0;         // 0: its rule failed to map the table, or the worker has yet to create the target
  Oid owner = 0;          // the role that mapped it, with whose rights the query runs and DDL is checked
  bool created = false;   // the extension created the target, and so maintains its key and indexes
  bool lowercase = true;  // names are folded to lower case in the target
  std::vector<ColumnPair> columns;
  std::string query;
  OnDelete on_delete = OnDelete::kHard;
  std::string deleted_column;  // with deleted_at_column, the marks of soft delete; empty if there are none
  std::string deleted_at_column;
  Oid history = 0;  // the history table; 0 if history is off
  TargetSettings settings;

  // These two are stored in mapping_progress. update_mapping() does not write them.
  std::string failure;   // why nothing is written to the target; empty unless the mapping has failed
  bool dropped = false;  // the source has no such table at its position

  bool is_explicit() const { return traits_of(kind).is_explicit; }
  bool target_follows_name() const { return traits_of(kind).target_follows_name; }
  bool shares_target() const { return traits_of(kind).shares_target; }
  bool is_internal() const { return traits_of(kind).is_internal; }
  // The target's columns that get a constant instead of a source value. They lead its key.
  std::span<const char* const> constant_columns() const {
    return std::span(kRouteColumns).first(shares_target() ? kRouteColumns.size() : 0);
  }
  // Whether the worker writes changes to the target.
  bool is_active() const { return target != 0 && failure.empty() && !dropped; }
};

std::vector<Mapping> source_mappings(SourceId source);  // in the order of their ids
std::vector<Mapping> table_mappings(SourceId source, const schema::TableName& table);
std::vector<Mapping> target_mappings(Oid target);  // several only for routes
MappingId insert_mapping(const Mapping& mapping);  // the caller asks for the copy, with request_sync()
void update_mapping(const Mapping& mapping);
void delete_mapping(MappingId id);

// For SQL functions: the target's mappings. Raises unless it has one and the caller may manage all their sources.
std::vector<Mapping> require_target(Oid target);

void fail_mapping(const Mapping& mapping, const std::string& failure);  // and logs it
void clear_failure(MappingId id);  // without a resync, so only for a table that is gone
void set_dropped(MappingId id, bool dropped);

// What a request for a resync means for a scan that is under way.
enum class Urgency {
  kAfterScan,  // it may finish first, so that frequent requests cannot starve it
  kRestart,    // what it has done is no longer valid, so it starts over
};
// Asks for a scan of the source table, and clears the mapping's failure. Requests that no scan has begun to serve are
// merged, and only the first is logged. The initial copy is such a request, with an empty reason.
void request_sync(const Mapping& mapping, const std::string& reason, Urgency urgency);
void skip_copy(MappingId id);  // counts the mapping as copied: for snapshot => false, or a table that starts empty

// What mysql_cdc.tables counts for a mapping.
struct Counts {
  std::int64_t inserts = 0, updates = 0, deletes = 0, replaced_values = 0;
  std::int64_t replaced_dates = 0;  // part of replaced_values; the rest are text or JSON
  bool operator==(const Counts&) const = default;
};
void add_counts(const std::map<MappingId, Counts>& counts);

}  // namespace cdc::catalog
