// Applies a batch to a target with no key, which is a multiset. The batch is first played in memory, to learn how many
// stored rows of each value it takes; those are then looked up together, so that even without an index it scans once.
#include <algorithm>
#include <unordered_map>

#include "worker/apply/open_target.h"
#include "worker/store/identity.h"
#include "worker/store/local_store.h"

namespace cdc::apply {
namespace {

using Address = store::LocalStore::Address;

// The changes that one row goes through, one after the other.
struct Life {
  const values::Row* stored_as = nullptr;  // null: the batch adds the row
  std::size_t wanted = 0;                  // with stored_as: the index of that value among those looked up
  const store::Change* last_write = nullptr;
  const store::Change* deletion = nullptr;
  Address address;  // where the row lies now, if anywhere
  bool is_own = false;
};

struct Wanted {
  std::size_t count = 0;
  std::vector<Address> found;
};

const values::Row* taken_by(const store::Change& change) {
  return change.kind == store::Change::Kind::kDelete ? &change.row : change.before;
}

class KeylessBatch {
 public:
  KeylessBatch(OpenTarget& flush, std::span<const store::Change> changes)
      : flush_(flush),
        target_(flush.target()),
        store_(static_cast<store::LocalStore&>(flush.store())),
        changes_(changes) {}

  BatchResult apply() {
    plan();
    look_up();
    BatchResult result;
    const bool in_order = target_.has_triggers || target_.has_further_unique;
    for (std::size_t i = 0; i < changes_.size(); ++i) {
      const store::Change& change = changes_[i];
      flush_.turn_to(&change);
      if (life_of_[i] != kNoLife) {
        Life& life = lives_[life_of_[i]];
        const bool is_delete = change.kind == store::Change::Kind::kDelete;
        if (in_order) {
          write(life, is_delete ? nullptr : &change, is_delete ? &change : nullptr);
        } else if (&change == (life.deletion != nullptr ? life.deletion : life.last_write)) {
          write(life, life.last_write, life.deletion);
        }
        result.repairs += change.is_repair ? 1 : 0;
      }
      if (life_of_[i] != kNoLife || !change.is_repair) record(change);
    }
    return result;
  }

 private:
  static constexpr std::size_t kNoLife = SIZE_MAX;

  std::string identity(const values::Row& row) const {
    std::string bytes;
    store::append_identity(target_, row, bytes);
    return bytes;
  }

  void plan() {
    const bool keeps_rows = flush_.destination().on_delete == catalog::OnDelete::kIgnore;
    const bool takes_any =
        std::ranges::any_of(changes_, [](const store::Change& change) { return taken_by(change) != nullptr; });
    std::unordered_map<std::string, std::vector<std::size_t>> written;  // the lives that now have each value
    for (const store::Change& change : changes_) {
      flush_.turn_to(&change);
      const bool is_delete = change.kind == store::Change::Kind::kDelete;
      if (is_delete && keeps_rows) {
        life_of_.push_back(kNoLife);
        continue;
      }
      std::size_t index = lives_.size();
      const values::Row* taken = taken_by(change);
      const std::string value = taken != nullptr ? identity(*taken) : std::string();
      if (const auto own = written.find(value); taken != nullptr && own != written.end() && !own->second.empty()) {
        index = own->second.back();
        own->second.pop_back();
      } else {
        lives_.push_back({taken, taken != nullptr ? want(value, *taken) : 0, nullptr, nullptr, {}});
      }
      life_of_.push_back(index);
      (is_delete ? lives_[index].deletion : lives_[index].last_write) = &change;
      if (!is_delete && takes_any) written[identity(change.row)].push_back(index);
    }
  }

  std::size_t want(const std::string& value, const values::Row& row) {
    const auto [entry, is_new] = wanted_by_value_.try_emplace(value, wanted_.size());
    if (is_new) {
      wanted_.emplace_back();
      wanted_rows_.push_back(row);
    }
    ++wanted_[entry->second].count;
    ++missing_;
    return entry->second;
  }

