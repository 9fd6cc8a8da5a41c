// Reads the rows for a window of changes with one query, lets the changes work on that copy, and writes the net result
// with at most four statements. What is written follows from what was found, so it does no harm if a remote server has
// committed changes that are now applied again.
#include "worker/store/sql_store.h"

#include <algorithm>
#include <cassert>
#include <deque>
#include <unordered_map>
#include <vector>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/store/identity.h"
#include "worker/store/sql_statements.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/htup_details.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace cdc::store {
namespace {

constexpr std::size_t kWindowRows = 1000;
constexpr std::size_t kWindowBytes = std::size_t{8} << 20;

struct Entry {
  Stored stored;  // the state to be written; always has the key
  Mark mark;
  bool was_stored = false;
  bool exists = false;
  bool changed = false;
  bool removed = false;  // deleted at some point, even if inserted again
  bool moves = false;    // may belong in another partition now
};

pg::Param array_of(Oid element, std::vector<Datum>& values) {
  const Oid type = pg::call([&] { return get_array_type(element); });
  return {type, pg::call([&] {
            int16 length = 0;
            bool by_value = false;
            char alignment = 0;
            get_typlenbyvalalign(element, &length, &by_value, &alignment);
            return PointerGetDatum(
                construct_array(values.data(), static_cast<int>(values.size()), element, length, by_value, alignment));
          })};
}

class SqlStore final : public Store {
 public:
  SqlStore(const TargetInfo& target, const Change*& current_change)
      : target_(target),
        current_change_(current_change),
        relation_(open_target(target)),
        sql_(make_statements(target, relation_)) {
    // The planner has few statistics for a foreign table, and might rescan it for each row. The end of the enclosing
    // pg::AsRole restores both settings.
    for (const char* setting : {"enable_nestloop", "jit"}) pg::set_scoped(setting, "off");
  }

  std::size_t expect(std::span<const Change* const> changes) override {
    write_back();
    changes = changes.first(std::min(changes.size(), kWindowRows));
    std::vector<Entry*> asked;
    for (const Change* change : changes) {
      Entry*& entry = by_group_[change->group];
      if (entry != nullptr) continue;
      entry = &entries_.emplace_back(Entry{{change->row}, {}});
      asked.push_back(entry);
    }
    const pg::InMemory in(memory_.get());
    pg::for_each(sql_.find, keys_of(asked), [&](std::span<const Datum> values, std::span<const bool> nulls) {
      const pg::InMemory in_window(memory_.get());
      Entry& entry = *asked.at(DatumGetInt64(values.back()) - 1);
      // A crash between the commits of two shards can leave a moving row in both. Writing it as a move deletes both
      // copies and inserts one.
      entry.moves = entry.was_stored;
      entry.was_stored = entry.exists = true;
      entry.stored = read(values, nulls);
      entry.stored.is_duplicated = entry.moves;
    });
    return changes.size();
  }

  const Stored* find(const Change& change) override {
    current_ = by_group_.at(change.group);
    return current();
  }

  const Stored* find_unique(std::span<const std::size_t> /*entries*/, const values::Row& /*row*/) override {
    return nullptr;
  }

  void scan(const values::Row& shard, const std::function<void(const Stored&)>& live_row) override {
    pg::for_each(sql_.scan, constants_of(shard), [&](std::span<const Datum> values, std::span<const bool> nulls) {
      pg::check_interrupts();
      if (is_full()) write_back();
      {
        const pg::InMemory in(memory_.get());
        current_ = &entries_.emplace_back(Entry{read(values, nulls), {}, true, true});
      }
      live_row(current_->stored);
    });
  }

  bool has_live_rows(const values::Row& shard) override {
    bool any = false;
    pg::for_each(sql_.scan + " LIMIT 1", constants_of(shard), [&](auto /*values*/, auto /*nulls*/) { any = true; });
    return any;
  }

  void insert(const values::Row& row, Mark mark) override {
    // A history table has no key, so no find() came before.
    if (target_.key.empty()) {
      if (is_full()) write_back();
      current_ = &entries_.emplace_back();
    }
    update(row, mark);
  }

  bool update(const values::Row& row, Mark mark) override {
    assert(current_ != nullptr && is_whole(target_, row));
    const pg::InMemory in(memory_.get());
    // The UPDATE assigns no key column, but a key may be equal and spelled differently, as in citext.
    current_->moves |= current_->was_stored &&
                       (changes_partition(current_->stored.row, row) || !same_key(target_, current_->stored.row, row));
    current_->stored = {copy_values(target_, row), mark.has_value()};
    current_->mark = mark;
    current_->exists = current_->changed = true;
    return true;
  }

  bool remove() override {
    assert(current_ != nullptr && current_->exists);
    current_->exists = false;
    current_->changed = current_->removed = true;
    return true;
  }

  const Stored* current() const override { return current_->exists ? &current_->stored : nullptr; }
  void next_command() override {}

  void close() override {
    write_back();
    close_target(relation_);
  }

 private:
  bool is_full() const { return entries_.size() >= kWindowRows || memory_.size() > kWindowBytes; }

