// add_table, add_database and add_route. The caller holds the source's lock for configuration.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "worker/catalog/rules.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/target.h"
#include "worker/source/connection.h"

namespace cdc::setup {

// A request whose target has no name gets `<db>.<table>`. Returns the target.
Oid add_table(const catalog::Source& source, source::Connection& connection, const schema::TableName& name,
              Request request, bool snapshot);

// These return how many tables they mapped. A database's rule with no target schema gets the database's name.
std::size_t add_database(const catalog::Source& source, source::Connection& connection, catalog::Rule rule);
std::size_t add_route(const catalog::Source& source, source::Connection& connection, catalog::Rule rule);

// Warns of the tables that failed and of the writer's rights, and tells of targets that the worker will create.
void report(const catalog::Source& source, const Joined& joined);

}  // namespace cdc::setup
