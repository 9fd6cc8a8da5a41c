// Applies a batch to a target with no key, which is a multiset of rows. It takes three steps:
//   plan()     links each update and delete to the earlier change that wrote its old row, if the batch has one
//   look_up()  finds stored rows for the other ones, all together, so that a table without an index is scanned once
//   write()    writes each chain's outcome, or each change if triggers or unique indexes can observe the order
#include <algorithm>
#include <cassert>
#include <unordered_map>

#include "worker/apply/open_target.h"
#include "worker/history/tracks.h"
#include "worker/store/identity.h"
#include "worker/store/local_store.h"

namespace cdc::apply {
namespace {

using Address = store::LocalStore::Address;

// The successive changes to one row of the target.
struct RowChain {
  const values::Row* stored_as = nullptr;  // null: the batch adds the row
  std::size_t wanted = 0;                  // with stored_as: the index of that value among those looked up
  const store::Change* last_write = nullptr;
  const store::Change* deletion = nullptr;
  Address address;          // the row's current version, if it has one
  bool is_written = false;  // by this batch, so that only a later command can see it
};

// How many stored rows with one value the batch needs, and those found so far.
struct Wanted {
  std::size_t count = 0;
  std::vector<Address> found;
};

const values::Row* old_row_of(const store::Change& change) {
  return change.kind == store::Change::Kind::kDelete ? &change.row : change.before;
}

class KeylessBatch {
 public:
  KeylessBatch(OpenTarget& open, std::span<const store::Change> changes)
      : open_(open), target_(open.target()), store_(static_cast<store::LocalStore&>(open.store())), changes_(changes) {}

  BatchResult apply() {
    plan();
    look_up();
    // The target lacks an old row, as it does during its copy. The change's record takes away a copy of the row that
    // no record has added, so the records no longer add up to the target.
    if (missing_ > 0 && open_.destination().history) history::require_baseline(open_.destination().mapping);
    BatchResult result;
    const bool in_order = target_.has_triggers || target_.has_further_unique;
    for (std::size_t i = 0; i < changes_.size(); ++i) {
      const store::Change& change = changes_[i];
      open_.begin_change(&change);
      if (chain_of_[i] != kNoChain) {
        RowChain& chain = chains_[chain_of_[i]];
        const bool is_delete = change.kind == store::Change::Kind::kDelete;
        if (in_order) {
          write(chain, is_delete ? nullptr : &change, is_delete ? &change : nullptr);
        } else if (&change == (chain.deletion != nullptr ? chain.deletion : chain.last_write)) {
          write(chain, chain.last_write, chain.deletion);
        }
        result.repairs += change.is_repair ? 1 : 0;
      }
      if (chain_of_[i] != kNoChain || !change.is_repair) record(change);
    }
    return result;
  }

 private:
  static constexpr std::size_t kNoChain = SIZE_MAX;

  std::string identity(const values::Row& row) const {
    std::string bytes;
    store::append_identity(target_, row, bytes);
    return bytes;
  }

