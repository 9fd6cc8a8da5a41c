// The settings of the session that ran a statement, from its event and, where that is silent, from the source.
#pragma once

#include <string>

#include "worker/ddl/follow.h"
#include "worker/schema/alter.h"

namespace cdc::ddl {

// For a statement on a table of that database, whose definition has the read_at `defined_at`. It refers to the context.
schema::SessionSettings session_settings_of(const Context& context, const std::string& database,
                                            const binlog::Position& defined_at);

}  // namespace cdc::ddl
