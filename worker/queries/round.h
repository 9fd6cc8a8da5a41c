// Runs the statements that bring one query up to date once. They can read the tables as they are now, or as they were
// before the worker's transaction, and the sets of changes that earlier statements of the round have made.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "worker/queries/changes.h"

struct _SPI_plan;
struct _DestReceiver;

namespace cdc::queries {

enum class Moment {
  kEither,  // the statement reads no table that the transaction has changed
  kBefore,
  kNow,
};

// A SELECT of a weight `w` and some columns, and when it is to be evaluated.
struct Term {
  std::string sql;
  Moment moment = Moment::kEither;
  bool is_settled = false;  // it only reads a set of changes
};
using Delta = std::vector<Term>;  // the sum of its terms; none if nothing has changed

using VisitRow = std::function<void(TupleTableSlot*)>;

// Plans for few rows, which cost more to make than to run. They are forgotten before the tables can have grown much.
class PlanCache {
 public:
  using Handle = std::unique_ptr<_SPI_plan, int (*)(_SPI_plan*)>;

  void clear();
  void note_rows(std::int64_t rows);
  std::map<std::string, Handle> plans;

 private:
  std::int64_t rows_ = 0;
  std::chrono::steady_clock::time_point since_{};
};

class Round {
 public:
  explicit Round(PlanCache& cache) : cache_(cache) {}

  // A name must have the same fields in every round, since plans are kept by their text.
  Changes& new_changes(const std::string& name, const Fields& fields);
  // Evaluates the terms, and adds them up.
  const Changes& collect(const std::string& name, const Fields& fields, const Delta& delta);

  void note_input(std::int64_t rows) { cache_.note_rows(rows); }

  // Returns the number of rows that the statement returned or wrote.
  std::uint64_t run(const Term& statement, const VisitRow& visit = nullptr);

 private:
  PlanCache& cache_;
  std::deque<Changes> changes_;
};

// While it lives, the planner takes an index where there is one. Statements that look each changed row up need that: by
// out-of-date statistics a table can seem so small that it would be scanned once for each row.
class ByIndex {
 public:
  ByIndex();
  ~ByIndex();
  ByIndex(const ByIndex&) = delete;
  ByIndex& operator=(const ByIndex&) = delete;

 private:
  bool allowed_scans_;
};

// Hands an executor's rows to a function.
class Receiver {
 public:
  explicit Receiver(const VisitRow& visit);
  ~Receiver();
  _DestReceiver* get();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cdc::queries
