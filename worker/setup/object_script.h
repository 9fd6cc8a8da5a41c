// The SQL that makes a database object again as it is now, read from PostgreSQL's catalogs.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::setup {

// An object's address, as in pg_depend.
struct Object {
  Oid catalog = 0;
  Oid oid = 0;
  int column = 0;
  auto operator<=>(const Object&) const = default;
};

struct ObjectScript {
  struct Setting {
    std::string sql;
    std::string column;  // the view's column that it is about, if any
  };
  struct Grant {
    std::string sql;
    std::string column;
    Oid grantor = 0;
  };

  Object object;
  std::string description;  // for messages
  std::string name;         // qualified and quoted
  Oid owner = 0;            // of the object, or of the table that it is part of
  std::string create;       // empty if objects of this kind cannot be made again
  std::string query;        // of a view, which follows `create`
  // Whether `create` may run a user's function as the current role, such as the CHECK of a domain in a literal.
  bool may_run_user_code = true;
  std::vector<Setting> settings;  // owner, comments and the like; they run no user's code
  bool has_privileges = false;
  std::vector<Grant> grants;
  bool needs_refresh = false;  // a populated materialized view
};

// Indexes, triggers, rules and defaults are objects of their own. Needs a superuser and a safe search_path.
ObjectScript script_of(const Object& object);

// For the object that the script has just made: takes back what default privileges have granted.
void revoke_all(const ObjectScript& script);

}  // namespace cdc::setup
