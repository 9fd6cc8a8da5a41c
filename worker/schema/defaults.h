// Turns a DEFAULT clause into the value that the server stored for it.
#pragma once

#include "worker/schema/alter.h"

namespace cdc::schema {

// A literal that the server had to round, cut or reinterpret comes out as an expression, whose value is unknown.
Default resolve_default(const Column& column, const Literal& literal, const SessionSettings& session);

}  // namespace cdc::schema
