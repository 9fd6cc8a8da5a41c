// Turns a source change into changes of the target. An update that changes the key becomes a delete and an insert; a
// row that stops matching the query becomes a delete; a partial image becomes a partial update or a request to refetch.
#include "worker/apply/table_writer.h"

#include <algorithm>
#include <new>

#include "worker/apply/batch.h"
#include "worker/store/identity.h"

#include "worker/pg/postgres.h"

namespace cdc::apply {
namespace {

using Kind = store::Change::Kind;
using RecordedAs = store::Change::RecordedAs;
using Result = transform::Projection::Result;

struct Projected {
  Result result = Result::kIncomplete;
  values::Row row;
  const values::Row* source_row = nullptr;  // where the key is lossy, for KeyClaims
  bool has_stored_values = false;
};

const values::Row* keep(const values::Row& row) {
  return new (pg::call([] { return palloc(sizeof(values::Row)); })) values::Row(row);
}

const values::Row* keep_for_claims(const Binding& binding, const values::Row& source) {
  return binding.destination.lossy_key ? keep(source) : nullptr;
}

Projected project(Binding& binding, const values::Row& row) {
  Projected out;
  out.result = binding.projection->project(row, out.row);
  out.row.replaced = row.replaced;
  out.source_row = keep_for_claims(binding, row);
  return out;
}

// With a key, only history needs more of an old row than that key.
Projected project_old(Binding& binding, const values::Row& row) {
  const Destination& destination = binding.destination;
  if (destination.history || destination.target.key.empty()) return project(binding, row);
  return {Result::kIncomplete, binding.projection->project_key(row), keep_for_claims(binding, row)};
}

bool has_patch(const store::TargetInfo& target, const values::Row& row) {
  return std::find(row.cells, row.cells + target.columns.size(), values::Cell::kJsonPatch) !=
         row.cells + target.columns.size();
}

// A target row that has only a route's constants, which select this mapping's rows.
values::Row shard_of(Binding& binding) {
  return binding.projection->project_key(values::absent_row(binding.entry_of.size()));
}

bool is_keyless(const Binding& binding) { return binding.destination.target.key.empty(); }

bool deletes_have_effect(const Binding& binding) {
  return binding.destination.on_delete != catalog::OnDelete::kIgnore || binding.destination.history;
}

values::Row row_of(Binding& binding, std::string_view identity) {
  values::Row row = store::copy_entries(binding.destination.target, shard_of(binding));
  store::read_identity(binding.destination.target, identity, row);
  return row;
}

template <typename F>
void read(Batch& batch, F body) {
  batch.flush();
  batch.guarded(nullptr, nullptr, [&](Binding& binding) {
    // Not in the Applier's memory, which a scan's caller may free.
    const pg::Memory memory{"mysql_cdc target scan"};
    const pg::InMemory in(memory.get());
    const values::Row shard = shard_of(binding);
    batch.with_target([&](OpenTarget& open) { body(open, shard); });
  });
}

void count_replaced(Batch& batch, const values::Row& row) {
  batch.counts.replaced_values += row.replaced;
  batch.counts.replaced_dates += row.replaced_dates;
}

// Reports a change whose row cannot be identified, as a row with no key. No refetch of a single row can repair that.
void report_unknown_row(Batch& batch, const Binding& binding) {
  batch.report_incomplete(values::absent_row(binding.entry_of.size()));
}

void repair(Batch& batch, Kind kind, const values::Row& row, const values::ChangeSource& change_source,
            const values::Row* source = nullptr) {
  batch.add({.kind = kind, .is_repair = true, .row = row, .source_row = source}, change_source);
}

void erase(Batch& batch, const Binding& binding, const Projected& old, const values::ChangeSource& change_source) {
  // With on_delete = 'ignore' the delete is queued only for history, or to release the row's key claim.
  if (!deletes_have_effect(binding) && !binding.destination.lossy_key) return;
  const RecordedAs recorded_as = old.result == Result::kRow          ? RecordedAs::kDelete
                                 : old.result == Result::kIncomplete ? RecordedAs::kDeleteIfStored
                                                                     : RecordedAs::kDifference;
  batch.add({.kind = Kind::kDelete, .recorded_as = recorded_as, .row = old.row, .source_row = old.source_row},
            change_source);
}

void write(Batch& batch, const Binding& binding, const values::Row& source, const Projected& now,
           RecordedAs recorded_as, const values::Row* before, const values::ChangeSource& change_source) {
  const store::TargetInfo& target = binding.destination.target;
  if (!store::has_key(target, now.row)) return report_unknown_row(batch, binding);
  if (now.result == Result::kIncomplete) return batch.report_incomplete(source);
  if (now.result == Result::kFiltered) return erase(batch, binding, now, change_source);
  store::Change change{.recorded_as = recorded_as,
                       .has_stored_values = now.has_stored_values,
                       .row = now.row,
                       .before = before,
                       .source_row = now.source_row};
  if (!store::is_whole(target, now.row)) {
    change.kind = Kind::kPartialUpdate;
    change.source_row = keep(source);
    // A remote server may already have the patched document, and a patch cannot be applied twice.
    if (target.by_sql && has_patch(target, now.row)) {
      change.row = store::copy_entries(target, now.row);
      std::replace(change.row.cells, change.row.cells + target.columns.size(), values::Cell::kJsonPatch,
                   values::Cell::kAbsent);
      batch.report_incomplete(source);
    }
  }
  batch.add(change, change_source);
}

void replace_keyless(Batch& batch, const Binding& binding, const Projected* old, const Projected* now,
                     const values::ChangeSource& change_source) {
  const auto is_partial = [&](const Projected* image) {
    return image != nullptr && image->result != Result::kFiltered &&
           (image->result == Result::kIncomplete || !store::is_whole(binding.destination.target, image->row));
  };
  if (is_partial(old) || is_partial(now)) return report_unknown_row(batch, binding);
  const bool had_row = old != nullptr && old->result == Result::kRow;
  if (now != nullptr && now->result == Result::kRow) {
    batch.add({.row = now->row, .before = had_row ? keep(old->row) : nullptr}, change_source);
  } else if (had_row) {
    erase(batch, binding, *old, change_source);
  }
}

// When an update with a partial image changes the key, takes the missing values from the row stored under the old key.
// Not on a remote server: it may be ahead of us after a crash, so the old key may already be another row's.
void complete_from_stored(Batch& batch, const store::TargetInfo& target, const values::Row& old_key, values::Row& row) {
  if (target.by_sql) return;
  batch.flush();
  batch.with_target([&](OpenTarget& open) {
    const store::Stored* stored = open.store().find({.row = old_key});
    if (stored == nullptr || stored->marked) return;
    values::Row whole = stored->row;
    if (!merge_partial_update(target, whole, row)) return;
    const pg::InMemory in(batch.memory());
    row = store::copy_values(target, whole);
  });
}

}  // namespace

TableWriter::TableWriter(Applier& applier, const catalog::Mapping& mapping, const schema::Table& table)
    : batch_(std::make_unique<Batch>(applier, mapping, table)) {}

TableWriter::~TableWriter() = default;

void TableWriter::insert(const values::Row& after, const values::ChangeSource& change_source) {
  batch_->guarded(&after, &change_source, [&](Binding& binding) {
    batch_->next_step();
    ++batch_->counts.inserts;
    count_replaced(*batch_, after);
    const Projected now = project(binding, after);
    if (is_keyless(binding)) return replace_keyless(*batch_, binding, nullptr, &now, change_source);
    write(*batch_, binding, after, now, RecordedAs::kInsert, nullptr, change_source);
  });
}

void TableWriter::update(const values::Row& before, const values::Row& after,
                         const values::ChangeSource& change_source) {
  batch_->guarded(&before, &change_source, [&](Binding& binding) {
    batch_->next_step();
    ++batch_->counts.updates;
    count_replaced(*batch_, after);
    const store::TargetInfo& target = binding.destination.target;
    const Projected old = project_old(binding, before);
    Projected now = project(binding, after);
    if (is_keyless(binding)) return replace_keyless(*batch_, binding, &old, &now, change_source);
    if (!store::has_key(target, old.row) || !store::has_key(target, now.row))
      return report_unknown_row(*batch_, binding);
    if (!store::same_key(target, old.row, now.row) ||
        (binding.destination.lossy_key && !store::same_key(binding.source_table, before, after))) {
      now.has_stored_values = now.result == Result::kRow && !store::is_whole(target, now.row);
      if (now.has_stored_values) complete_from_stored(*batch_, target, old.row, now.row);
      erase(*batch_, binding, old, change_source);
      return write(*batch_, binding, after, now, RecordedAs::kInsert, nullptr, change_source);
    }
    if (now.result == Result::kFiltered) return erase(*batch_, binding, old, change_source);
    if (!binding.destination.history || old.result == Result::kIncomplete) {
      return write(*batch_, binding, after, now, RecordedAs::kDifference, nullptr, change_source);
    }
    write(*batch_, binding, after, now, old.result == Result::kRow ? RecordedAs::kUpdate : RecordedAs::kInsert,
          keep(old.row), change_source);
  });
}

void TableWriter::remove(const values::Row& before, const values::ChangeSource& change_source) {
  batch_->guarded(&before, &change_source, [&](Binding& binding) {
    batch_->next_step();
    ++batch_->counts.deletes;
    const Projected old = project_old(binding, before);
    if (is_keyless(binding)) return replace_keyless(*batch_, binding, &old, nullptr, change_source);
    if (!store::has_key(binding.destination.target, old.row)) return report_unknown_row(*batch_, binding);
    erase(*batch_, binding, old, change_source);
  });
}

void TableWriter::remove_all(const values::ChangeSource& change_source) {
  batch_->flush();
  batch_->guarded(nullptr, &change_source, [&](Binding& binding) {
    if (!deletes_have_effect(binding)) return;
    batch_->flush_conflicting_batches();
    const values::Row shard = shard_of(binding);
    const values::ChangeSource* kept = batch_->keep(change_source);
    batch_->with_target([&](OpenTarget& open) { batch_->counts.deletes += open.remove_all(shard, *kept); });
  });
}

bool TableWriter::identify(const values::Row& row, std::string& out) {
  return batch_->guarded(&row, nullptr, [&](Binding& binding) {
    const store::TargetInfo& target = binding.destination.target;
    const Projected named =
        is_keyless(binding) ? project(binding, row) : Projected{Result::kRow, binding.projection->project_key(row)};
    const bool is_known = named.result == Result::kRow && (is_keyless(binding) ? store::is_whole(target, named.row)
                                                                               : store::has_key(target, named.row));
    if (is_known) store::append_identity(target, named.row, out);
    return is_known;
  });
}

bool TableWriter::identify_in_source(const values::Row& row, std::string& out) {
  return batch_->guarded(&row, nullptr, [&](Binding& binding) {
    const bool is_known = store::has_key(binding.source_table, row);
    if (is_known) store::append_identity(binding.source_table, row, out);
    return is_known;
  });
}

void TableWriter::put(const values::Row& row, const values::ChangeSource& change_source) {
  batch_->guarded(&row, &change_source, [&](Binding& binding) {
    count_replaced(*batch_, row);
    const Projected now = project(binding, row);
    if (now.result == Result::kIncomplete) throw pg::Error(ERRCODE_INTERNAL_ERROR, "sync was given a partial row");
    repair(*batch_, now.result == Result::kRow ? Kind::kWrite : Kind::kDelete, now.row, change_source, now.source_row);
  });
}

void TableWriter::add_identity(std::string_view identity, const values::ChangeSource& change_source) {
  batch_->guarded(nullptr, &change_source,
                  [&](Binding& binding) { repair(*batch_, Kind::kWrite, row_of(binding, identity), change_source); });
}

void TableWriter::remove_identity(std::string_view identity, const values::ChangeSource& change_source) {
  batch_->guarded(nullptr, &change_source,
                  [&](Binding& binding) { repair(*batch_, Kind::kDelete, row_of(binding, identity), change_source); });
}

void TableWriter::scan(const std::function<void(std::string_view identity)>& live_row) {
  std::string identity;
  std::exception_ptr callers_error;
  MemoryContext callers_memory = CurrentMemoryContext;
  try {
    read(*batch_, [&](OpenTarget& open, const values::Row& shard) {
      open.store().scan(shard, [&](const store::Stored& stored) {
        identity.clear();
        store::append_identity(open.target(), stored.row, identity);
        open.begin_change(nullptr);
        const pg::InMemory in(callers_memory);
        try {
          live_row(identity);
        } catch (...) {
          callers_error = std::current_exception();
          throw;
        }
      });
    });
  } catch (const TargetError&) {
    // An error from the callback must not be attributed to the target, so rethrow the original.
    if (callers_error) std::rethrow_exception(callers_error);
    throw;
  }
}

bool TableWriter::has_live_rows() {
  bool any = false;
  read(*batch_, [&](OpenTarget& open, const values::Row& shard) { any = open.store().has_live_rows(shard); });
  return any;
}

std::uint64_t TableWriter::repairs() const { return batch_->repairs; }
void TableWriter::flush() { batch_->flush_target(); }
std::size_t TableWriter::waiting() const { return batch_->size(); }
std::uint64_t TableWriter::flushes() const { return batch_->flushes; }

bool TableWriter::writes_by_sql() {
  return batch_->guarded(nullptr, nullptr, [](Binding& binding) { return binding.destination.target.by_sql; });
}

}  // namespace cdc::apply
