// One query for each kind of object. All names are quoted by PostgreSQL itself.
#include "worker/setup/object_script.h"

#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_attrdef_d.h>
#include <catalog/pg_class_d.h>
#include <catalog/pg_constraint_d.h>
#include <catalog/pg_policy_d.h>
#include <catalog/pg_proc_d.h>
#include <catalog/pg_publication_rel_d.h>
#include <catalog/pg_rewrite_d.h>
#include <catalog/pg_statistic_ext_d.h>
#include <catalog/pg_trigger_d.h>
#include <utils/lsyscache.h>
}

namespace cdc::setup {
namespace {

// Each of these queries takes the object's OID, and gives its owner, its CREATE statement, and an array of further
// statements, in which NULLs are ignored.

constexpr const char* kView = R"(
    SELECT relowner,
           concat('CREATE ', CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, 'VIEW ', oid::regclass,
                  (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam),
                  (SELECT ' WITH (' || string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ') || ')'
                   FROM (SELECT '', c.reloptions
                         UNION ALL SELECT 'toast.', reloptions FROM pg_class WHERE oid = c.reltoastrelid
                        ) o (prefix, list),
                        pg_options_to_table(list)),
                  (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace), ' AS '),
           ARRAY[format('ALTER TABLE %s OWNER TO %s', oid::regclass, relowner::regrole)],
           rtrim(pg_get_viewdef(oid), ';') || CASE relkind WHEN 'm' THEN ' WITH NO DATA' ELSE '' END,
           relkind = 'm' AND relispopulated
    FROM pg_class c WHERE oid = $1 AND relpersistence <> 't')";

constexpr const char* kIndex = R"(
    SELECT relowner, pg_get_indexdef(oid),
           ARRAY[(SELECT format('ALTER INDEX %s SET TABLESPACE %I', indexrelid::regclass, spcname)
                  FROM pg_tablespace WHERE oid = reltablespace),
                 CASE WHEN indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname) END,
                 CASE WHEN indisreplident
                      THEN format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', indrelid::regclass, relname) END]
    FROM pg_class JOIN pg_index ON indexrelid = oid WHERE oid = $1)";

// This one also takes the column's number. The indexes of a partitioned table could not be made again one by one.
constexpr const char* kGeneratedColumn = R"(
    SELECT relowner,
           concat(format('ALTER TABLE %s ADD %I %s', attrelid::regclass, attname, format_type(atttypid, atttypmod)),
                  ' COLLATE ' || nullif(attcollation, 0)::regcollation,
                  ' GENERATED ALWAYS AS (', pg_get_expr(adbin, adrelid), ')',
                  CASE attgenerated WHEN 's' THEN ' STORED' END, CASE WHEN attnotnull THEN ' NOT NULL' END),
           '{}'::text[]
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE c.oid = $1 AND attnum = $2 AND attgenerated <> '' AND relkind = 'r' AND NOT relispartition)";

constexpr const char* kConstraint = R"(
    SELECT relowner,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef($1)),
           '{}'::text[]
    FROM pg_constraint n JOIN pg_class c ON c.oid = conrelid WHERE n.oid = $1 AND conparentid = 0)";

constexpr const char* kDefault = R"(
    SELECT relowner,
           format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname,
                  pg_get_expr(adbin, adrelid)),
           '{}'::text[]
    FROM pg_attrdef d JOIN pg_class c ON c.oid = adrelid JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE d.oid = $1)";

constexpr const char* kRule = R"(
    SELECT relowner, pg_get_ruledef(r.oid),
           ARRAY[format('ALTER TABLE %s ', ev_class::regclass)
                 || CASE ev_enabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'
                                    WHEN 'R' THEN 'ENABLE REPLICA' END
                 || ' RULE ' || quote_ident(rulename)]
    FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class WHERE r.oid = $1)";

// Each partition has a clone of the trigger, which may be enabled in another way.
constexpr const char* kTrigger = R"(
    SELECT relowner, pg_get_triggerdef(t.oid),
           ARRAY(SELECT format('ALTER TABLE ONLY %s ', tgrelid::regclass)
                        || CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'
                                          WHEN 'R' THEN 'ENABLE REPLICA' END
                        || ' TRIGGER ' || quote_ident(tgname)
                 FROM pg_trigger
                 WHERE oid = t.oid OR (tgname = t.tgname AND tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid))))
    FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid WHERE t.oid = $1)";

