// Rows with weights: +1 for a row that has come, and -1 for one that has gone. Equal rows are added up, so that what
// has come and gone again is not there at all. Memory is bounded, and the rest goes to temporary files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "worker/pg/sorter.h"
#include "worker/pg/transaction.h"
#include "worker/queries/sql_text.h"

struct TupleDescData;
struct Tuplestorestate;
struct TupleTableSlot;

namespace cdc::queries {

// Each Value is a column's name and type.
using Fields = std::vector<Value>;

// A row as bytes that are equal just if the values are, however they were stored.
class RowFormat {
 public:
  explicit RowFormat(const Fields& fields);

  // The bigint `w`, then the fields.
  TupleDescData* descriptor() const { return descriptor_; }
  // `attributes` has the slot's attribute for each field, from 1. The weight is left at zero.
  void encode(TupleTableSlot* slot, const std::vector<int>& attributes, std::string& bytes);
  bool fits(const TupleTableSlot* slot, const std::vector<int>& attributes) const;

 private:
  pg::Memory memory_{"mysql_cdc query row format"};
  pg::Memory scratch_{"mysql_cdc query row"};
  TupleDescData* descriptor_ = nullptr;
  std::vector<Datum> values_;
  std::unique_ptr<bool[]> nulls_;
};

// SQL reads it under its name, once it is finished. It must not outlive its subtransaction.
class Changes {
 public:
  Changes(std::string name, const Fields& fields);
  ~Changes();
  Changes(const Changes&) = delete;
  Changes& operator=(const Changes&) = delete;

  void add(std::string_view row, std::int64_t weight);  // in the format of these fields
  void add(TupleTableSlot* slot);                       // the weight, then the fields
  void finish();

  const std::string& name() const { return name_; }
  TupleDescData* descriptor() const { return format_.descriptor(); }
  Tuplestorestate* rows() const { return rows_; }  // null until it is finished
  std::int64_t size() const { return size_; }      // different rows
  std::int64_t added() const { return added_; }    // the sum of the positive weights
  std::int64_t removed() const { return removed_; }

 private:
  void spill();
  void store(std::string row, std::int64_t weight);

  std::string name_;
  RowFormat format_;
  std::vector<int> attributes_;
  pg::Memory memory_{"mysql_cdc query changes"};
  std::string encoded_;
  std::unordered_map<std::string, std::int64_t> weights_;
  std::vector<const std::pair<const std::string, std::int64_t>*> order_;  // as they came, which is often index order
  std::size_t bytes_ = 0;
  std::optional<pg::Sorter> spilled_;
  Tuplestorestate* rows_ = nullptr;
  std::int64_t size_ = 0;
  std::int64_t added_ = 0;
  std::int64_t removed_ = 0;
};

// Raised where a change does not fit what is stored, as after a user's write to a result. The query is then rebuilt.
[[noreturn]] void raise_out_of_step(const std::string& why);

}  // namespace cdc::queries
