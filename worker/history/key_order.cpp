// Handles flat objects with the same few names, whose values are strings or plain numbers. All else goes to jsonb_cmp.
// PostgreSQL calls this code directly, so nothing here may throw or have a destructor.
#include "worker/history/key_order.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <optional>
#include <string_view>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/genam.h>
#include <access/nbtree.h>
#include <access/table.h>
#include <catalog/pg_am_d.h>
#include <catalog/pg_collation_d.h>
#include <utils/fmgroids.h>
#include <utils/fmgrprotos.h>
#include <utils/jsonb.h>
#include <utils/rel.h>
#include <utils/varlena.h>
}

namespace cdc::history {
namespace {

// The data of a value with a short header is not aligned.
template <typename T>
T read_unaligned(const char* bytes, std::size_t index = 0) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

// Walks the entries of an object: all names, and then all values.
class FlatObject {
 public:
  explicit FlatObject(Datum jsonb) {
    const char* stored = DatumGetPointer(jsonb);
    if (VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)) return;
    bytes_ = VARDATA_ANY(stored);
    const auto header = read_unaligned<std::uint32_t>(bytes_);
    // Within the first stride, each JEntry holds a length.
    if ((header & JB_FOBJECT) != 0 && 2 * (header & JB_CMASK) <= JB_OFFSET_STRIDE) members = header & JB_CMASK;
    offset_ = (1 + 2 * members) * sizeof(JEntry);
  }

  std::string_view next(JEntry& kind) {
    const auto entry = read_unaligned<JEntry>(bytes_, ++entries_);
    kind = entry & JENTRY_TYPEMASK;
    const std::size_t start = kind == JENTRY_ISNUMERIC ? INTALIGN(offset_) : offset_;
    offset_ += JBE_OFFLENFLD(entry);
    return {bytes_ + start, offset_ - start};
  }

  std::size_t members = 0;  // 0 for anything but such an object

 private:
  const char* bytes_ = nullptr;
  std::size_t entries_ = 0;
  std::size_t offset_ = 0;
};

// Only for numerics in the short format that are zero or at least one. After the two headers come digits to the base
// 10,000, with no zero at either end.
std::optional<int> compare_numerics(std::string_view a, std::string_view b) {
  constexpr std::size_t kHeaders = VARHDRSZ + sizeof(std::uint16_t);
  constexpr std::uint16_t kFormatAndSigns = 0xE040, kShortAndPositive = 0x8000, kWeight = 0x003F;
  if (!VARATT_IS_4B_U(a.data()) || !VARATT_IS_4B_U(b.data())) return std::nullopt;
  const auto header_a = read_unaligned<std::uint16_t>(a.data() + VARHDRSZ);
  const auto header_b = read_unaligned<std::uint16_t>(b.data() + VARHDRSZ);
  if ((header_a & kFormatAndSigns) != kShortAndPositive || (header_b & kFormatAndSigns) != kShortAndPositive) {
    return std::nullopt;
  }
  const std::size_t shared_digits = (std::min(a.size(), b.size()) - kHeaders) / sizeof(std::int16_t);
  if (shared_digits != 0 && (header_a & kWeight) != (header_b & kWeight)) {
    return (header_a & kWeight) - (header_b & kWeight);
  }
  for (std::size_t i = 0; i < shared_digits; ++i) {
    const int difference =
        read_unaligned<std::int16_t>(a.data() + kHeaders, i) - read_unaligned<std::int16_t>(b.data() + kHeaders, i);
    if (difference != 0) return difference;
  }
  return static_cast<int>(a.size()) - static_cast<int>(b.size());
}

std::optional<int> compare_flat(Datum left, Datum right) {
  FlatObject a(left), b(right);
  if (a.members == 0 || a.members != b.members) return std::nullopt;
  for (std::size_t i = 0; i < 2 * a.members; ++i) {
    JEntry kind = 0, other_kind = 0;
    const std::string_view x = a.next(kind);
    const std::string_view y = b.next(other_kind);
    if (kind != other_kind || (kind != JENTRY_ISSTRING && kind != JENTRY_ISNUMERIC)) return std::nullopt;
    if (kind == JENTRY_ISSTRING && x == y) continue;
    if (i < a.members) return std::nullopt;
    const std::optional<int> order = kind == JENTRY_ISNUMERIC
                                         ? compare_numerics(x, y)
                                         : varstr_cmp(x.data(), static_cast<int>(x.size()), y.data(),
                                                      static_cast<int>(y.size()), DEFAULT_COLLATION_OID);
    if (order != 0) return order;
  }
  return 0;
}

[[maybe_unused]] int sign_of(int order) { return static_cast<int>(order > 0) - static_cast<int>(order < 0); }

Datum compare_keys(PG_FUNCTION_ARGS) {
  const std::optional<int> order = compare_flat(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1));
  if (!order) return jsonb_cmp(fcinfo);
  assert(sign_of(*order) == sign_of(DatumGetInt32(jsonb_cmp(fcinfo))));
  return Int32GetDatum(*order);
}

}  // namespace

void use_fast_key_order(Oid table) {
  pg::call([&] {
    Relation relation = table_open(table, RowExclusiveLock);
    List* indexes = RelationGetIndexList(relation);
    for (int i = 0; i < list_length(indexes); ++i) {
      Relation index = index_open(list_nth_oid(indexes, i), RowExclusiveLock);
      if (index->rd_rel->relkind == RELKIND_INDEX && index->rd_rel->relam == BTREE_AM_OID &&
          index_getprocid(index, 1, BTORDER_PROC) == F_JSONB_CMP) {
        index_getprocinfo(index, 1, BTORDER_PROC)->fn_addr = compare_keys;
      }
      index_close(index, RowExclusiveLock);
    }
    list_free(indexes);
    table_close(relation, NoLock);
  });
}

}  // namespace cdc::history
