// The work of add_table, add_database and add_route. The caller holds catalog::lock_for_configuration() on the source.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "worker/catalog/rules.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/target.h"
#include "worker/source/connection.h"

namespace cdc::setup {

// Maps one table, and returns its target. If the request names no target, it is `<db>.<table>`.
Oid add_table(const catalog::Source& source, source::Connection& connection, const schema::TableName& name,
              Request request, bool snapshot);

// These store the rule, map the tables that it covers now, and return their number. A database's rule with no target
// schema gets the database's name.
std::size_t add_database(const catalog::Source& source, source::Connection& connection, catalog::Rule rule);
std::size_t add_route(const catalog::Source& source, source::Connection& connection, catalog::Rule rule);

// Tells the caller which tables failed, which targets are left for the worker to create, and which rights the writer
// lacks.
void report(const catalog::Source& source, const Joined& joined);

}  // namespace cdc::setup