constexpr const char* kPolicy = R"(
    SELECT relowner,
           concat(format('CREATE POLICY %I ON %s', polname, polrelid::regclass),
                  CASE WHEN NOT polpermissive THEN ' AS RESTRICTIVE' END, ' FOR ',
                  CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                              WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                  ' TO ', (SELECT string_agg(CASE r WHEN 0 THEN 'PUBLIC' ELSE r::regrole::text END, ', ')
                           FROM unnest(polroles) r),
                  ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                  ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'),
           '{}'::text[]
    FROM pg_policy p JOIN pg_class c ON c.oid = polrelid WHERE p.oid = $1)";

constexpr const char* kFunction = R"(
    SELECT proowner, pg_get_functiondef(oid),
           ARRAY[format('ALTER ROUTINE %s OWNER TO %s', oid::regprocedure, proowner::regrole)]
    FROM pg_proc WHERE oid = $1 AND prokind IN ('f', 'p'))";

constexpr const char* kStatistics = R"(
    SELECT stxowner, pg_get_statisticsobjdef(oid),
           ARRAY[format('ALTER STATISTICS %s OWNER TO %s', name, stxowner::regrole),
                 'ALTER STATISTICS ' || name || ' SET STATISTICS ' || stxstattarget]
    FROM pg_statistic_ext, format('%s.%I', stxnamespace::regnamespace, stxname) name WHERE oid = $1)";

constexpr const char* kPublishedTable = R"(
    SELECT pubowner,
           concat(format('ALTER PUBLICATION %I ADD TABLE ONLY %s', pubname, prrelid::regclass),
                  (SELECT ' (' || string_agg(quote_ident(attname), ', ') || ')' FROM pg_attribute
                   WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
                  ' WHERE (' || pg_get_expr(prqual, prrelid) || ')'),
           '{}'::text[]
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE r.oid = $1)";

const char* query_for(const Object& object) {
  switch (object.catalog) {
    case RelationRelationId: {
      if (object.column != 0) return kGeneratedColumn;
      const char kind = pg::call([&] { return get_rel_relkind(object.oid); });
      if (kind == RELKIND_VIEW || kind == RELKIND_MATVIEW) return kView;
      return kind == RELKIND_INDEX ? kIndex : nullptr;
    }
    case ConstraintRelationId:
      return kConstraint;
    case AttrDefaultRelationId:
      return kDefault;
    case RewriteRelationId:
      return kRule;
    case TriggerRelationId:
      return kTrigger;
    case PolicyRelationId:
      return kPolicy;
    case ProcedureRelationId:
      return kFunction;
    case StatisticExtRelationId:
      return kStatistics;
    case PublicationRelRelationId:
      return kPublishedTable;
    default:
      return nullptr;
  }
}

// The queries below take the object's address. Those of a view also cover its columns.
std::vector<pg::Record> query_by_address(const char* sql, const Object& object) {
  return pg::query(std::string("WITH address (catalog, object, part) AS (SELECT $1::oid, $2::oid, $3::int) ") + sql,
                   {object.catalog, object.oid, object.column});
}

constexpr const char* kCommentsAndLabels = R"(
    SELECT format('%s ON %s %s IS %L', command,
                  CASE WHEN objsubid <> 0 THEN 'COLUMN' WHEN type = 'table constraint' THEN 'CONSTRAINT'
                       WHEN type = 'statistics object' THEN 'STATISTICS' ELSE type END, identity, words),
           (SELECT attname FROM pg_attribute WHERE attrelid = objoid AND attnum = objsubid AND objsubid > 0)
    FROM address, (SELECT 'COMMENT', classoid, objoid, objsubid, description FROM pg_description
                   UNION ALL SELECT format('SECURITY LABEL FOR %I', provider), classoid, objoid, objsubid, label
                   FROM pg_seclabel) notes (command, classoid, objoid, objsubid, words),
         pg_identify_object(classoid, objoid, objsubid)
    WHERE classoid = catalog AND objoid = object AND part IN (0, objsubid))";

// A storage mode is not restored where the column had its type's own, since the type may change.
constexpr const char* kColumnSettings = R"(
    SELECT format('ALTER TABLE %s ALTER %I SET %s', attrelid::regclass, attname, setting), attname
    FROM address JOIN pg_attribute ON attrelid = object AND attnum > 0 AND part IN (0, attnum)
         JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid,
         unnest(ARRAY['STATISTICS ' || nullif(attstattarget, -1), '(' || array_to_string(attoptions, ', ') || ')',
                      'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
                      'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL'
                                         WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END]) setting
    WHERE catalog = 'pg_class'::regclass AND relkind IN ('r', 'm') AND setting IS NOT NULL)";

