// Casts and queries as PostgreSQL's expressions. They may hold a user's code, so they are built and run as a role, and
// their meaning must not depend on the settings of the process that runs them.
#pragma once

#include <cstdint>

#include "worker/pg/role.h"

struct Node;

namespace cdc::transform {

// Until it is destroyed: that role, restricted, in UTC and with PostgreSQL's default formats.
class ExpressionScope {
 public:
  explicit ExpressionScope(Oid role);

 private:
  pg::AsRole role_;
};

// An ExpressionScope costs more than evaluating most expressions. It may be skipped for an expression that runs only
// immutable built-in functions, as long as the settings already have the values that it would set.
bool is_built_in(Node* planned);
bool has_default_settings();

// A counter that syscache callbacks increment when a function, type, constraint, cast, operator or role changes.
// Expressions built under an older value must be rebuilt.
std::uint64_t definitions_version();

}  // namespace cdc::transform
