// Errors and warnings name the GRANT or REVOKE that resolves them.
#include "worker/setup/rights.h"

#include <boost/algorithm/string/join.hpp>
#include <set>

#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/setup/locks.h"
#include "worker/setup/relation.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;

bool has_schema_privilege(Oid role, const std::string& schema, const char* privilege) {
  return pg::query("SELECT has_schema_privilege($1::oid, $2::text, $3::text)", {role, schema, privilege})[0].boolean(0);
}

// One warning about any number of tables. It names the first, and counts the others.
class Finding {
 public:
  void add(Oid table, std::string fix) {
    if (tables_.empty()) {
      first_ = table;
      fix_ = std::move(fix);
    }
    tables_.insert(table);
  }

  void warn(const std::string& message) const {
    if (tables_.empty()) return;
    const std::string others = tables_.size() > 1 ? " and " + std::to_string(tables_.size() - 1) + " more" : "";
    pg::warning(message + pg::relation_name(first_) + others, fix_);
  }

 private:
  std::set<Oid> tables_;
  Oid first_ = 0;
  std::string fix_;
};

std::string how_to_stop_deletes(const catalog::Source& source, Oid target) {
  if (pg::has_rights_of(source.writer, pg::relation_owner(target))) {
    return "It has the rights of the table's owner. For an audit, name a role that owns nothing as the source's "
           "writer.";
  }
  return "Run: REVOKE DELETE, TRUNCATE ON " + pg::relation_name(target) + " FROM " + pg::quoted_role(source.writer) +
         ";";
}

void require_not_in_mysql(Oid table) {
  const auto rows = pg::query(R"(
      SELECT ftrelid FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
      JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw AND fdwname = 'mysql_cdc'
      WHERE ftrelid = $1 OR ftrelid IN (SELECT relid FROM pg_partition_tree($1::oid)))",
                              {table});
  if (rows.empty()) return;
  throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE, "cannot write to foreign table " + pg::relation_name(rows[0].oid(0)),
                  "Foreign tables of mysql_cdc are read-only.",
                  "Name another target, or import the foreign tables into a schema of their own.");
}

}  // namespace

std::string missing_privileges(Oid role, Oid table, const std::vector<std::string>& privileges) {
  return pg::query(
             "SELECT string_agg(p, ', ') FROM unnest($3::text[]) p WHERE NOT has_table_privilege($1::oid, $2::oid, p)",
             {role, table, privileges})[0]
      .text(0);
}

std::string grant_sql(const std::string& privileges, Oid table, Oid role) {
  return "GRANT " + privileges + " ON " + pg::relation_name(table) + " TO " + pg::quoted_role(role) + ";";
}

std::vector<std::string> privileges_for(catalog::OnDelete mode) {
  if (mode == catalog::OnDelete::kHard) return {"SELECT", "INSERT", "UPDATE", "DELETE"};
  return {"SELECT", "INSERT", "UPDATE"};
}

void require_may_write(Oid role, Oid table, const std::vector<std::string>& privileges) {
  require_not_in_mysql(table);
  if (pg::has_rights_of(role, pg::relation_owner(table))) return;
  const std::string message = "permission denied for table " + pg::relation_name(table);
  const std::string detail = "A mapping needs its maker to own the table, or to hold all the rights that it uses.";
  if (const std::string schema = name_of(table).schema; !has_schema_privilege(role, schema, "USAGE")) {
    throw pg::Error(
        ERRCODE_INSUFFICIENT_PRIVILEGE, message, detail,
        "Have its owner run: GRANT USAGE ON SCHEMA " + pg::quote_name(schema) + " TO " + pg::quoted_role(role) + ";");
  }
  if (const std::string missing = missing_privileges(role, table, privileges); !missing.empty()) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, message, detail,
                    "Have its owner run: " + grant_sql(missing, table, role));
  }
  if (!pg::query("SELECT FROM pg_class WHERE oid = $1 AND relrowsecurity", {table}).empty()) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, message, "The table has row security.",
                    "Have the table's owner map it.");
  }
}

void require_may_alter(const Mapping& mapping) {
  const Oid owner = pg::relation_owner(mapping.target);
  if (pg::has_rights_of(mapping.owner, owner)) return;
  throw pg::Error(
      ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of table " + pg::relation_name(mapping.target),
      "The target's definition has to change, and " + pg::quoted_role(mapping.owner) + " may only write its rows.",
      "Have " + pg::quoted_role(owner) + " map the table, or run: GRANT " + pg::quoted_role(owner) + " TO " +
          pg::quoted_role(mapping.owner) + ";");
}

void alter_target(const Mapping& mapping, const std::string& actions) {
  require_may_alter(mapping);
  lock_for_ddl(mapping.target);
  const pg::AsRole role(pg::relation_owner(mapping.target));
  pg::execute("ALTER TABLE " + pg::relation_name(mapping.target) + " " + actions);
}

