// The format of an identity, for each entry: one byte, 0 for NULL and 1 for a value; then the value's bytes, preceded
// by a 32-bit length for a varlena. Identities are stored in the catalog, so the format must not change.
#include "worker/store/identity.h"

#include <algorithm>
#include <cassert>
#include <cstring>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"
#include "worker/values/allocator.h"

extern "C" {
#include <access/tupmacs.h>
#include <mb/pg_wchar.h>
#include <utils/datum.h>
}

#include "worker/pg/compat.h"

namespace cdc::store {
namespace {

constexpr int kLongestKeyText = 200;

bool is_known(values::Cell cell) { return cell == values::Cell::kValue || cell == values::Cell::kNull; }

bool is_toasted(Datum value) {
  return VARATT_IS_EXTERNAL(DatumGetPointer(value)) || VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

template <typename F>
void for_identity(const TargetInfo& target, F visit) {
  if (target.key.empty()) {
    for (std::size_t entry = target.constants; entry < target.columns.size(); ++entry) visit(entry);
  }
  for (const std::size_t entry : target.key) {
    if (entry >= target.constants) visit(entry);
  }
}

std::string_view take(std::string_view& rest, std::size_t count) {
  if (count > rest.size()) throw pg::Error(ERRCODE_INTERNAL_ERROR, "a row's identity does not fit its target");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

Datum read_value(const TargetColumn& column, std::string_view& rest) {
  std::uint32_t count = column.length;
  if (column.length < 0) std::memcpy(&count, take(rest, sizeof count).data(), sizeof count);
  const std::string_view bytes = take(rest, count);
  const std::size_t header = column.length < 0 ? VARHDRSZ : 0;
  return pg::call([&] {
    auto* value = static_cast<char*>(palloc(header + count));
    if (header > 0) SET_VARSIZE(value, header + count);
    std::memcpy(value + header, bytes.data(), count);
    return fetch_att(value, column.by_value, column.length);
  });
}

}  // namespace

bool is_whole(const TargetInfo& target, const values::Row& row) {
  return std::all_of(row.cells, row.cells + target.columns.size(), is_known);
}

bool has_key(const TargetInfo& target, const values::Row& row) {
  return std::ranges::all_of(target.key, [&](std::size_t entry) { return is_known(row.cells[entry]); });
}

bool same_value(const TargetColumn& column, Datum a, Datum b) {
  if (a == b) return true;
  // Compare only the low `length` bytes: the rest may be sign-extended or zero, depending on what made the Datum.
  if (column.by_value) return column.length < 8 && (a ^ b) << (64 - 8 * column.length) == 0;
  if (column.length == -1 && !is_toasted(a) && !is_toasted(b))
    return values::varlena_bytes(a) == values::varlena_bytes(b);
  return pg::call([&] { return datum_image_eq(a, b, false, column.length); });
}

bool same_entry(const TargetInfo& target, const values::Row& a, const values::Row& b, std::size_t entry) {
  assert(entry < target.columns.size());
  return a.cells[entry] == b.cells[entry] && (a.cells[entry] != values::Cell::kValue ||
                                              same_value(target.columns[entry], a.values[entry], b.values[entry]));
}

bool same_key(const TargetInfo& target, const values::Row& a, const values::Row& b) {
  return std::ranges::all_of(target.key, [&](std::size_t entry) { return same_entry(target, a, b, entry); });
}

bool same_row(const TargetInfo& target, const values::Row& a, const values::Row& b) {
  for (std::size_t entry = 0; entry < target.columns.size(); ++entry) {
    if (!same_entry(target, a, b, entry)) return false;
  }
  return true;
}

values::Row copy_entries(const TargetInfo& target, const values::Row& row) {
  const std::size_t count = target.columns.size();
  values::Row copy = row;
  copy.values = pg::call([&] { return static_cast<Datum*>(palloc(count * (sizeof(Datum) + sizeof(values::Cell)))); });
  copy.cells = reinterpret_cast<values::Cell*>(copy.values + count);
  std::copy_n(row.values, count, copy.values);
  std::copy_n(row.cells, count, copy.cells);
  return copy;
}

values::Row copy_values(const TargetInfo& target, const values::Row& row) {
  const values::Row copy = copy_entries(target, row);
  pg::call([&] {
    for (std::size_t entry = 0; entry < target.columns.size(); ++entry) {
      const TargetColumn& column = target.columns[entry];
      if (copy.cells[entry] != values::Cell::kValue) continue;
      Datum& value = copy.values[entry];
      value = column.length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
                                  : datumCopy(value, column.by_value, column.length);
    }
  });
  return copy;
}

void append_identity(const TargetInfo& target, const values::Row& row, std::string& out) {
  for_identity(target, [&](std::size_t entry) {
    const TargetColumn& column = target.columns[entry];
    const Datum value = row.values[entry];
    out.push_back(row.cells[entry] == values::Cell::kValue ? '\1' : '\0');
    if (row.cells[entry] != values::Cell::kValue) return;
    if (column.by_value) {
      Datum stored = 0;
      store_att_byval(&stored, value, column.length);
      out.append(reinterpret_cast<const char*>(&stored), column.length);
    } else if (column.length > 0) {
      out.append(DatumGetPointer(value), column.length);
    } else {
      const std::string_view bytes = values::varlena_bytes(value);
      const auto count = static_cast<std::uint32_t>(bytes.size());
      out.append(reinterpret_cast<const char*>(&count), sizeof count).append(bytes);
    }
  });
}

void read_identity(const TargetInfo& target, std::string_view identity, values::Row& row) {
  for_identity(target, [&](std::size_t entry) {
    const bool is_null = take(identity, 1)[0] == '\0';
    row.cells[entry] = is_null ? values::Cell::kNull : values::Cell::kValue;
    row.values[entry] = is_null ? 0 : read_value(target.columns[entry], identity);
  });
}

std::string describe_key(const TargetInfo& target, const values::Row& row) {
  std::string names;
  std::string values;
  for (const std::size_t entry : target.key) {
    const TargetColumn& column = target.columns[entry];
    const char* separator = names.empty() ? "" : ", ";
    names.append(separator).append(column.name);
    values.append(separator);
    if (row.cells[entry] == values::Cell::kValue && column.plain_output != 0) {
      const char* text = pg::call([&] { return OidOutputFunctionCall(column.plain_output, row.values[entry]); });
      values.append(text, pg_mbcliplen(text, static_cast<int>(std::strlen(text)), kLongestKeyText));
    } else {
      values.append(row.cells[entry] == values::Cell::kNull ? "null" : "?");
    }
  }
  return "(" + names + ")=(" + values + ")";
}

}  // namespace cdc::store
