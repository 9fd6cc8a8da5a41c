// Reads mapping_progress and sync_pending, and keeps the table charset_read.
#include "worker/catalog/ddl_state.h"

#include <algorithm>

#include "worker/catalog/access.h"

namespace cdc::catalog {

bool has_stored_keys(MappingId id) {
  return !query(R"(
      SELECT FROM mysql_cdc.mapping_progress
      WHERE mapping_id = $1
        AND (syncs_started > syncs_done OR EXISTS (SELECT FROM mysql_cdc.sync_pending WHERE mapping_id = $1)))",
                {id})
              .empty();
}

void note_charset_read(SourceId source, const std::string& database, const std::string& server,
                       const binlog::Position& used_at, const binlog::Position& end) {
  // An earlier use still counts unless the stream has passed the end that was noted for it.
  const binlog::Position first =
      std::min(used_at, take_charset_read_after(source, database, server, used_at).value_or(used_at));
  execute("INSERT INTO mysql_cdc.charset_read VALUES ($1, $2, $3, $4, $5, $6)",
          {source, database, server, end.file, end.offset, binlog::to_string(first)});
}

std::optional<binlog::Position> take_charset_read_after(SourceId source, const std::string& database,
                                                        const std::string& server, const binlog::Position& position) {
  const auto rows = query(
      "DELETE FROM mysql_cdc.charset_read WHERE source_id = $1 AND database_name = $2 "
      "RETURNING read_server, read_file, read_offset, first_used_at",
      {source, database});
  if (rows.empty()) return std::nullopt;
  if (rows[0].text(0) != server) return binlog::Position{};
  if (binlog::Position{rows[0].text(1), static_cast<std::uint64_t>(rows[0].integer(2))} < position) return std::nullopt;
  return binlog::parse_position(rows[0].text(3)).value_or(binlog::Position{});
}

}  // namespace cdc::catalog
