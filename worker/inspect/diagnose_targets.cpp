// Each check is a function in kChecks. A fix that is SQL has no prose around it, so that it can be run as it stands.
#include "worker/inspect/diagnose_targets.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>

#include "worker/catalog/access.h"
#include "worker/catalog/tracked.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/setup/columns.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/rls.h>
}

namespace cdc::inspect {
namespace {

using catalog::Mapping;
using catalog::OnDelete;
using source::Finding;
using Status = Finding::Status;
using Findings = std::vector<Finding>;

struct Target {
  const catalog::Source& source;
  const Mapping& mapping;
  std::string name;  // quoted, with its schema
};

void check_state(const Target& target, Findings& findings) {
  const Mapping& mapping = target.mapping;
  const std::string table = "table " + schema::display(mapping.table);
  if (!mapping.failure.empty()) {
    const std::string retry = mapping.target != 0 ? "resync(" + pg::quote_text(target.name)
                                                  : "alter_database(" + pg::quote_text(target.source.name) + ", " +
                                                        pg::quote_text(mapping.table.database);
    findings.push_back({{},
                        Status::kError,
                        table + " has failed: " + mapping.failure,
                        "Remove the cause, then run: SELECT mysql_cdc." + retry + ");"});
  } else if (mapping.dropped) {
    findings.push_back({{},
                        Status::kWarning,
                        table + " was dropped on the source, and " + target.name + " keeps its rows",
                        "SELECT mysql_cdc.remove_table(" + pg::quote_text(target.name) + ");"});
  }
}

void check_key(const Target& target, Findings& findings) {
  const std::optional<catalog::Tracked> tracked = catalog::find_tracked(target.source.id, target.mapping.table);
  if (!tracked) return;
  // check_target() skips the key of a target that the extension created, but a user may have dropped it since.
  Mapping mapping = target.mapping;
  mapping.created = false;
  try {
    pg::subtransaction([&] { setup::check_target(mapping, tracked->table); });
  } catch (const pg::Error& error) {
    if (error.sqlstate == ERRCODE_QUERY_CANCELED) throw;
    const std::string_view run = "Run: ";
    findings.push_back(
        {{}, Status::kError, error.message, error.hint.substr(error.hint.starts_with(run) ? run.size() : 0)});
  }
}

void require_rights(const Target& target, Oid table, const std::vector<std::string>& rights, Findings& findings) {
  const Oid writer = target.source.writer;
  const std::string missing = setup::missing_privileges(writer, table, rights);
  if (missing.empty()) return;
  findings.push_back({{},
                      Status::kError,
                      "the writer " + pg::quoted_role(writer) + " lacks " + missing + " on " + pg::relation_name(table),
                      setup::grant_sql(missing, table, writer)});
}

void check_writer(const Target& target, Findings& findings) {
  require_rights(target, target.mapping.target, setup::privileges_for(target.mapping.on_delete), findings);
  if (target.mapping.history != 0) require_rights(target, target.mapping.history, {"INSERT"}, findings);

  const Oid writer = target.source.writer;
  if (pg::call([&] { return check_enable_rls(target.mapping.target, writer, true); }) == RLS_ENABLED) {
    findings.push_back({{},
                        Status::kError,
                        "row-level security on " + target.name + " applies to the writer " + pg::quoted_role(writer),
                        "ALTER ROLE " + pg::quoted_role(writer) + " BYPASSRLS;"});
  }
}

void check_mode(const Target& target, Findings& findings) {
  if (target.mapping.on_delete != OnDelete::kIgnore) return;
  findings.push_back({{},
                      Status::kWarning,
                      target.name + " is in mode ignore, so deleted rows stay and are not marked",
                      "SELECT mysql_cdc.set_delete_mode(" + pg::quote_text(target.name) + ", 'soft');"});
}

// The target's names for the source's key columns. Empty if a query renames one of them.
std::vector<std::string> key_names(const Target& target) {
  std::vector<std::string> names;
  const std::optional<catalog::Tracked> tracked = catalog::find_tracked(target.source.id, target.mapping.table);
  if (!tracked) return names;
  for (const std::size_t column : schema::key_columns(tracked->table)) {
    const auto& pairs = target.mapping.columns;
    const auto pair = std::find_if(pairs.begin(), pairs.end(), [&](const catalog::ColumnPair& it) {
      return schema::find_column(tracked->table, it.source) == column;
    });
    if (pair == pairs.end()) return {};
    names.push_back(pair->target);
  }
  return names;
}

// A row that is kept after its delete (`soft` or `ignore`) stays in every index, and causes a unique conflict when the
// source reuses its value. An index that includes the whole key is harmless: inserting that key again updates the kept
// row.
void check_unique_indexes(const Target& target, Findings& findings) {
  const Mapping& mapping = target.mapping;
  if (mapping.on_delete == OnDelete::kHard && mapping.deleted_column.empty()) return;
  const std::vector<std::string> key = key_names(target);
  for (const pg::Record& index : catalog::query(
           R"(SELECT i.indexrelid::regclass::text, pg_get_indexdef(i.indexrelid),
                     (SELECT quote_ident(conname) FROM pg_constraint
                      WHERE conindid = i.indexrelid AND conrelid = i.indrelid AND contype IN ('p', 'u')),
                     (SELECT CASE WHEN atttypid = 'bool'::regtype THEN format('%I IS NOT TRUE', attname)
                                  ELSE format('coalesce(%I, 0) = 0', attname) END
                      FROM pg_attribute WHERE attrelid = i.indrelid AND attname = $3::name),
                     (SELECT relname FROM pg_class WHERE oid = i.indexrelid)
              FROM pg_index i
              WHERE i.indrelid = $1::oid AND i.indisunique AND i.indpred IS NULL
                AND CASE WHEN cardinality($2::text[]) = 0 THEN NOT i.indisprimary
                         ELSE NOT $2::text[] <@ ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = i.indrelid
                                                      AND attnum = ANY (i.indkey[:i.indnkeyatts - 1])) END
              ORDER BY 1)",
           {mapping.target, key, mapping.deleted_column})) {
    // An index on the key's digests has the key too.
    const auto has_key = [&](const setup::TargetIndex& each) {
      return each.name == index.text(4) && !key.empty() &&
             std::ranges::all_of(key, [&](const auto& column) { return std::ranges::count(each.columns, column) > 0; });
    };
    if (std::ranges::any_of(setup::indexes_of(mapping.target), has_key)) continue;
    std::string fix = index.is_null(2) ? "DROP INDEX " + index.text(0) + ";"
                                       : "ALTER TABLE " + target.name + " DROP CONSTRAINT " + index.text(2) + ";";
    const bool marks = mapping.on_delete != OnDelete::kIgnore;
    if (marks) fix += " " + index.text(1) + " WHERE " + index.text(3) + ";";
    findings.push_back({{},
                        Status::kWarning,
                        "unique index " + index.text(0) + " also covers the " + (marks ? "marked" : "kept") +
                            " rows of " + target.name + ", so it will refuse a value that the source uses again",
                        fix});
  }
}

