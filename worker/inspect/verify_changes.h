// Finds the changes that the binlog has for verify's suspects, from the time during which the two sides were read.
#pragma once

#include <optional>
#include <string>

#include "worker/inspect/verify_counts.h"
#include "worker/inspect/verify_rows.h"
#include "worker/source/connection.h"

namespace cdc::inspect {

// Adds the changes in (from, to] to the suspects that they bear on. If the range has something that may have changed
// the table's rows without saying which, returns words for it, such as "a schema change or TRUNCATE".
std::optional<std::string> add_changes(source::Connection& connection, const catalog::Mapping& mapping,
                                       const schema::Table& table, const source::Checkpoint& from,
                                       const binlog::Position& to, ComparedRows& rows, RowCounter& suspects);

}  // namespace cdc::inspect
