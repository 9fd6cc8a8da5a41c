// The queue of one mapping's changes. A Batch locks the target at its first use in each transaction, keeps the Binding
// current, and adds the table, key and position to errors.
//
// Batches of different mappings are normally independent. Where a trigger, or a target that several shards share, could
// observe their order, a batch flushes the others before it accepts a change.
#pragma once

#include <cassert>
#include <cstdint>
#include <memory>
#include <vector>

#include "worker/apply/applier.h"
#include "worker/apply/binding.h"

namespace cdc::apply {

class Batch {
 public:
  Batch(Applier& applier, const catalog::Mapping& mapping, const schema::Table& table);

  // Runs `body` with the target locked and the Applier's memory current, and turns its errors into TargetErrors.
  // `row` and `change_source`, which may be null, are for their context.
  template <typename F>
  auto guarded(const values::Row* row, const values::ChangeSource* change_source, F body) {
    const pg::InMemory in(memory());
    try {
      if (!is_locked_ || (depth_ == 0 && binding_->watch.fired())) lock_and_bind();
      const Nested nested(depth_);
      return body(*binding_);
    } catch (const TargetError&) {
      throw;
    } catch (pg::Error& error) {
      throw with_context(std::move(error), row, change_source);
    }
  }

  // These three may only be called within guarded().
  void next_step() { ++applier_.step_; }  // before each row change of the source
  void add(store::Change change, const values::ChangeSource& change_source);
  void flush_conflicting_batches();  // writes the other batches that must come before a change of this one
  template <typename F>
  void with_target(F body) {
    assert(is_locked_ && depth_ > 0);
    OpenTarget open(binding_->destination, current_change_);
    body(open);
    open.close();
  }

  MemoryContext memory() const { return applier_.memory(); }
  const values::ChangeSource* keep(const values::ChangeSource& change_source) {
    return applier_.keep(change_source, true);
  }

  std::size_t size() const { return changes_.size(); }
  void flush();
  void flush_target();  // also the batches of a route's other shards
  void report_incomplete(const values::Row& row) const { applier_.incomplete_(mapping_.id, row); }

  catalog::Counts counts;
  std::uint64_t repairs = 0;
  std::uint64_t flushes = 0;

 private:
  friend class Applier;
  // Counts the depth of guarded(), which is re-entered by a flush or by the callback of a scan. The Binding must not be
  // replaced then, because the outer call still uses it.
  class Nested {
   public:
    explicit Nested(int& depth) : depth_(++depth) {}
    ~Nested() { --depth_; }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

   private:
    int& depth_;
  };

  void lock_and_bind();
  TargetError with_context(pg::Error error, const values::Row* row, const values::ChangeSource* change_source);

  Applier& applier_;
  const catalog::Mapping& mapping_;
  const schema::Table& table_;
  std::unique_ptr<Binding> binding_;
  std::vector<store::Change> changes_;
  const store::Change* current_change_ = nullptr;  // the one being written, for an error's context
  int depth_ = 0;
  bool is_locked_ = false;   // in this transaction
  bool is_waiting_ = false;  // listed in Applier::waiting_
};

}  // namespace cdc::apply
