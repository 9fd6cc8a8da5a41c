// Privileges on targets. No role can write a table through a mapping that it could not write directly. The source's
// writer is granted only what the delete mode needs, and only on a table that is being created. A target is created as
// the mapping's owner, and DDL on it runs as the table's owner.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Raises unless the role owns the table, or holds all these privileges on it and is not bound by row security.
void require_may_write(Oid role, Oid table, const std::vector<std::string>& privileges);
std::vector<std::string> privileges_for(catalog::OnDelete mode);
// With commas; empty if the role has them all.
std::string missing_privileges(Oid role, Oid table, const std::vector<std::string>& privileges);
std::string grant_sql(const std::string& privileges, Oid table, Oid role);

// Raises unless the mapping's owner has the rights of the target's owner. Call it before any DDL on a target: who may
// only write a table must not alter it by way of MySQL.
void require_may_alter(const catalog::Mapping& mapping);
// Runs `ALTER TABLE <target> <actions>` as the target's owner, after require_may_alter.
void alter_target(const catalog::Mapping& mapping, const std::string& actions);
// Whether a row of the target meets the condition, even one that a forced policy hides from its owner.
bool has_row(Oid target, const std::string& condition);
// Hands a view or table that the mapping's owner made to the target's owner.
void give_to_target_owner(const catalog::Mapping& mapping, const std::string& relation);

// Creates the schema as `owner` if it is missing. Raises for a schema that may hold no target.
void ensure_schema(const std::string& schema, Oid owner);
void require_target_schema(const std::string& schema);
void require_may_create(const std::string& schema, Oid role);  // creates a missing schema too
std::string how_to_grant_create(const std::string& schema, Oid role);

// Also grants the use of the table's schema, where the grantor may.
void grant_to_writer(Oid grantor, Oid writer, Oid table, const std::vector<std::string>& privileges);
// For a relation that was just created: takes back what ALTER DEFAULT PRIVILEGES gave to roles other than its owner.
void revoke_default_privileges(Oid relation);
// After a switch away from `hard`: revokes DELETE on a created target.
void take_back_delete(const catalog::Mapping& mapping, Oid writer);

// Names the GRANTs that the writer lacks, and warns if it can delete from a `soft` target. For many mappings, each
// warning comes once.
void warn_about_writer(const catalog::Source& source, const std::vector<catalog::Mapping>& mappings);

}  // namespace cdc::setup
