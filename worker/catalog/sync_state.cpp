// The tables mapping_progress (its sync columns), sync_seen, sync_pending and replaced_key.
#include "worker/catalog/sync_state.h"

#include "worker/catalog/access.h"
#include "worker/catalog/change_journal.h"
#include "worker/pg/records.h"

namespace cdc::catalog {
namespace {

template <typename Id>
std::vector<std::string> as_texts(const std::vector<Id>& ids) {
  std::vector<std::string> texts;
  texts.reserve(ids.size());
  for (const Id id : ids) texts.push_back(std::to_string(id));
  return texts;
}

}  // namespace

std::map<MappingId, Scan> scans_of(const std::vector<MappingId>& ids) {
  std::map<MappingId, Scan> scans;
  for (const pg::Record& row :
       query("SELECT mapping_id, syncs_asked, syncs_started, syncs_done, sync_restart, sync_cursor, sync_read_all,"
             " sync_sweeps, sync_cascaded, sync_differed, rows_copied, rows_estimated, copied,"
             " sync_damage, sync_damage_after, cascaded_at, key_added_at"
             " FROM mysql_cdc.mapping_progress WHERE mapping_id = ANY ($1::integer[])",
             {as_texts(ids)})) {
    scans[static_cast<MappingId>(row.integer(0))] = {.asked = row.integer(1),
                                                     .started = row.integer(2),
                                                     .done = row.integer(3),
                                                     .restart = row.boolean(4),
                                                     .cursor = row.optional(5),
                                                     .read_all = row.boolean(6),
                                                     .deletes_missing = row.boolean(7),
                                                     .cascaded = row.boolean(8),
                                                     .differed = row.boolean(9),
                                                     .rows_copied = row.integer(10),
                                                     .rows_estimated = row.integer(11),
                                                     .copied = row.boolean(12),
                                                     .damage = static_cast<Damage>(row.integer(13)),
                                                     .damage_after = static_cast<Damage>(row.integer(14)),
                                                     .cascaded_at = row.integer(15),
                                                     .key_added_at = row.integer(16)};
  }
  return scans;
}

void store_scan(MappingId id, const Scan& scan) {
  ChangeJournal::note(id);
  execute(
      "UPDATE mysql_cdc.mapping_progress SET syncs_started = $2, syncs_done = $3, sync_restart = $4, sync_cursor = $5,"
      " sync_read_all = $6, sync_sweeps = $7, sync_cascaded = $8, sync_differed = $9, rows_copied = $10,"
      " rows_estimated = $11, copied = $12, sync_damage = $13, sync_damage_after = $14, cascaded_at = $15,"
      " key_added_at = $16, syncs_asked = greatest(syncs_asked, $2) WHERE mapping_id = $1",
      {id, scan.started, scan.done, scan.restart,
       scan.cursor ? pg::Param(pg::Bytea{*scan.cursor}) : pg::Param(std::nullopt), scan.read_all, scan.deletes_missing,
       scan.cascaded, scan.differed, scan.rows_copied, scan.rows_estimated, scan.copied, static_cast<int>(scan.damage),
       static_cast<int>(scan.damage_after), scan.cascaded_at, scan.key_added_at});
}

std::int64_t rows_changed_at(SourceId source) {
  return query("SELECT rows_changed_at FROM mysql_cdc.source_progress WHERE source_id = $1", {source}).at(0).integer(0);
}

void store_rows_changed_at(SourceId source, std::int64_t second) {
  execute("UPDATE mysql_cdc.source_progress SET rows_changed_at = $2 WHERE source_id = $1", {source, second});
}

void add_seen(MappingId id, std::string_view identities) {
  execute("INSERT INTO mysql_cdc.sync_seen (mapping_id, keys) VALUES ($1, $2)", {id, pg::Bytea{identities}});
}

void for_each_seen(MappingId id, const std::function<void(std::string_view)>& visit) {
  for (std::int64_t after = 0;;) {
    const std::vector<pg::Record> rows = query(
        "SELECT id, keys FROM mysql_cdc.sync_seen WHERE mapping_id = $1 AND id > $2 ORDER BY id LIMIT 8", {id, after});
    if (rows.empty()) return;
    for (const pg::Record& row : rows) pg::for_each_record(*row.optional(1), visit);
    after = rows.back().integer(0);
  }
}

void clear_seen(MappingId id) { execute("DELETE FROM mysql_cdc.sync_seen WHERE mapping_id = $1", {id}); }

std::map<MappingId, std::int64_t> newest_refetches(const std::vector<MappingId>& ids) {
  std::map<MappingId, std::int64_t> newest;
  for (const pg::Record& row :
       query("SELECT mapping_id, max(id) FROM mysql_cdc.sync_pending WHERE mapping_id = ANY ($1::integer[]) GROUP BY 1",
             {as_texts(ids)})) {
    newest[static_cast<MappingId>(row.integer(0))] = row.integer(1);
  }
  return newest;
}

std::int64_t add_refetch(MappingId id, const std::vector<std::string>& columns, std::string_view keys) {
  ChangeJournal::note(id);
  return query("INSERT INTO mysql_cdc.sync_pending (mapping_id, columns, keys) VALUES ($1, $2, $3) RETURNING id",
               {id, columns, pg::Bytea{keys}})
      .at(0)
      .integer(0);
}

Refetch oldest_refetch(MappingId id, std::size_t enough_keys) {
  Refetch pending;
  for (const pg::Record& row : query(
           "SELECT id, columns, keys FROM mysql_cdc.sync_pending WHERE mapping_id = $1 ORDER BY id LIMIT 200", {id})) {
    if (pending.batches.empty()) pending.columns = row.texts(1);
    if (row.texts(1) != pending.columns) continue;
    pg::for_each_record(*row.optional(2), [&](std::string_view key) { pending.keys.emplace_back(key); });
    pending.batches.push_back({row.integer(0), pending.keys.size()});
    if (pending.keys.size() >= enough_keys) break;
  }
  return pending;
}

std::int64_t settle_refetch(MappingId id, const Refetch& taken, std::size_t keys_done) {
  ChangeJournal::note(id);
  std::vector<std::int64_t> done;
  auto batch = taken.batches.begin();
  for (; batch != taken.batches.end() && batch->end <= keys_done; ++batch) done.push_back(batch->id);
  execute("DELETE FROM mysql_cdc.sync_pending WHERE id = ANY ($1::bigint[])", {as_texts(done)});
  if (batch != taken.batches.end()) {
    std::string left;
    for (std::size_t i = keys_done; i < batch->end; ++i) pg::append_record(left, taken.keys[i]);
    execute("UPDATE mysql_cdc.sync_pending SET keys = $2 WHERE id = $1", {batch->id, pg::Bytea{left}});
  }
  return query("SELECT min(id) FROM mysql_cdc.sync_pending WHERE mapping_id = $1", {id}).at(0).integer(0);
}

void clear_refetches(MappingId id) {
  ChangeJournal::note(id);
  execute("DELETE FROM mysql_cdc.sync_pending WHERE mapping_id = $1", {id});
}

bool claim_replaced_key(MappingId id, std::string_view identity, std::string_view source_key) {
  return execute(
             "INSERT INTO mysql_cdc.replaced_key AS k VALUES ($1, sha256($2), $3) ON CONFLICT (mapping_id, target_key)"
             " DO UPDATE SET source_key = k.source_key WHERE k.source_key = excluded.source_key",
             {id, pg::Bytea{identity}, pg::Bytea{source_key}}) == 1;
}

void release_replaced_key(MappingId id, std::string_view identity) {
  execute("DELETE FROM mysql_cdc.replaced_key WHERE mapping_id = $1 AND target_key = sha256($2)",
          {id, pg::Bytea{identity}});
}

void clear_replaced_keys(MappingId id) { execute("DELETE FROM mysql_cdc.replaced_key WHERE mapping_id = $1", {id}); }

}  // namespace cdc::catalog
