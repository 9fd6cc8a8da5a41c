// The claims are in the catalog table replaced_key. Each round of a scan builds them anew.
#include "worker/dispatch/replaced_keys.h"

#include <algorithm>

#include "worker/catalog/key_claims.h"
#include "worker/source/fields.h"

#include "worker/pg/compat.h"

namespace cdc::dispatch {
namespace {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

bool may_collide(const ActiveMapping& active, const values::Row& row) {
  const auto has_replacement = [&](std::size_t column) {
    if (!schema::has_charset(active.table->definition().columns[column].type)) return false;
    if (row.cells[column] != values::Cell::kValue) return false;
    const char* text = DatumGetPointer(row.values[column]);
    return std::string_view(VARDATA_ANY(text), VARSIZE_ANY_EXHDR(text)).find(kReplacementCharacter) !=
           std::string_view::npos;
  };
  return (row.key_replaced || std::ranges::any_of(active.table->key, has_replacement)) && !active.mapping.is_internal();
}

// Uses MySQL's literals, since PostgreSQL's text of the two keys is the same.
std::string describe(const Table& table, std::span<const binlog::Value> key) {
  std::string names;
  std::string values;
  for (std::size_t i = 0; i < std::min(key.size(), table.key.size()); ++i) {
    const schema::Column& column = table.definition().columns[table.key[i]];
    names += (i == 0 ? "" : ", ") + column.name;
    values += (i == 0 ? "" : ", ") + source::value_literal(column, key[i]);
  }
  return "(" + names + ")=(" + values + ")";
}

}  // namespace

void claim_key(Dispatcher& dispatcher, ActiveMapping& active, std::span<const binlog::Value> values,
               const values::Row& row) {
  if (!may_collide(active, row)) return;
  std::string identity;
  if (!dispatcher.writer(active).identify(row, identity)) return;
  std::vector<binlog::Value> key;
  for (const std::size_t column : active.table->key) key.push_back(values[column]);
  if (catalog::claim_replaced_key(active.mapping.id, identity, binlog::pack(key))) return;
  const std::string other = catalog::find_key_claims(active.mapping.id, {identity}).at(0);
  throw apply::KeyCollision(
      active.mapping, describe(*active.table, binlog::unpack(other)), describe(*active.table, key),
      "They differ only in what PostgreSQL cannot hold: U+0000, invalid bytes, or a zero or impossible date.");
}

void release_key(Dispatcher& dispatcher, ActiveMapping& active, const values::Row& row) {
  if (!may_collide(active, row)) return;
  std::string identity;
  if (dispatcher.writer(active).identify(row, identity)) catalog::release_replaced_key(active.mapping.id, identity);
}

}  // namespace cdc::dispatch
