// One mapping's changes that wait to be written, and the order among the batches of different mappings.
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
  Batch(Applier& applier, catalog::Mapping mapping, const schema::Table& table);

  // Runs `body` with the target locked and the Applier's memory current, and turns its errors into TargetErrors.
  // `row` and `origin`, which may be null, are for their context.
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

  // These need guarded().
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

  void flush();
  void flush_target();  // also the batches of a route's other shards
  void report_incomplete(const values::Row& row) const { applier_.incomplete_(mapping_.id, row); }

  catalog::Counts counts;
  std::uint64_t repairs = 0;

 private:
  friend class Applier;
  // A call may come back here, by a flush or from a scan's caller. The outer one still uses the Binding.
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
  catalog::Mapping mapping_;
  const schema::Table& table_;
  std::unique_ptr<Binding> binding_;
  std::vector<store::Change> changes_;
  const store::Change* current_change_ = nullptr;
  int depth_ = 0;
  bool is_locked_ = false;
  bool is_waiting_ = false;
};

}  // namespace cdc::apply
