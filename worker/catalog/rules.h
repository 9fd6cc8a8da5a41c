// The table rule. add_database and add_route each store a rule, under which present and future source tables are mapped
// automatically (setup/auto_mapping.h).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/catalog/mappings.h"

namespace cdc::catalog {

// The arguments that add_table, add_database and add_route share.
struct MappingOptions {
  OnDelete on_delete = OnDelete::kHard;
  bool history = false;
  bool adopt = false;
  bool lowercase = true;
  std::string deleted_column;  // empty: the default
  std::string deleted_at_column;
  TargetSettings settings;
};

struct Rule {
  RuleId id = 0;
  SourceId source = 0;
  MappingKind kind = MappingKind::kDatabase;  // or kRoute
  std::string subject;                        // the database, or the route's pattern
  Oid owner = 0;
  std::string target_schema;
  std::string target_table;  // of a route
  std::string include;       // empty: no pattern
  std::string exclude;
  MappingOptions options;
  // Where the binlog ended when the source's tables were last listed for the rule.
  binlog::Position listed_at;
  std::string listed_server;  // as Checkpoint::server
  // The tables of a database that the user has unmapped one by one. They stay unmapped whatever the patterns become.
  std::vector<std::string> removed_tables;
  // Version 0.1.0 wrote `exclude`, and appended such tables to it: see setup/old_removals.h.
  bool exclude_has_removals = false;

  bool is_route() const { return traits_of(kind).shares_target; }
};

std::vector<Rule> source_rules(SourceId source);  // in the order of their ids
std::optional<Rule> find_rule(RuleId id);
std::optional<Rule> find_rule(SourceId source, MappingKind kind, const std::string& subject);
RuleId insert_rule(const Rule& rule);
void update_rule(const Rule& rule);  // its patterns, on_delete, history, adopt and settings
void note_removed(RuleId id, const std::string& table);
// Adds the mapping's table to removed_tables of its database's rule, which would otherwise map it again. Call it before
// a user's request removes a mapping, also one of add_table. False if there is no such rule, or if the rule has another
// mapping for the table.
bool keep_out_of_database(MappingId id);
void note_listing(RuleId id, const binlog::Position& position, const std::string& server);
void delete_rule(RuleId id);  // with its mappings

std::vector<Mapping> rule_mappings(const Rule& rule);

// The routes of all sources that name this target but have no mapping into it yet, so that target_mappings() misses
// them.
std::vector<Rule> routes_without_tables(const std::string& target_schema, const std::string& target_table);

}  // namespace cdc::catalog