// Superusers can always delete, so one is reported only if it is the writer.
void check_delete_rights(const Target& target, Findings& findings) {
  if (target.mapping.on_delete != OnDelete::kSoft) return;
  const auto can_delete = [&](const std::string& role) {
    return role + " can still physically delete from " + target.name;
  };
  for (const pg::Record& grant : catalog::query(
           R"(SELECT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END,
                     string_agg(DISTINCT a.privilege_type, ', ')
              FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a
              WHERE c.oid = $1::oid AND a.privilege_type IN ('DELETE', 'TRUNCATE')
                AND NOT EXISTS (SELECT FROM pg_roles WHERE oid = a.grantee AND rolsuper)
              GROUP BY 1 ORDER BY 1)",
           {target.mapping.target})) {
    findings.push_back({{},
                        Status::kWarning,
                        can_delete(grant.text(0)),
                        "REVOKE " + grant.text(1) + " ON " + target.name + " FROM " + grant.text(0) + " CASCADE;"});
  }
  for (const pg::Record& member : catalog::query("SELECT member::regrole::text FROM pg_auth_members WHERE roleid = "
                                                 "'pg_write_all_data'::regrole ORDER BY 1")) {
    findings.push_back(
        {{}, Status::kWarning, can_delete(member.text(0)), "REVOKE pg_write_all_data FROM " + member.text(0) + ";"});
  }
  if (!catalog::query("SELECT FROM pg_roles WHERE oid = $1::oid AND rolsuper", {target.source.writer}).empty()) {
    findings.push_back({{},
                        Status::kWarning,
                        can_delete("the writer " + pg::quoted_role(target.source.writer) + ", a superuser,"),
                        "Create a role, grant it SELECT, INSERT and UPDATE on the targets, and run: SELECT "
                        "mysql_cdc.alter_source(" +
                            pg::quote_text(target.source.name) + ", writer => 'ROLE');"});
  }
}