bool has_row(Oid target, const std::string& condition) {
  const pg::AsOwner owner(target);
  return !pg::query("SELECT FROM " + pg::relation_name(target) + " WHERE " + condition + " LIMIT 1").empty();
}

void give_to_target_owner(const Mapping& mapping, const std::string& relation) {
  const Oid owner = pg::relation_owner(mapping.target);
  if (owner == mapping.owner) return;
  const pg::AsRole role(mapping.owner);
  pg::execute("ALTER TABLE " + relation + " OWNER TO " + pg::quoted_role(owner));
}

void require_target_schema(const std::string& schema) {
  if (schema.empty()) throw pg::Error(ERRCODE_INVALID_SCHEMA_NAME, "the target's schema has an empty name");
  if (schema.starts_with("pg_") || schema == "information_schema" || schema == "mysql_cdc") {
    throw pg::Error(ERRCODE_RESERVED_NAME, "schema " + pg::quote_name(schema) + " cannot hold a target",
                    "It belongs to " + std::string(schema == "mysql_cdc" ? "the extension." : "PostgreSQL."),
                    "Name another schema in target or target_schema.");
  }
}

void ensure_schema(const std::string& schema, Oid owner) {
  require_target_schema(schema);
  if (!pg::query("SELECT FROM pg_namespace WHERE nspname = $1", {schema}).empty()) return;
  const std::string create = "CREATE SCHEMA " + pg::quote_name(schema);
  const std::string hint =
      "Have the database's owner run: " + create + " AUTHORIZATION " + pg::quoted_role(owner) + ";";
  try {
    const pg::AsRole role(owner);
    pg::execute(create);
  } catch (pg::Error& error) {
    if (error.sqlstate == ERRCODE_INSUFFICIENT_PRIVILEGE) error.hint = hint;
    throw;
  }
}

std::string how_to_grant_create(const std::string& schema, Oid role) {
  return "Have the schema's owner run: GRANT USAGE, CREATE ON SCHEMA " + pg::quote_name(schema) + " TO " +
         pg::quoted_role(role) + ";";
}

void require_may_create(const std::string& schema, Oid role) {
  ensure_schema(schema, role);
  if (has_schema_privilege(role, schema, "CREATE")) return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for schema " + pg::quote_name(schema), "",
                  how_to_grant_create(schema, role));
}

void grant_to_writer(Oid grantor, Oid writer, Oid table, const std::vector<std::string>& privileges) {
  if (writer == pg::relation_owner(table)) return;
  const pg::AsRole role(grantor);
  pg::execute(grant_sql(boost::algorithm::join(privileges, ", "), table, writer));
  const std::string schema = name_of(table).schema;
  if (!has_schema_privilege(writer, schema, "USAGE") &&
      has_schema_privilege(grantor, schema, "USAGE WITH GRANT OPTION")) {
    pg::execute("GRANT USAGE ON SCHEMA " + pg::quote_name(schema) + " TO " + pg::quoted_role(writer));
  }
}

void revoke_default_privileges(Oid relation) {
  const pg::AsRole owner(pg::relation_owner(relation));
  for (const pg::Record& row : pg::query(R"(
      SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
      FROM pg_class, aclexplode(relacl) WHERE oid = $1 AND grantee <> relowner)",
                                         {relation})) {
    pg::execute("REVOKE ALL ON " + pg::relation_name(relation) + " FROM " + row.text(0));
  }
}

void take_back_delete(const Mapping& mapping, Oid writer) {
  // An owner could grant the right to itself again, and needs it for purge_deleted.
  const Oid owner = pg::relation_owner(mapping.target);
  if (!mapping.created || writer == owner || !pg::has_rights_of(mapping.owner, owner)) return;
  const pg::AsRole role(mapping.owner);
  pg::execute("REVOKE DELETE ON " + pg::relation_name(mapping.target) + " FROM " + pg::quoted_role(writer));
}

void warn_about_writer(const catalog::Source& source, const std::vector<Mapping>& mappings) {
  Finding lacks;
  Finding deletes;
  const auto check = [&](Oid table, const std::vector<std::string>& privileges) {
    const std::string missing = missing_privileges(source.writer, table, privileges);
    if (!missing.empty()) lacks.add(table, "Run: " + grant_sql(missing, table, source.writer));
  };
  for (const auto& mapping : mappings) {
    if (mapping.target == InvalidOid) continue;
    check(mapping.target, privileges_for(mapping.on_delete));
    if (mapping.history != InvalidOid) check(mapping.history, {"INSERT"});
    if (mapping.on_delete == catalog::OnDelete::kSoft &&
        missing_privileges(source.writer, mapping.target, {"DELETE, TRUNCATE"}).empty()) {
      deletes.add(mapping.target, how_to_stop_deletes(source, mapping.target));
    }
  }
  const std::string writer = "writer " + pg::quoted_role(source.writer);
  lacks.warn(writer + " lacks a right that it needs on ");
  deletes.warn(writer + " can still delete rows from ");
}

}  // namespace cdc::setup
