// Maps the source tables that a rule of add_database or add_route covers: all present ones when the rule is made or
// changed, and each later one when the worker meets its CREATE or RENAME. A table that cannot be mapped is stored as a
// failed mapping with no target, and does not hold up the others.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "worker/catalog/rules.h"
#include "worker/catalog/tracked.h"
#include "worker/pg/error.h"
#include "worker/setup/target.h"
#include "worker/source/connection.h"

namespace cdc::setup {

// The outcome of mapping several tables.
struct Joined {
  struct Failure {
    schema::TableName table;
    pg::Error error;
  };
  std::vector<catalog::Mapping> mappings;  // including those whose target the worker has yet to create
  std::vector<Failure> failures;
};

// Maps the tables that the source has now and the rule covers, unless they are mapped. Those that failed are tried
// again.
Joined map_covered(const catalog::Source& source, source::Connection& connection, const catalog::Rule& rule);

// Whether the mapping only records that its rule could not map the table.
bool has_failed_to_join(const catalog::Mapping& mapping);

// The request by which the rule maps a table. A route keeps the target that it has, which a user may have renamed.
Request request_for(const catalog::Rule& rule, const schema::TableName& table);

std::vector<schema::TableName> covered_tables(source::Connection& connection, const catalog::Rule& rule);

// Runs `body` in a subtransaction, and returns its error, if any. A transient error (a cancel, a lock timeout, a lost
// connection) says nothing about the table, and is rethrown.
std::optional<pg::Error> attempt(const std::function<void()>& body);

// Whether a newly mapped table needs a copy. One that the stream has just seen created does not.
enum class Rows { kCopy, kStartsEmpty };
// Tracks the table and maps it under each rule that covers it and has no mapping for it yet. Where that cannot be
// done, the mapping is stored as failed, with the reason, and the transaction goes on.
void map_by_rules(const catalog::Source& source, const catalog::Tracked& tracked, Rows rows);
// The same for a table whose definition cannot be read: each such mapping is stored as failed.
void fail_by_rules(catalog::SourceId source, const schema::TableName& name, const pg::Error& error);

// A transaction can create only so many tables before the cluster's lock table is full. A rule's remaining mappings are
// then stored with no target and no failure. This creates the next batch of their targets, and returns true if there
// was one. The worker calls it in a transaction of its own whenever it loads its mappings, until it returns false.
bool make_waiting_targets(const catalog::Source& source);

}  // namespace cdc::setup
