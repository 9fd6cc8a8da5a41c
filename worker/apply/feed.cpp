// From a source's change to changes of the target: what a filter, a new key or a partial image makes of it.
#include "worker/apply/feed.h"

#include <algorithm>
#include <new>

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
  const values::Row* source = nullptr;  // where the key is lossy, for KeyClaims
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
  out.source = keep_for_claims(binding, row);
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

values::Row shard_of(Binding& binding) {
  return binding.projection->project_key(values::absent_row(binding.entry_of.size()));
}

class TargetFeed final : public Feed {
 public:
  TargetFeed(Batches& all, const catalog::Mapping& mapping, const schema::Table& table)
      : all_(all), batch_(all, mapping, table) {}

  void insert(const values::Row& after, const values::ChangeSource& origin) override {
    batch_.guarded(&after, &origin, [&](Binding& binding) {
      ++batch_.counts.inserts;
      count_replaced(after);
      const Projected now = project(binding, after);
      if (is_keyless(binding)) return replace_keyless(binding, nullptr, &now, origin);
      write(binding, after, now, RecordedAs::kInsert, nullptr, origin);
    });
  }

  void update(const values::Row& before, const values::Row& after, const values::ChangeSource& origin) override {
    batch_.guarded(&before, &origin, [&](Binding& binding) {
      ++batch_.counts.updates;
      count_replaced(after);
      const store::TargetInfo& target = binding.destination.target;
      const Projected old = project_old(binding, before);
      Projected now = project(binding, after);
      if (is_keyless(binding)) return replace_keyless(binding, &old, &now, origin);
      if (!store::has_key(target, old.row) || !store::has_key(target, now.row)) return report_unknown_row(binding);
      if (!store::same_key(target, old.row, now.row) ||
          (binding.destination.lossy_key && !store::same_key(binding.source_table, before, after))) {
        if (now.result == Result::kRow && !store::is_whole(target, now.row))
          complete_from_stored(target, old.row, now.row);
        erase(binding, old, origin);
        return write(binding, after, now, RecordedAs::kInsert, nullptr, origin);
      }
      if (now.result == Result::kFiltered) return erase(binding, old, origin);
      if (!binding.destination.history || old.result == Result::kIncomplete) {
        return write(binding, after, now, RecordedAs::kDifference, nullptr, origin);
      }
      write(binding, after, now, old.result == Result::kRow ? RecordedAs::kUpdate : RecordedAs::kInsert, keep(old.row),
            origin);
    });
  }

  void remove(const values::Row& before, const values::ChangeSource& origin) override {
    batch_.guarded(&before, &origin, [&](Binding& binding) {
      ++batch_.counts.deletes;
      const Projected old = project_old(binding, before);
      if (is_keyless(binding)) return replace_keyless(binding, &old, nullptr, origin);
      if (!store::has_key(binding.destination.target, old.row)) return report_unknown_row(binding);
      erase(binding, old, origin);
    });
  }

  void remove_all(const values::ChangeSource& origin) override {
    batch_.flush();
    batch_.guarded(nullptr, &origin, [&](Binding& binding) {
      if (!deletes_show(binding)) return;
      batch_.flush_conflicting_batches();
      const values::Row shard = shard_of(binding);
      const values::ChangeSource* kept = all_.keep(origin, true);
      batch_.with_target([&](OpenTarget& flush) { batch_.counts.deletes += flush.remove_all(shard, *kept); });
    });
  }

  bool identify(const values::Row& row, std::string& out) override {
    return batch_.guarded(&row, nullptr, [&](Binding& binding) {
      const store::TargetInfo& target = binding.destination.target;
      const Projected named =
          is_keyless(binding) ? project(binding, row) : Projected{Result::kRow, binding.projection->project_key(row)};
      const bool is_known = named.result == Result::kRow && (is_keyless(binding) ? store::is_whole(target, named.row)
                                                                                 : store::has_key(target, named.row));
      if (is_known) store::append_identity(target, named.row, out);
      return is_known;
    });
  }

  bool identify_in_source(const values::Row& row, std::string& out) override {
    return batch_.guarded(&row, nullptr, [&](Binding& binding) {
      const bool is_known = store::has_key(binding.source_table, row);
      if (is_known) store::append_identity(binding.source_table, row, out);
      return is_known;
    });
  }

  void put(const values::Row& row, const values::ChangeSource& origin) override {
    batch_.guarded(&row, &origin, [&](Binding& binding) {
      count_replaced(row);
      const Projected now = project(binding, row);
      if (now.result == Result::kIncomplete) throw pg::Error(ERRCODE_INTERNAL_ERROR, "sync was given a partial row");
      repair(now.result == Result::kRow ? Kind::kWrite : Kind::kDelete, now.row, origin, now.source);
    });
  }

  void add_identity(std::string_view identity, const values::ChangeSource& origin) override {
    batch_.guarded(nullptr, &origin,
                   [&](Binding& binding) { repair(Kind::kWrite, row_of(binding, identity), origin); });
  }

  void remove_identity(std::string_view identity, const values::ChangeSource& origin) override {
    batch_.guarded(nullptr, &origin,
                   [&](Binding& binding) { repair(Kind::kDelete, row_of(binding, identity), origin); });
  }

