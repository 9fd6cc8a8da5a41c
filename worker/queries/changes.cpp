// A row is a heap tuple whose values are not toasted. Rows are added up in a hash table, or once that is full by
// sorting them.
#include "worker/queries/changes.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <exception>
#include <numeric>
#include <utility>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_type.h>
#include <executor/tuptable.h>
#include <utils/tuplestore.h>
}

namespace cdc::queries {
namespace {

constexpr std::size_t kMostHashedBytes = std::size_t{16} << 20;
constexpr std::size_t kBytesPerHashEntry = 96;
constexpr int kStoredKilobytes = 4 << 10;

}  // namespace

void raise_out_of_step(const std::string& why) { throw pg::Error(ERRCODE_DATA_EXCEPTION, why); }

RowFormat::RowFormat(const Fields& fields)
    : values_(fields.size() + 1), nulls_(std::make_unique<bool[]>(fields.size() + 1)) {
  const pg::InMemory in(memory_.get());
  pg::call([&] {
    descriptor_ = CreateTemplateTupleDesc(static_cast<int>(fields.size()) + 1);
    TupleDescInitEntry(descriptor_, 1, "w", INT8OID, -1, 0);
    AttrNumber number = 1;
    for (const Value& field : fields) {
      TupleDescInitEntry(descriptor_, ++number, field.sql.c_str(), field.type.oid, -1, 0);
      TupleDescInitEntryCollation(descriptor_, number, field.type.collation);
    }
  });
}

bool RowFormat::fits(const TupleTableSlot* slot, const std::vector<int>& attributes) const {
  const TupleDesc given = slot->tts_tupleDescriptor;
  for (std::size_t i = 0; i < attributes.size(); ++i) {
    if (attributes[i] < 1 || attributes[i] > given->natts) return false;
    const Oid type = TupleDescAttr(given, attributes[i] - 1)->atttypid;
    const Oid expected = TupleDescAttr(descriptor_, static_cast<int>(i) + 1)->atttypid;
    if (type != expected && (type == InvalidOid || make_type(type).oid != expected)) return false;
  }
  return true;
}

void RowFormat::encode(TupleTableSlot* slot, const std::vector<int>& attributes, std::string& bytes) {
  const pg::InMemory in(scratch_.get());
  const HeapTuple tuple = pg::call([&] {
    values_[0] = Int64GetDatum(0);
    for (std::size_t i = 1; i <= attributes.size(); ++i) {
      values_[i] = slot_getattr(slot, attributes[i - 1], &nulls_[i]);
      if (nulls_[i] || TupleDescAttr(descriptor_, static_cast<int>(i))->attlen != -1) continue;
      // A short header stays where the type may have one, and heap_form_tuple() gives it to the others that fit.
      const bool is_plain = TupleDescAttr(descriptor_, static_cast<int>(i))->attstorage == TYPSTORAGE_PLAIN;
      values_[i] = PointerGetDatum(is_plain ? PG_DETOAST_DATUM(values_[i]) : PG_DETOAST_DATUM_PACKED(values_[i]));
    }
    return heap_form_tuple(descriptor_, values_.data(), nulls_.get());
  });
  bytes.assign(reinterpret_cast<const char*>(tuple->t_data), tuple->t_len);
  scratch_.reset();
}

Changes::Changes(std::string name, const Fields& fields)
    : name_(std::move(name)), format_(fields), attributes_(fields.size()) {
  std::iota(attributes_.begin(), attributes_.end(), 2);
}

// After an error the rollback closes the temporary files.
Changes::~Changes() {
  if (rows_ != nullptr && std::uncaught_exceptions() == 0) tuplestore_end(rows_);
}

void Changes::add(TupleTableSlot* slot) {
  if (!format_.fits(slot, attributes_)) raise_out_of_step("a column has another type than when the query was planned");
  format_.encode(slot, attributes_, encoded_);
  bool is_null = false;
  const Datum weight = pg::call([&] { return slot_getattr(slot, 1, &is_null); });
  if (is_null) raise_out_of_step("a sum or count cannot follow a change");
  add(encoded_, DatumGetInt64(weight));
}

void Changes::add(std::string_view row, std::int64_t weight) {
  assert(rows_ == nullptr);
  const auto [entry, is_new] = weights_.try_emplace(std::string(row), 0);
  entry->second += weight;
  if (!is_new) return;
  order_.push_back(&*entry);
  bytes_ += row.size() + kBytesPerHashEntry;
  if (bytes_ > kMostHashedBytes) spill();
}

// A tuple begins with its length, so the weight at its end keeps equal rows next to each other.
void Changes::spill() {
  const pg::InMemory in(memory_.get());
  if (!spilled_) spilled_.emplace();
  for (const auto* entry : order_) {
    if (entry->second == 0) continue;
    spilled_->add(entry->first + std::string(reinterpret_cast<const char*>(&entry->second), sizeof entry->second));
  }
  order_.clear();
  weights_.clear();
  bytes_ = 0;
}

void Changes::store(std::string row, std::int64_t weight) {
  if (weight == 0) return;
  HeapTupleData tuple{};
  tuple.t_len = static_cast<std::uint32_t>(row.size());
  tuple.t_data = reinterpret_cast<HeapTupleHeader>(row.data());
  std::memcpy(row.data() + tuple.t_data->t_hoff, &weight, sizeof weight);
  pg::call([&] { tuplestore_puttuple(rows_, &tuple); });
  ++size_;
  (weight > 0 ? added_ : removed_) += std::abs(weight);
}

void Changes::finish() {
  const pg::InMemory in(memory_.get());
  if (spilled_) spill();
  rows_ = pg::call([] { return tuplestore_begin_heap(false, false, std::min(work_mem, kStoredKilobytes)); });
  for (const auto* entry : order_) store(entry->first, entry->second);
  order_ = decltype(order_)();
  weights_ = decltype(weights_)();
  if (!spilled_) return;

  std::string row;
  std::int64_t sum = 0;
  spilled_->drain([&](std::string_view bytes) {
    std::int64_t weight = 0;
    std::memcpy(&weight, bytes.data() + bytes.size() - sizeof weight, sizeof weight);
    bytes.remove_suffix(sizeof weight);
    if (bytes != row) store(std::exchange(row, std::string(bytes)), std::exchange(sum, 0));
    sum += weight;
  });
  store(std::move(row), sum);
  spilled_.reset();
}

}  // namespace cdc::queries
