// PostgreSQL's comments on validate_index() explain why the phases miss no row.
#include "worker/upkeep/concurrent_index.h"

#include <vector>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/upkeep/index_statement.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <access/xact.h>
#include <catalog/index.h>
#include <catalog/indexing.h>
#include <catalog/pg_index.h>
#include <commands/defrem.h>
#include <pgstat.h>
#include <storage/lmgr.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
#include <utils/syscache.h>
}

namespace cdc::upkeep {
namespace {

constexpr int kTriesToStopWriters = 5;

// Writers wait from now until the commit. Between tries, those that have queued up go on.
void stop_writers(Oid table) {
  for (int tries = 1;; ++tries) {
    try {
      return pg::subtransaction([&] { pg::call([&] { LockRelationOid(table, ShareLock); }); });
    } catch (const pg::Error& error) {
      if (error.sqlstate != ERRCODE_LOCK_NOT_AVAILABLE || tries == kTriesToStopWriters) throw;
    }
  }
}

void set_index_validity(Oid table, Oid index, bool is_valid) {
  pg::call([&] {
    CommandCounterIncrement();
    Relation indexes = table_open(IndexRelationId, RowExclusiveLock);
    HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
    if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for index %u", index);
    auto* row = reinterpret_cast<Form_pg_index>(GETSTRUCT(tuple));
    row->indisready = row->indisvalid = row->indcheckxmin = is_valid;
    CatalogTupleUpdate(indexes, &tuple->t_self, tuple);
    table_close(indexes, RowExclusiveLock);
    CacheInvalidateRelcacheByRelid(table);  // so that cached plans are made again
    CommandCounterIncrement();
  });
}

// From the commit on, no update of an indexed column is a HOT update, though the index gets no entries yet.
Oid define_empty_index(Oid table, const std::string& sql) {
  stop_writers(table);
  const pg::AsRole owner(pg::relation_owner(table));
  IndexStmt* statement = parse_index(table, sql);
  const Oid index = pg::call([&] {
    return DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid,
#if PG_VERSION_NUM >= 160000
                       /*total_parts=*/-1,
#endif
                       /*is_alter_table=*/false, /*check_rights=*/true, /*check_not_in_use=*/true,
                       /*skip_build=*/true, /*quiet=*/true)
        .objectId;
  });
  set_index_validity(table, index, false);
  return index;
}

// Both of PostgreSQL's functions run the index's expressions as the table's owner.
void fill_index(Oid table, Oid index, LOCK* lock) {
  const GiveWay give_way(lock);
  pg::call([&] { pgstat_progress_start_command(PROGRESS_COMMAND_CREATE_INDEX, table); });
  {
    const pg::AsRole owner(pg::relation_owner(table));
    pg::call([&] { index_concurrently_build(table, index); });
  }
  pg::commit();  // new writers add their rows from here on

  pg::begin();
  pg::execute("SET LOCAL lock_timeout = 0");  // nobody queues behind a wait for transactions
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
  const pg::AsRole owner(pg::relation_owner(table));
  pg::call([&] {
    WaitForLockers(tag, ShareLock, false);
    // The index is used once all transactions older than this one have ended, so the id is taken early.
    GetTopTransactionId();
    PushActiveSnapshot(GetTransactionSnapshot());
    validate_index(table, index, GetActiveSnapshot());
    PopActiveSnapshot();
    pgstat_progress_end_command();
  });
}

bool build_on_table(catalog::Job& job, Oid table, const std::string& sql, LOCK* lock) {
  const Oid index = define_empty_index(table, sql);
  job.unfinished.emplace_back(pg::call([&] { return get_rel_name(index); }));
  if (!catalog::note_unfinished(job.id, job.unfinished)) return false;
  pg::commit();
  begin_impatiently();
  fill_index(table, index, lock);
  set_index_validity(table, index, true);
  pg::execute("SET LOCAL lock_timeout = 250");
  return true;
}

}  // namespace

bool build_concurrently(const catalog::Job& job, LOCK* lock) {
  catalog::Job progress = job;
  progress.unfinished.clear();
  const bool is_unique = job.kind == catalog::JobKind::kUniqueIndex;
  if (pg::call([&] { return get_rel_relkind(job.target); }) != RELKIND_PARTITIONED_TABLE) {
    return build_on_table(progress, job.target, create_index_sql(job.target, job.name, job.definition, is_unique),
                          lock);
  }
  // CREATE INDEX on a partitioned table takes over the matching indexes of its partitions, and reads no row.
  for (const pg::Record& row :
       pg::query("SELECT c.oid FROM pg_partition_tree($1::oid) JOIN pg_class c ON c.oid = relid WHERE relkind = 'r'",
                 {job.target})) {
    const Oid partition = row.oid(0);
    lock_for_job(partition);
    if (!build_on_table(progress, partition, create_index_sql(partition, "", job.definition, is_unique), lock))
      return false;
    pg::commit();
    begin_impatiently();
  }
  stop_writers(job.target);
  const pg::AsRole owner(pg::relation_owner(job.target));
  pg::execute(create_index_sql(job.target, job.name, job.definition, is_unique));
  return true;
}

}  // namespace cdc::upkeep
