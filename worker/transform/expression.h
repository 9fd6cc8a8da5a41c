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

// A scope costs more than most expressions. One that is built in needs none while the settings are the default ones.
bool is_built_in(Node* planned);
bool has_default_settings();

// Grows when a function, type, constraint, cast, operator or role changes. Expressions built before must then be built
// again.
std::uint64_t definitions_version();

}  // namespace cdc::transform
