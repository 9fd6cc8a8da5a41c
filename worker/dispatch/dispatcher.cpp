// Passes a change to each active mapping of its table: first to the mapping's observer, and then to its writer.
#include "worker/dispatch/dispatcher.h"

#include <cassert>
#include <utility>

#include "worker/dispatch/replaced_keys.h"

namespace cdc::dispatch {

Dispatcher::Dispatcher(TableRegistry& registry, RepairQueue& repairs)
    : applier_(registry.source(), [&registry, &repairs](catalog::MappingId id, const values::Row& row) {
        repairs.refetch(registry.mapping(id), row, Damage::kMissingRows);
      }) {}

Dispatcher::~Dispatcher() {
  for (ActiveMapping* active : with_writer_) {
    active->writer_ = nullptr;
    active->last_used_in_ = 0;
  }
}

void Dispatcher::dispatch(Table& table, const values::Row* before, const values::Row* after,
                          const values::ChangeSource& change_source, const binlog::Position& position) {
  assert(before != nullptr || after != nullptr);
  for (ActiveMapping* active : table.mappings) {
    assert(active->observer != nullptr || !active->needs_sync());
    if (active->observer != nullptr) active->observer->before_change(*active, before, after, change_source, position);
    apply::TableWriter& table_writer = writer(*active);
    if (before == nullptr) {
      table_writer.insert(*after, change_source);
      continue;
    }
    release_key(*this, *active, *before);
    if (after == nullptr) {
      table_writer.remove(*before, change_source);
    } else {
      table_writer.update(*before, *after, change_source);
    }
  }
}

apply::TableWriter& Dispatcher::writer(ActiveMapping& active) {
  if (active.writer_ == nullptr) {
    active.writer_ = &applier_.add_writer(active.mapping, active.table->definition());
    with_writer_.push_back(&active);
  }
  if (std::exchange(active.last_used_in_, transaction_) != transaction_) ++writers_in_use_;
  return *active.writer_;
}

void Dispatcher::end_transaction() {
  applier_.end_transaction();
  ++transaction_;
  writers_in_use_ = 0;
}

}  // namespace cdc::dispatch