// The owner's grants come first, since the other grantors need their grant options.
constexpr const char* kGrants = R"(
    SELECT concat('GRANT ', privilege_type, ' (' || quote_ident(attname) || ')', ' ON ', subject, ' TO ',
                  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), attname, grantor
    FROM address, LATERAL (
           SELECT 'TABLE ' || oid::regclass, NULL::name, relowner, coalesce(relacl, acldefault('r', relowner))
           FROM pg_class WHERE tableoid = catalog AND oid = object AND part = 0 AND relkind IN ('v', 'm')
           UNION ALL
           SELECT 'TABLE ' || oid::regclass, attname, relowner, attacl
           FROM pg_class c JOIN pg_attribute ON attrelid = oid
           WHERE c.tableoid = catalog AND oid = object AND part IN (0, attnum)
           UNION ALL
           SELECT 'ROUTINE ' || oid::regprocedure, NULL, proowner, coalesce(proacl, acldefault('f', proowner))
           FROM pg_proc WHERE tableoid = catalog AND oid = object) lists (subject, attname, owner, acl),
         aclexplode(acl) WITH ORDINALITY
    ORDER BY grantor <> owner, attname NULLS FIRST, ordinality)";

// Parsing runs a user's code only in the input function of a literal whose type has a domain somewhere in it. Any
// type but a base type or an enum might.
constexpr const char* kHasComplexTypes = R"(
    SELECT FROM address, pg_depend JOIN pg_type t ON refclassid = t.tableoid AND refobjid = t.oid
    WHERE (classid, objid) IN (SELECT catalog, object UNION ALL SELECT tableoid, oid FROM pg_rewrite
                               WHERE catalog = 'pg_class'::regclass AND ev_class = object)
      AND EXISTS (SELECT FROM pg_type WHERE oid IN (t.oid, t.typelem) AND typtype NOT IN ('b', 'e')))";

}  // namespace

ObjectScript script_of(const Object& object) {
  ObjectScript script;
  script.object = object;
  const auto names = query_by_address(
      "SELECT pg_describe_object(catalog, object, part), identity FROM address, pg_identify_object(catalog, object, "
      "part)",
      object);
  script.description = names.at(0).text(0);
  script.name = names.at(0).text(1);

  const char* sql = query_for(object);
  if (sql == nullptr) return script;
  const auto rows = object.column != 0 ? pg::query(sql, {object.oid, object.column}) : pg::query(sql, {object.oid});
  if (rows.empty()) return script;
  script.owner = rows[0].oid(0);
  script.create = rows[0].text(1);
  for (std::string& setting : rows[0].texts(2)) {
    if (!setting.empty()) script.settings.push_back({std::move(setting), ""});
  }
  if (sql == kView) {
    script.query = rows[0].text(3);
    script.needs_refresh = rows[0].boolean(4);
  }
  // These two evaluate their expression for each row.
  script.may_run_user_code =
      sql == kGeneratedColumn || sql == kConstraint || !query_by_address(kHasComplexTypes, object).empty();
  for (const char* settings : {kCommentsAndLabels, kColumnSettings}) {
    for (const auto& row : query_by_address(settings, object)) script.settings.push_back({row.text(0), row.text(1)});
  }
  script.has_privileges = sql == kView || sql == kFunction;
  for (const auto& row : query_by_address(kGrants, object)) {
    script.grants.push_back({row.text(0), row.text(1), row.oid(2)});
  }
  return script;
}

void revoke_all(const ObjectScript& script) {
  if (!script.has_privileges) return;
  const bool is_function = script.object.catalog == ProcedureRelationId;
  const std::string list = is_function
                               ? "coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid = $1::regprocedure"
                               : "coalesce(relacl, acldefault('r', relowner)) FROM pg_class WHERE oid = $1::regclass";
  for (const auto& row : pg::query("SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END "
                                   "FROM aclexplode((SELECT " +
                                       list + "))",
                                   {script.name})) {
    pg::execute("REVOKE ALL ON " + ((is_function ? "ROUTINE " : "TABLE ") + script.name) + " FROM " + row.text(0));
  }
}

}  // namespace cdc::setup
