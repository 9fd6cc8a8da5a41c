// A target key is stored as its SHA-256, since it may be too long for an index.
#include "worker/catalog/key_claims.h"

#include "worker/catalog/access.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/builtins.h>
}

namespace cdc::catalog {
namespace {

// For a parameter of type bytea[].
std::vector<std::string> as_bytea(const std::vector<std::string>& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const std::string& bytes : values) {
    std::string& text = texts.emplace_back("\\x");
    text.resize(2 + 2 * bytes.size());
    hex_encode(bytes.data(), bytes.size(), &text[2]);
  }
  return texts;
}

}  // namespace

std::vector<std::string> find_key_claims(MappingId id, const std::vector<std::string>& target_keys) {
  std::vector<std::string> source_keys(target_keys.size());
  // LIMIT keeps the plan to one index look-up for each key, however few rows the statistics know of.
  for (const pg::Record& row : query(R"(
      SELECT place, source_key FROM unnest($2::bytea[]) WITH ORDINALITY asked (key, place), LATERAL (
        SELECT source_key FROM mysql_cdc.replaced_key WHERE mapping_id = $1 AND target_key = sha256(key) LIMIT 1) claim)",
                                     {id, as_bytea(target_keys)})) {
    source_keys.at(row.integer(0) - 1) = row.text(1);
  }
  return source_keys;
}

void store_key_claims(MappingId id, const std::vector<std::string>& target_keys,
                      const std::vector<std::string>& source_keys) {
  if (target_keys.empty()) return;
  execute(R"(
      INSERT INTO mysql_cdc.replaced_key (mapping_id, target_key, source_key)
      SELECT $1, sha256(target), source FROM unnest($2::bytea[], $3::bytea[]) claim (target, source)
      ON CONFLICT (mapping_id, target_key) DO UPDATE SET source_key = excluded.source_key)",
          {id, as_bytea(target_keys), as_bytea(source_keys)});
}

void delete_key_claims(MappingId id, const std::vector<std::string>& target_keys) {
  if (target_keys.empty()) return;
  execute(R"(
      DELETE FROM mysql_cdc.replaced_key WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM mysql_cdc.replaced_key WHERE mapping_id = $1 AND target_key = sha256(key))
        FROM unnest($2::bytea[]) key)))",
          {id, as_bytea(target_keys)});
}

bool is_sync_queued(MappingId id) {
  return !query(
              "SELECT FROM mysql_cdc.mapping_progress"
              " WHERE mapping_id = $1 AND (syncs_asked > syncs_started OR sync_restart)",
              {id})
              .empty();
}

}  // namespace cdc::catalog