  void scan(const std::function<void(std::string_view identity)>& live_row) override {
    std::string identity;
    std::exception_ptr callers_error;
    MemoryContext callers_memory = CurrentMemoryContext;
    try {
      read([&](OpenTarget& flush, const values::Row& shard) {
        flush.store().scan(shard, [&](const store::Stored& stored) {
          identity.clear();
          store::append_identity(flush.target(), stored.row, identity);
          flush.turn_to(nullptr);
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
      // The target is not to blame for what the caller ran into.
      if (callers_error) std::rethrow_exception(callers_error);
      throw;
    }
  }

  bool has_live_rows() override {
    bool any = false;
    read([&](OpenTarget& flush, const values::Row& shard) { any = flush.store().has_live_rows(shard); });
    return any;
  }

  std::uint64_t repairs() const override { return batch_.repairs; }
  void flush() override { batch_.flush_target(); }

 private:
  static bool is_keyless(const Binding& binding) { return binding.destination.target.key.empty(); }

  static bool deletes_show(const Binding& binding) {
    return binding.destination.on_delete != catalog::OnDelete::kIgnore || binding.destination.history;
  }

  static values::Row row_of(Binding& binding, std::string_view identity) {
    values::Row row = store::copy_entries(binding.destination.target, shard_of(binding));
    store::read_identity(binding.destination.target, identity, row);
    return row;
  }

  template <typename F>
  void read(F body) {
    batch_.flush();
    batch_.guarded(nullptr, nullptr, [&](Binding& binding) {
      // Not in the Applier's memory, which a scan's caller may free.
      const pg::Memory memory;
      const pg::InMemory in(memory.get());
      const values::Row shard = shard_of(binding);
      batch_.with_target([&](OpenTarget& flush) { body(flush, shard); });
    });
  }

  void count_replaced(const values::Row& row) {
    batch_.counts.replaced_values += row.replaced;
    batch_.counts.replaced_dates += row.replaced_dates;
  }

  void report_unknown_row(const Binding& binding) const {
    batch_.report_incomplete(values::absent_row(binding.entry_of.size()));
  }

  void repair(Kind kind, const values::Row& row, const values::ChangeSource& origin,
              const values::Row* source = nullptr) {
    batch_.add({.kind = kind, .is_repair = true, .row = row, .source = source}, origin);
  }

  void write(const Binding& binding, const values::Row& source, const Projected& now, RecordedAs recorded_as,
             const values::Row* before, const values::ChangeSource& origin) {
    const store::TargetInfo& target = binding.destination.target;
    if (!store::has_key(target, now.row)) return report_unknown_row(binding);
    if (now.result == Result::kIncomplete) return batch_.report_incomplete(source);
    if (now.result == Result::kFiltered) return erase(binding, now, origin);
    store::Change change{.recorded_as = recorded_as, .row = now.row, .before = before, .source = now.source};
    if (!store::is_whole(target, now.row)) {
      change.kind = Kind::kPartialUpdate;
      change.source = keep(source);
      // A remote server may already have the patched document, and a patch cannot be applied twice.
      if (target.by_sql && has_patch(target, now.row)) {
        change.row = store::copy_entries(target, now.row);
        std::replace(change.row.cells, change.row.cells + target.columns.size(), values::Cell::kJsonPatch,
                     values::Cell::kAbsent);
        batch_.report_incomplete(source);
      }
    }
    batch_.add(change, origin);
  }

  void erase(const Binding& binding, const Projected& old, const values::ChangeSource& origin) {
    // A row that stays must still give up its claim.
    if (!deletes_show(binding) && !binding.destination.lossy_key) return;
    const RecordedAs recorded_as = old.result == Result::kRow ? RecordedAs::kDelete : RecordedAs::kDifference;
    batch_.add({.kind = Kind::kDelete, .recorded_as = recorded_as, .row = old.row, .source = old.source}, origin);
  }

  void replace_keyless(const Binding& binding, const Projected* old, const Projected* now,
                       const values::ChangeSource& origin) {
    const auto is_partial = [&](const Projected* image) {
      return image != nullptr && image->result != Result::kFiltered &&
             (image->result == Result::kIncomplete || !store::is_whole(binding.destination.target, image->row));
    };
    if (is_partial(old) || is_partial(now)) return report_unknown_row(binding);
    const bool had_row = old != nullptr && old->result == Result::kRow;
    if (now != nullptr && now->result == Result::kRow) {
      batch_.add({.row = now->row, .before = had_row ? keep(old->row) : nullptr}, origin);
    } else if (had_row) {
      erase(binding, *old, origin);
    }
  }

  // The row under a new key takes what its image lacks from the row under the old one. Not on a remote server, where
  // the old key may already be another row's.
  void complete_from_stored(const store::TargetInfo& target, const values::Row& old_key, values::Row& row) {
    if (target.by_sql) return;
    batch_.flush();
    batch_.with_target([&](OpenTarget& flush) {
      const store::Stored* stored = flush.store().find({.row = old_key});
      if (stored == nullptr || stored->marked) return;
      values::Row whole = stored->row;
      if (!amend(target, whole, row)) return;
      const pg::InMemory in(all_.memory.get());
      row = store::copy_values(target, whole);
    });
  }

  Batches& all_;
  Batch batch_;
};

}  // namespace

std::unique_ptr<Feed> make_feed(Batches& all, const catalog::Mapping& mapping, const schema::Table& table) {
  return std::make_unique<TargetFeed>(all, mapping, table);
}

}  // namespace cdc::apply
