// Creates a target's parking table, moves marked rows into it, and removes the copies of rows that are live again.
#include "worker/precheck/parking.h"

#include <cassert>

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/transam.h>
#include <commands/defrem.h>
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace cdc::precheck {

bool can_park(Oid target) {
  return !catalog::query(R"(
      SELECT FROM pg_class c JOIN mysql_cdc.mapping m ON m.target = c.oid
      WHERE c.oid = $1 AND relkind = 'r' AND NOT relispartition AND NOT relhasrules
        AND has_schema_privilege(relowner, relnamespace, 'CREATE')
        AND NOT EXISTS (SELECT FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid
                        WHERE tgrelid = c.oid AND pronamespace <> 'mysql_cdc'::regnamespace)
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion) AND NOT indisprimary)
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                          AND attname <> ALL (target_columns) AND attname NOT IN (deleted_column, deleted_at_column))
        AND NOT EXISTS (SELECT FROM pg_publication WHERE puballtables)
        AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = c.oid)
        AND NOT EXISTS (SELECT FROM pg_publication_namespace WHERE pnnspid = relnamespace))",
                         {target})
              .empty();
}

void create_parking(catalog::Preparation& preparation) {
  const Oid target = preparation.target;
  if (preparation.parking != 0 || !can_park(target)) return;
  const pg::AsOwner owner(target);
  const Oid schema = pg::call([&] { return get_rel_namespace(target); });
  const char* name =
      pg::call([&] { return ChooseRelationName("_cdc", get_rel_name(target), "marked", schema, false); });
  const std::string parent = pg::relation_name(target);
  // Autovacuum's lock would be in the way of park_rows().
  pg::execute("SET LOCAL client_min_messages = warning");
  pg::execute("CREATE TABLE " + pg::quote_name(pg::call([&] { return get_namespace_name(schema); })) + "." +
              pg::quote_name(name) + " (LIKE " + parent + " INCLUDING INDEXES) INHERITS (" + parent +
              ") WITH (autovacuum_enabled = false)");
  preparation.parking = pg::call([&] { return get_relname_relid(name, schema); });
  catalog::store_preparation(preparation);
}

void park_rows(const catalog::Preparation& preparation, const catalog::RowCheck& marks, const std::string& tids) {
  assert(preparation.parking != 0 && marks.is_marks);
  catalog::match_parking_owner(preparation);
  const store::ReportedStatements unread(preparation.target);  // no continuous query reads marked rows
  const pg::AsOwner owner(preparation.target);
  const std::string rows =
      "ONLY " + pg::relation_name(preparation.target) + " t WHERE t.ctid = ANY ($1::tid[]) AND " + marks.condition;
  if (pg::query("SELECT FROM " + rows + " LIMIT 1", {tids}).empty()) return;
  // A DELETE on the target that began before the move would find a row in neither table. It holds a lock on both.
  const std::string parking = pg::relation_name(preparation.parking);
  pg::execute("LOCK TABLE " + parking + " IN SHARE ROW EXCLUSIVE MODE NOWAIT");
  pg::execute("WITH moved AS (DELETE FROM " + rows + " RETURNING t.*) INSERT INTO " + parking + " TABLE moved", {tids});
}

void forget_revived(const catalog::Preparation& preparation, const std::vector<std::string>& tids) {
  catalog::match_parking_owner(preparation);
  const pg::AsOwner owner(preparation.target);
  std::string same_key;
  for (const pg::Record& column :
       pg::query("SELECT attname, atttypid FROM pg_index JOIN pg_attribute ON attrelid = indrelid"
                 " AND attnum = ANY (indkey[:indnkeyatts - 1]) WHERE indrelid = $1 AND indisprimary ORDER BY attnum",
                 {preparation.target})) {
    const std::string name = pg::quote_name(column.text(0));
    same_key += " AND p." + name + " " + equality_operator(column.oid(1)) + " t." + name;
  }
  if (same_key.empty()) return;  // with no key, an insert revives nothing
  // The table has no statistics, and was empty when the plan was made.
  pg::execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off");
  pg::execute("DELETE FROM " + pg::relation_name(preparation.parking) + " p USING ONLY " +
                  pg::relation_name(preparation.target) + " t WHERE t.ctid = ANY ($1::tid[])" + same_key,
              {tids});
}

std::string equality_operator(Oid type) {
  const Oid equal = pg::call([&] { return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr; });
  if (equal < FirstNormalObjectId) return "=";
  return catalog::query(
             "SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator WHERE oid = $1",
             {equal})
      .at(0)
      .text(0);
}

}  // namespace cdc::precheck