// The worker runs with session_replication_role = replica, so only triggers that are ENABLE ALWAYS or REPLICA fire.
// Statement triggers fire only on a table where some trigger has a transition table, and TRUNCATE triggers (32 in
// tgtype) never. A partition's clone of its parent's trigger is reported only if it is enabled differently, since ALTER
// TABLE on the parent also changes the clone.
void check_triggers(const Target& target, Findings& findings) {
  for (const Oid table : {target.mapping.target, target.mapping.history}) {
    if (table == InvalidOid) continue;
    for (const pg::Record& trigger : catalog::query(
             R"(SELECT quote_ident(t.tgname), t.tgrelid::regclass::text, can_fire
                FROM pg_trigger t LEFT JOIN pg_trigger parent ON parent.oid = t.tgparentid, LATERAL (
                  SELECT t.tgtype & 1 = 1 OR t.tgrelid = $1::oid AND t.tgtype & 32 = 0 AND EXISTS (
                    SELECT FROM pg_trigger WHERE tgrelid = t.tgrelid AND (oid = t.oid OR tgenabled IN ('A', 'R'))
                      AND coalesce(tgoldtable, tgnewtable) IS NOT NULL)) once_enabled (can_fire)
                WHERE t.tgrelid IN (SELECT relid::oid FROM pg_partition_tree($1::oid) UNION SELECT $1::oid)
                  AND NOT t.tgisinternal AND t.tgenabled <> 'D' AND (t.tgenabled = 'O' OR NOT can_fire)
                  AND (t.tgrelid = $1::oid OR parent.tgenabled IS DISTINCT FROM t.tgenabled)
                ORDER BY 2, 1)",
             {table})) {
      const std::string silent = "trigger " + trigger.text(0) + " on " + trigger.text(1) +
                                 " will not fire for changes from MySQL, since it is ";
      if (trigger.boolean(2)) {
        findings.push_back({{},
                            Status::kWarning,
                            silent + "not enabled for replication",
                            "ALTER TABLE " + trigger.text(1) + " ENABLE ALWAYS TRIGGER " + trigger.text(0) + ";"});
      } else {
        findings.push_back({{},
                            Status::kWarning,
                            silent + "a statement trigger",
                            "If it should see them, create it again FOR EACH ROW, and set it to ENABLE ALWAYS."});
      }
    }
  }
}

struct Check {
  const char* name;
  void (*run)(const Target&, Findings&);
  const char* all_well;
  bool once_for_a_target;  // many mappings share a route's target
};

constexpr std::array<Check, 7> kChecks{{
    {"tables", check_state, "no table has failed or was dropped", false},
    {"target_key", check_key, "every target has the source's key and fits its columns", false},
    {"writer_rights", check_writer, "the writer has the rights that each mode needs", true},
    {"delete_mode", check_mode, "no table ignores deletes", true},
    {"unique_indexes", check_unique_indexes, "no unique index can be blocked by a deleted row", true},
    {"delete_rights", check_delete_rights, "only superusers can physically delete from a table in mode soft", true},
    {"triggers", check_triggers, "every enabled trigger on a target fires for changes from MySQL", true},
}};

}  // namespace

Findings check_targets(const catalog::Source& source, std::span<const Mapping> mappings) {
  std::vector<Target> targets;
  for (const Mapping& mapping : mappings) {
    if (mapping.is_internal()) continue;
    targets.push_back({source, mapping, mapping.target == 0 ? "" : pg::relation_name(mapping.target)});
  }
  Findings all;
  for (const Check& check : kChecks) {
    Findings findings;
    std::set<Oid> seen;
    for (const Target& target : targets) {
      pg::check_interrupts();
      if (target.mapping.target == 0 && check.run != check_state) continue;
      if (!check.once_for_a_target || seen.insert(target.mapping.target).second) check.run(target, findings);
    }
    if (findings.empty()) findings.push_back({{}, Status::kOk, check.all_well, {}});
    for (Finding& finding : findings) {
      finding.name = check.name;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace cdc::inspect