  void look_up() {
    flush_.turn_to(nullptr);
    const auto is_wanted = [&](std::size_t i) { return wanted_[i].found.size() < wanted_[i].count; };
    store_.offer_equal(wanted_rows_, is_wanted, [&](const store::Stored& stored, std::optional<std::size_t> led_by) {
      const auto entry = wanted_by_value_.find(identity(stored.row));
      flush_.turn_to(nullptr);
      // Two values with one hash lead to the same rows, and each row must be taken once.
      if (entry != wanted_by_value_.end() && led_by.value_or(entry->second) == entry->second &&
          is_wanted(entry->second)) {
        wanted_[entry->second].found.push_back(store_.address());
        --missing_;
      }
      return missing_ > 0;
    });
    for (Life& life : lives_) {
      if (life.stored_as == nullptr || wanted_[life.wanted].found.empty()) continue;
      life.address = wanted_[life.wanted].found.back();
      wanted_[life.wanted].found.pop_back();
    }
  }

  // For when a trigger or another transaction has changed the row that was meant.
  const store::Stored* find_another(const values::Row& row, std::vector<Address>& tried) {
    store_.next_command();
    std::optional<Address> found;
    store_.offer_equal(
        {&row, 1}, [&](std::size_t /*row*/) { return !found; },
        [&](const store::Stored& stored, std::optional<std::size_t> /*led_by*/) {
          if (store::same_row(target_, stored.row, row) && std::ranges::count(tried, store_.address()) == 0) {
            found = store_.address();
          }
          return !found;
        });
    if (!found) return nullptr;
    tried.push_back(*found);
    return store_.fetch(*found);
  }

  void write(Life& life, const store::Change* last_write, const store::Change* deletion) {
    if (life.is_own) store_.next_command();
    const store::Stored* stored = nullptr;
    std::vector<Address> tried;
    if (life.address.tid != 0) {
      stored = store_.fetch(life.address);
      if (stored == nullptr) stored = find_another(*life.stored_as, tried);
    }
    for (;;) {
      RowState state(stored);
      if (last_write != nullptr) state.set(last_write->row);
      if (deletion != nullptr) flush_.apply_delete(state, *deletion->origin);
      if (flush_.write(stored, state, OpenTarget::IfEqual::kWrite) != OpenTarget::Written::kConcurrentUpdate) break;
      stored = store_.current();
      if (stored == nullptr || stored->marked || !store::same_row(target_, stored->row, *life.stored_as)) {
        stored = find_another(*life.stored_as, tried);
      }
    }
    if (deletion == nullptr && (life.deletion != nullptr || life.last_write != last_write)) {
      life.stored_as = &last_write->row;
      life.address = store_.last_written();
      life.is_own = true;
    }
  }

  void record(const store::Change& change) {
    if (change.kind == store::Change::Kind::kDelete)
      return flush_.record(history::HistoryOp::kDelete, change.row, *change.origin);
    if (change.before != nullptr) flush_.record(history::HistoryOp::kBeforeUpdate, *change.before, *change.origin);
    flush_.record(change.before != nullptr ? history::HistoryOp::kAfterUpdate : history::HistoryOp::kInsert, change.row,
                  *change.origin);
  }

  OpenTarget& flush_;
  const store::TargetInfo& target_;
  store::LocalStore& store_;
  std::span<const store::Change> changes_;
  std::vector<Life> lives_;
  std::vector<std::size_t> life_of_;  // for each change
  std::unordered_map<std::string, std::size_t> wanted_by_value_;
  std::vector<Wanted> wanted_;
  std::vector<values::Row> wanted_rows_;
  std::size_t missing_ = 0;
};

}  // namespace

BatchResult apply_keyless(OpenTarget& flush, std::span<const store::Change> changes) {
  return KeylessBatch(flush, changes).apply();
}

}  // namespace cdc::apply
