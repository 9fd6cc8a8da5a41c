// The rows of source_config and source_progress, and the lock on a source.
#include "worker/catalog/sources.h"

#include <array>

#include "worker/catalog/access.h"
#include "worker/catalog/jobs.h"
#include "worker/catalog/mappings.h"
#include "worker/catalog/source_summary.h"
#include "worker/catalog/version.h"
#include "worker/catalog/words.h"
#include "worker/pg/error.h"
#include "worker/shmem/changes.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <storage/lmgr.h>
#include <tcop/utility.h>
#include <utils/timestamp.h>
}

namespace cdc::catalog {
namespace {

constexpr std::array<std::string_view, 2> kOnError{"stop", "isolate"};
constexpr std::array<std::string_view, 3> kOnDdl{"lenient", "evolve", "stop"};

std::vector<Source> select_sources(const std::string& condition, const pg::Param& value) {
  std::vector<Source> sources;
  for (const pg::Record& row :
       query("SELECT id, name, server, owns_server, owner::oid, writer::oid, on_error, on_ddl, server_id,"
             " paused OR home <> $2, accept_new_server, halted_at, version FROM mysql_cdc.source_config WHERE " +
                 condition + " ORDER BY name",
             {value, home()})) {
    sources.push_back({static_cast<SourceId>(row.integer(0)), row.text(1), row.text(2), row.boolean(3), row.oid(4),
                       row.oid(5), parse_on_error(row.text(6)), parse_on_ddl(row.text(7)),
                       static_cast<std::uint32_t>(row.integer(8)), row.boolean(9), row.boolean(10), row.text(11),
                       row.integer(12)});
  }
  return sources;
}

std::optional<Source> only(std::vector<Source> sources) {
  return sources.empty() ? std::nullopt : std::optional(std::move(sources.front()));
}

void lock_source(SourceId id, LOCKMODE mode) {
  const Oid table = sources_table();
  pg::call([&] { LockDatabaseObject(table, id, 0, mode); });
}

}  // namespace

OnError parse_on_error(std::string_view text) { return static_cast<OnError>(parse_word("on_error", text, kOnError)); }

OnDdl parse_on_ddl(std::string_view text) { return static_cast<OnDdl>(parse_word("on_ddl", text, kOnDdl)); }

std::optional<Source> find_source(SourceId id) {
  if (!is_installed()) return std::nullopt;
  require_supported_catalog();
  return only(select_sources("id = $1", id));
}

std::optional<Source> find_source(std::string_view name) { return only(select_sources("name = $1", name)); }

std::vector<Source> all_sources() { return select_sources("$1", true); }

std::vector<SourceId> sources_at_home() {
  std::vector<SourceId> ids;
  if (!is_installed()) return ids;
  for (const pg::Record& row : query("SELECT id FROM mysql_cdc.source_config WHERE home = $1 ORDER BY id", {home()})) {
    ids.push_back(static_cast<SourceId>(row.integer(0)));
  }
  return ids;
}

SourceId insert_source(const Source& source, const source::Checkpoint& start) {
  const std::vector<pg::Record> rows = query(
      "INSERT INTO mysql_cdc.source_config (name, server, owns_server, owner, writer, on_error, on_ddl, server_id, "
      "home)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id",
      {source.name, source.server, source.owns_server, source.owner, source.writer,
       kOnError.at(static_cast<std::size_t>(source.on_error)), kOnDdl.at(static_cast<std::size_t>(source.on_ddl)),
       source.server_id, home()});
  const auto id = static_cast<SourceId>(rows.at(0).integer(0));
  execute("INSERT INTO mysql_cdc.source_progress VALUES ($1, '', 0, '', '', 0, 0, 0, 0)", {id});
  store_checkpoint(id, start, 0);
  return id;
}

void update_source(const Source& source) {
  execute(
      "UPDATE mysql_cdc.source_config SET owns_server = $2, writer = $3, on_error = $4, on_ddl = $5, server_id = $6"
      " WHERE id = $1",
      {source.id, source.owns_server, source.writer, kOnError.at(static_cast<std::size_t>(source.on_error)),
       kOnDdl.at(static_cast<std::size_t>(source.on_ddl)), source.server_id});
}

void pause_source(SourceId id) { execute("UPDATE mysql_cdc.source_config SET paused = true WHERE id = $1", {id}); }

void resume_source(SourceId id, bool new_server) {
  execute(
      "UPDATE mysql_cdc.source_config SET paused = false, accept_new_server = accept_new_server OR $2, home = $3"
      " WHERE id = $1",
      {id, new_server, home()});
}

void delete_source(SourceId id) {
  remove_jobs(id);
  for (const Mapping& mapping : source_mappings(id)) delete_mapping(mapping.id);
  delete_dependents("source_id", id);
  execute("DELETE FROM mysql_cdc.source_config WHERE id = $1", {id});
}

void reassign_owned(Oid from, Oid to) {
  for (const pg::Record& row : query("SELECT id FROM mysql_cdc.source_config WHERE owner::oid = $1"
                                     " UNION SELECT source_id FROM mysql_cdc.rule WHERE owner::oid = $1"
                                     " UNION SELECT source_id FROM mysql_cdc.mapping WHERE owner::oid = $1 ORDER BY 1",
                                     {from})) {
    lock_for_configuration(static_cast<SourceId>(row.integer(0)));
  }
  execute("UPDATE mysql_cdc.source_config SET writer = $2 WHERE owner::oid = $1 AND writer = owner", {from, to});
  for (const std::string table : {"source_config", "rule", "mapping"}) {
    execute("UPDATE mysql_cdc." + table + " SET owner = $2 WHERE owner::oid = $1", {from, to});
  }
}

source::Checkpoint load_checkpoint(SourceId id) {
  const std::vector<pg::Record> rows = query(
      "SELECT binlog_file, binlog_offset, gtid_set, server, file_created, file_server_id, commit_offset, "
      "commit_checksum, resets"
      " FROM mysql_cdc.source_progress WHERE source_id = $1",
      {id});
  if (rows.empty()) throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "the source has been removed");
  const pg::Record& row = rows.front();
  return {{row.text(0), static_cast<std::uint64_t>(row.integer(1))},
          row.text(2),
          row.text(3),
          static_cast<std::uint32_t>(row.integer(4)),
          static_cast<std::uint32_t>(row.integer(5)),
          {static_cast<std::uint64_t>(row.integer(6)), static_cast<std::uint32_t>(row.integer(7))},
          row.is_null(8) ? std::nullopt : std::optional(static_cast<std::uint64_t>(row.integer(8)))};
}