  void plan() {
    const bool keeps_rows = open_.destination().on_delete == catalog::OnDelete::kIgnore;
    const bool has_old_rows =
        std::ranges::any_of(changes_, [](const store::Change& change) { return old_row_of(change) != nullptr; });
    std::unordered_map<std::string, std::vector<std::size_t>> written;  // by value, the chains that end in it
    for (const store::Change& change : changes_) {
      open_.begin_change(&change);
      const bool is_delete = change.kind == store::Change::Kind::kDelete;
      if (is_delete && keeps_rows) {
        chain_of_.push_back(kNoChain);
        continue;
      }
      std::size_t index = chains_.size();
      const values::Row* old_row = old_row_of(change);
      const std::string value = old_row != nullptr ? identity(*old_row) : std::string();
      if (const auto own = written.find(value); old_row != nullptr && own != written.end() && !own->second.empty()) {
        index = own->second.back();
        own->second.pop_back();
      } else {
        chains_.push_back({old_row, old_row != nullptr ? want(value, *old_row) : 0, nullptr, nullptr, {}});
      }
      chain_of_.push_back(index);
      (is_delete ? chains_[index].deletion : chains_[index].last_write) = &change;
      if (!is_delete && has_old_rows) written[identity(change.row)].push_back(index);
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
    assert(chain_of_.size() == changes_.size());
    open_.begin_change(nullptr);
    const auto is_wanted = [&](std::size_t i) { return wanted_[i].found.size() < wanted_[i].count; };
    const auto take = [&](const store::Stored& stored, std::optional<std::size_t> probed_row) {
      const auto entry = wanted_by_value_.find(identity(stored.row));
      open_.begin_change(nullptr);
      // If two values have the same hash, the index returns their rows for both. Take a row only
      // for its own value.
      if (entry != wanted_by_value_.end() && probed_row.value_or(entry->second) == entry->second &&
          is_wanted(entry->second)) {
        wanted_[entry->second].found.push_back(store_.address());
        --missing_;
      }
      return missing_ > 0;
    };
    store_.find_equal_rows(wanted_rows_, is_wanted, take);
    for (RowChain& chain : chains_) {
      if (chain.stored_as == nullptr || wanted_[chain.wanted].found.empty()) continue;
      chain.address = wanted_[chain.wanted].found.back();
      wanted_[chain.wanted].found.pop_back();
    }
  }

  // Finds another row with the same value, after a trigger or another transaction has changed the chosen one.
  const store::Stored* find_another(const values::Row& row, std::vector<Address>& tried) {
    store_.next_command();
    std::optional<Address> found;
    store_.find_equal_rows(
        {&row, 1}, [&](std::size_t /*row*/) { return !found; },
        [&](const store::Stored& stored, std::optional<std::size_t> /*probed_row*/) {
          if (store::same_row(target_, stored.row, row) && std::ranges::count(tried, store_.address()) == 0) {
            found = store_.address();
          }
          return !found;
        });
    if (!found) return nullptr;
    tried.push_back(*found);
    return store_.fetch(*found);
  }

  void write(RowChain& chain, const store::Change* last_write, const store::Change* deletion) {
    if (chain.is_written) store_.next_command();
    const store::Stored* stored = nullptr;
    std::vector<Address> tried;
    if (chain.address.tid != 0) {
      stored = store_.fetch(chain.address);
      if (stored == nullptr) stored = find_another(*chain.stored_as, tried);
    }
    for (;;) {
      RowState state(stored);
      if (last_write != nullptr) state.set(last_write->row);
      if (deletion != nullptr) open_.apply_delete(state, *deletion->change_source);
      if (open_.write(stored, state, OpenTarget::IfEqual::kWrite) != OpenTarget::Written::kConcurrentUpdate) break;
      stored = store_.current();
      if (stored == nullptr || stored->marked || !store::same_row(target_, stored->row, *chain.stored_as)) {
        stored = find_another(*chain.stored_as, tried);
      }
    }
    if (deletion == nullptr && (chain.deletion != nullptr || chain.last_write != last_write)) {
      chain.stored_as = &last_write->row;
      chain.address = store_.last_written();
      chain.is_written = true;
    }
  }

  void record(const store::Change& change) {
    // A cascade finds its rows in a target, and a scan hands over only their bytes.
    const bool is_from_source = change.change_source->cause == values::Cause::kChange;
    const auto record_as = [&](history::HistoryOp op, const values::Row& row) {
      open_.record({op, row, change.change_source, change.step, is_from_source});
    };
    if (change.kind == store::Change::Kind::kDelete) return record_as(history::HistoryOp::kDelete, change.row);
    if (change.before != nullptr) record_as(history::HistoryOp::kBeforeUpdate, *change.before);
    record_as(change.before != nullptr ? history::HistoryOp::kAfterUpdate : history::HistoryOp::kInsert, change.row);
  }

  OpenTarget& open_;
  const store::TargetInfo& target_;
  store::LocalStore& store_;
  std::span<const store::Change> changes_;
  std::vector<RowChain> chains_;
  std::vector<std::size_t> chain_of_;  // for each change
  std::unordered_map<std::string, std::size_t> wanted_by_value_;
  std::vector<Wanted> wanted_;
  std::vector<values::Row> wanted_rows_;
  std::size_t missing_ = 0;
};

}  // namespace

BatchResult apply_keyless(OpenTarget& open, std::span<const store::Change> changes) {
  assert(open.target().key.empty());
  assert(!open.target().by_sql);  // Binding refuses that, so the store is a LocalStore
  return KeylessBatch(open, changes).apply();
}

}  // namespace cdc::apply
