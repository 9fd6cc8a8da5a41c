// The rules of add_database and add_route, by which tables join by themselves.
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
  bool copy_indexes = false;
  MappingOptions options;
  // Where the binlog ended when the source's tables were last listed for the rule.
  binlog::Position listed_at;
  std::string listed_server;  // as Checkpoint::server
  // A database's tables that the user has taken out one by one. They stay out whatever the patterns become.
  std::vector<std::string> removed_tables;
};

std::vector<Rule> source_rules(SourceId source);  // in the order of their ids
std::optional<Rule> find_rule(RuleId id);
std::optional<Rule> find_rule(SourceId source, MappingKind kind, const std::string& subject);
RuleId insert_rule(const Rule& rule);
void update_rule(const Rule& rule);  // its patterns, on_delete, history and adopt
void note_removed(RuleId id, const std::string& table);
// Call it before a mapping is removed at a user's wish, also one of add_table: the rule of its table's database would
// otherwise map the table in its place. False if there is no such rule, or if that has another mapping for the table.
bool keep_out_of_database(MappingId id);
void note_listing(RuleId id, const binlog::Position& position, const std::string& server);
void delete_rule(RuleId id);  // with its mappings

std::vector<Mapping> rule_mappings(const Rule& rule);

// The routes of all sources that name this target and have no table in it. No mapping leads to them.
std::vector<Rule> routes_without_tables(const std::string& target_schema, const std::string& target_table);

}  // namespace cdc::catalog
