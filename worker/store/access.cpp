// Checks table privileges and row security for the writer.
#include "worker/store/access.h"

#include <array>
#include <utility>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/acl.h>
#include <utils/rls.h>
}

namespace cdc::store {
namespace {

void require_no_policies(const TargetInfo& target, Oid role) {
  if (pg::call([&] { return check_enable_rls(target.relation, role, true); }) != RLS_ENABLED) return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                  "row-level security applies to role " + pg::quoted_role(role) + " on target table " + target.name,
                  "Changes from MySQL cannot be checked against policies, and policies are never bypassed.",
                  "Make the table's owner the writer, without FORCE ROW LEVEL SECURITY, or run: ALTER ROLE " +
                      pg::quoted_role(role) + " BYPASSRLS;");
}

void require(const TargetInfo& target, Oid writer, AclMode needed, const char* alternative) {
  if (writer == InvalidOid) return;
  const AclMode held = pg::call([&] { return pg_class_aclmask(target.relation, writer, needed, ACLMASK_ALL); });
  if (held != needed) {
    constexpr std::array<std::pair<AclMode, const char*>, 4> kRights{
        {{ACL_SELECT, "SELECT"}, {ACL_INSERT, "INSERT"}, {ACL_UPDATE, "UPDATE"}, {ACL_DELETE, "DELETE"}}};
    std::string missing;
    for (const auto& [right, name] : kRights) {
      if ((needed & ~held & right) != 0) missing += (missing.empty() ? "" : ", ") + std::string(name);
    }
    throw pg::Error(
        ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for table " + target.name,
        "The source's writer, " + pg::quoted_role(writer) + ", lacks " + missing + ".",
        "Run: GRANT " + missing + " ON " + target.name + " TO " + pg::quoted_role(writer) + ";" + alternative);
  }
  require_no_policies(target, writer);
  // The statements run as the owner, and a row that a policy hid from them would be written a second time.
  if (target.by_sql) require_no_policies(target, target.owner);
}

}  // namespace

void require_read_and_write(const TargetInfo& target, Oid writer) {
  require(target, writer, ACL_SELECT | ACL_INSERT | ACL_UPDATE, "");
}

void require_delete(const TargetInfo& target, Oid writer) {
  require(target, writer, ACL_DELETE, " Or have deletes mark their rows: mysql_cdc.set_delete_mode(target, 'soft').");
}

void require_append(const TargetInfo& target, Oid writer) { require(target, writer, ACL_INSERT, ""); }

}  // namespace cdc::store
