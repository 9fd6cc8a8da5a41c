// Running code with another role's rights.
#pragma once

#include <string>

#include "worker/pg/types.h"

namespace cdc::pg {

// Switches to the role until it is destroyed, as a SECURITY_RESTRICTED_OPERATION with a safe search_path. Settings that
// are changed meanwhile are restored. It is safe to destroy while an Error unwinds the stack.
class AsRole {
 public:
  explicit AsRole(Oid role);
  ~AsRole();
  AsRole(const AsRole&) = delete;
  AsRole& operator=(const AsRole&) = delete;

 private:
  Oid previous_role_ = 0;
  int previous_context_ = 0;
  int settings_level_ = 0;
};

// Changes a setting until the innermost AsRole ends. It does not check the role's right to, so the name must not come
// from a user.
void set_scoped(const char* name, const char* value);

Oid relation_owner(Oid relation);
Oid current_role();
std::string role_name(Oid role);  // not quoted
std::string quoted_role(Oid role);
bool role_exists(Oid role);
bool is_superuser(Oid role);
bool has_rights_of(Oid member, Oid role);
bool can_become(Oid member, Oid role);  // by SET ROLE

}  // namespace cdc::pg