TimestampTz last_committed_at(SourceId id) {
  const std::vector<pg::Record> rows = query(
      "SELECT (extract(epoch FROM committed_at - '2000-01-01 00:00+00') * 1000000)::bigint"
      " FROM mysql_cdc.source_progress WHERE source_id = $1",
      {id});
  return rows.empty() ? 0 : rows.front().integer(0);
}

void store_checkpoint(SourceId id, const source::Checkpoint& checkpoint, TimestampTz committed_at) {
  execute(
      "UPDATE mysql_cdc.source_progress SET binlog_file = $2, binlog_offset = $3, gtid_set = $4, server = $5,"
      " file_created = $6, file_server_id = $7, commit_offset = $8, commit_checksum = $9,"
      " committed_at = coalesce($10, committed_at), resets = nullif($11::bigint, -1) WHERE source_id = $1",
      {id, checkpoint.position.file, checkpoint.position.offset, checkpoint.gtid_set, checkpoint.server,
       checkpoint.file_created, checkpoint.file_server_id, checkpoint.last_commit.offset,
       checkpoint.last_commit.checksum, pg::Param(TIMESTAMPTZOID, TimestampTzGetDatum(committed_at), committed_at == 0),
       checkpoint.resets ? static_cast<std::int64_t>(*checkpoint.resets) : -1});
}

void clear_accept_new_server(SourceId id) {
  execute("UPDATE mysql_cdc.source_config SET accept_new_server = false WHERE id = $1 AND accept_new_server", {id});
}

void halt_before(SourceId id, const std::string& position) {
  execute("UPDATE mysql_cdc.source_config SET paused = true, halted_at = $2 WHERE id = $1", {id, position});
}

void lock_for_worker(SourceId id) {
  if (is_installed()) lock_source(id, ShareLock);
}

void lock_for_configuration(SourceId id) {
  pg::call([] { PreventCommandIfReadOnly("a change to a mysql_cdc source"); });
  lock_source(id, ExclusiveLock);
  shmem::note_configured(id);
  if (execute("UPDATE mysql_cdc.source_config SET version = version + 1 WHERE id = $1", {id}) == 0) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "the source has been removed by another transaction");
  }
}

bool is_locked_for_configuration(SourceId id) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, sources_table(), id, 0);
  return pg::compat::holds_lock(&tag, ExclusiveLock);
}

Source require_source(std::string_view name) {
  const std::optional<Source> source = only(select_sources("id = $1", require_source_owner(name)));
  if (!source) throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "the source has been removed by another transaction");
  return *source;
}

Source configure_source(std::string_view name) {
  const SourceId id = require_source_owner(name);
  lock_for_configuration(id);
  return select_sources("id = $1", id).at(0);
}

}  // namespace cdc::catalog
