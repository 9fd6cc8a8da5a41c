// Collects the tables that one source transaction wrote, from its events.
#include "worker/decode/scope.h"

#include "worker/pg/records.h"

namespace cdc::decode {

void Scope::take(const binlog::Event& event) {
  if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
    unwritten_.emplace_back(map->table_id, schema::display({std::string(map->database), std::string(map->table)}));
  }
  const auto* rows = std::get_if<binlog::Rows>(&event);
  if (rows == nullptr) return;
  // A statement also has table maps for tables that it only might have written.
  std::erase_if(unwritten_, [&](const auto& table) {
    if (table.first == rows->table_id) add(table.second);
    return table.first == rows->table_id;
  });
  if (!rows->foreign_key_checks) add(kSkippedForeignKeys);
  if (rows->cascades_logged && rows->kind != binlog::Rows::Kind::kInsert) add(kLoggedCascades);
  if (rows->statement_end) unwritten_.clear();
}

void Scope::add(std::string_view entry) {
  bool is_new = true;
  pg::for_each_record(entries_, [&](std::string_view each) { is_new = is_new && each != entry; });
  if (is_new) pg::append_record(entries_, entry);
}

void Scope::clear() {
  unwritten_.clear();
  entries_.clear();
}

}  // namespace cdc::decode
