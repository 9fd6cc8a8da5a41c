// Tables that join by a rule.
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

struct Joined {
  struct Failure {
    schema::TableName table;
    pg::Error error;
  };
  std::vector<catalog::Mapping> mappings;  // those that wait for their target too
  std::vector<Failure> failures;
};

// Maps the source's present tables that the rule covers and has no mapping for, or only one that failed for good.
Joined map_covered(const catalog::Source& source, source::Connection& connection, const catalog::Rule& rule);

bool has_failed_to_join(const catalog::Mapping& mapping);

// What the rule asks for a table. A route keeps to the target that it has, which may have been renamed.
Request request_for(const catalog::Rule& rule, const schema::TableName& table);

std::vector<schema::TableName> covered_tables(source::Connection& connection, const catalog::Rule& rule);

// Runs `body` in a subtransaction. Returns its error, unless that is no fault of a table and may pass: a cancel, a lock
// that was not granted, a lost connection. Such an error is thrown on.
std::optional<pg::Error> attempt(const std::function<void()>& body);

enum class Rows { kCopy, kStartsEmpty };
// Tracks the table and maps it under each rule that covers it and has no mapping for it yet. Where that cannot be
// done, the mapping is stored as failed, with the reason, and the transaction goes on.
void map_by_rules(const catalog::Source& source, const catalog::Tracked& tracked, Rows rows);
// The same for a table whose definition cannot be read: each such mapping is stored as failed.
void fail_by_rules(catalog::SourceId source, const schema::TableName& name, const pg::Error& error);

// One transaction can create only so many tables before the cluster's lock table is full. The other mappings of a rule
// wait with no target and no failure, and with their copy asked for. The worker calls this, in a transaction of its
// own, whenever it loads its mappings, and again for as long as it returns true: it has then made a batch of targets.
bool make_waiting_targets(const catalog::Source& source);

}  // namespace cdc::setup