  Stored read(std::span<const Datum> values, std::span<const bool> nulls) const {
    const std::size_t count = target_.columns.size();
    std::vector<Datum> own(values.begin(), values.end());
    std::vector<values::Cell> cells(count);
    for (std::size_t i = 0; i < count; ++i) cells[i] = nulls[i] ? values::Cell::kNull : values::Cell::kValue;
    return {copy_values(target_, {own.data(), cells.data()}), DatumGetBool(values[count])};
  }

  // UPDATE would leave the row in a foreign partition where it no longer belongs.
  bool changes_partition(const values::Row& from, const values::Row& to) const {
    return std::ranges::any_of(target_.partition_columns, [&](std::int16_t number) {
      const auto column = std::ranges::find(target_.columns, number, &TargetColumn::number);
      if (column == target_.columns.end())
        return number == target_.deleted.number || number == target_.deleted_at.number;
      return !same_entry(target_, from, to, column - target_.columns.begin());
    });
  }

  std::vector<pg::Param> constants_of(const values::Row& shard) const {
    std::vector<pg::Param> params;
    for (std::size_t i = 0; i < target_.constants; ++i)
      params.emplace_back(target_.columns[i].type.oid, shard.values[i]);
    return params;
  }

  std::vector<pg::Param> keys_of(const std::vector<Entry*>& entries) const {
    std::vector<pg::Param> params;
    for (const std::size_t column : target_.key) {
      std::vector<Datum> values;
      for (const Entry* entry : entries) {
        if (entry->stored.row.cells[column] != values::Cell::kValue) {
          throw pg::Error(ERRCODE_NOT_NULL_VIOLATION, "a key of target table " + target_.name + " would be NULL", {},
                          "Make column " + pg::quote_name(target_.columns[column].name) + " NOT NULL.");
        }
        values.push_back(entry->stored.row.values[column]);
      }
      params.push_back(array_of(target_.columns[column].type.oid, values));
    }
    return params;
  }

  pg::Param rows_of(const std::vector<Entry*>& entries) const {
    const TupleDesc descriptor = RelationGetDescr(relation_);
    std::vector<Datum> values(descriptor->natts);
    bool* nulls = pg::call([&] { return static_cast<bool*>(palloc(descriptor->natts)); });
    std::fill_n(nulls, descriptor->natts, true);
    const auto set = [&](const TargetColumn& column, Datum value, bool is_null) {
      values[column.number - 1] = value;
      nulls[column.number - 1] = is_null;
    };
    std::vector<Datum> rows;
    for (const Entry* entry : entries) {
      const values::Row& row = entry->stored.row;
      for (std::size_t i = 0; i < target_.columns.size(); ++i) {
        set(target_.columns[i], row.values[i], row.cells[i] != values::Cell::kValue);
      }
      if (target_.has_marks()) {
        set(target_.deleted, entry->mark ? 1 : 0, false);
        set(target_.deleted_at, Int64GetDatum(entry->mark.value_or(0)), !entry->mark);
      }
      rows.push_back(
          pg::call([&] { return PointerGetDatum(heap_form_tuple(descriptor, values.data(), nulls)->t_data); }));
    }
    return array_of(relation_->rd_rel->reltype, rows);
  }

  void write_back() {
    assert(GetUserId() == target_.owner && InSecurityRestrictedOperation());
    std::vector<Entry*> removed;
    std::vector<Entry*> updated;
    std::vector<Entry*> moved;
    std::vector<Entry*> inserted;
    for (Entry& entry : entries_) {
      if (!entry.changed) continue;
      const bool is_deleted = entry.was_stored && entry.removed && (!entry.exists || target_.has_other_columns);
      if (is_deleted) removed.push_back(&entry);
      if (entry.exists) (is_deleted || !entry.was_stored ? inserted : entry.moves ? moved : updated).push_back(&entry);
    }
    current_change_ = nullptr;
    {
      const pg::InMemory in(memory_.get());
      const auto rewrite = [&](const std::string& sql, const std::vector<Entry*>& entries) {
        if (entries.empty() || sql.empty()) return;
        std::vector<pg::Param> params = keys_of(entries);
        params.push_back(rows_of(entries));
        pg::execute(sql, params);
      };
      if (!removed.empty()) pg::execute(sql_.remove, keys_of(removed));
      rewrite(sql_.update, updated);
      rewrite(sql_.move, moved);
      if (!inserted.empty()) pg::execute(sql_.insert, {rows_of(inserted)});
    }
    current_ = nullptr;
    by_group_.clear();
    entries_.clear();
    memory_.reset();
  }

  const TargetInfo& target_;
  const Change*& current_change_;
  Relation relation_;
  SqlStatements sql_;
  pg::Memory memory_{"mysql_cdc SQL window"};
  std::deque<Entry> entries_;
  std::unordered_map<std::uint32_t, Entry*> by_group_;
  Entry* current_ = nullptr;
};

}  // namespace

std::unique_ptr<Store> open_sql_store(const TargetInfo& target, const Change*& current_change) {
  assert(target.by_sql);
  assert(GetUserId() == target.owner && InSecurityRestrictedOperation());
  return std::make_unique<SqlStore>(target, current_change);
}

}  // namespace cdc::store
