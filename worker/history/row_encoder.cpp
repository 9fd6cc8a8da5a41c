// A jsonb object is a count, one JEntry for each key and each value, the keys' bytes, and the values' bytes. See
// utils/jsonb.h; pg_upgrade keeps that format from changing.
#include "worker/history/row_encoder.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstring>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/values/allocator.h"
#include "worker/values/numbers.h"
#include "worker/values/row_json.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_type.h>
#include <parser/parse_coerce.h>
#include <utils/builtins.h>
#include <utils/datetime.h>
#include <utils/json.h>
#include <utils/jsonb.h>
#include <utils/lsyscache.h>
}

namespace cdc::history {
namespace {

constexpr std::size_t kWord = sizeof(std::uint32_t);

std::uint32_t word_at(std::string_view bytes, std::size_t index) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data() + index * kWord, kWord);
  return word;
}

// NaN and the infinities have both high bits of the header set.
bool is_finite_numeric(Datum numeric) {
  std::uint16_t header = 0;
  std::memcpy(&header, values::varlena_bytes(numeric).data(), sizeof header);
  return (header & 0xC000) != 0xC000;
}

const char* output_text(Oid function, Datum value) {
  return pg::call([&] { return OidOutputFunctionCall(function, value); });
}

}  // namespace

void ObjectWriter::begin(std::size_t members) {
  bytes_.assign((2 + 2 * members) * kWord, '\0');
  const auto header = static_cast<std::uint32_t>(members | JB_FOBJECT);
  std::memcpy(&bytes_[kWord], &header, kWord);
  entries_ = 0;
  data_start_ = entry_start_ = bytes_.size();
}

void ObjectWriter::end_entry(std::uint32_t kind) {
  assert((2 + entries_) * kWord < data_start_);
  if (bytes_.size() > JENTRY_OFFLENMASK) {
    throw pg::Error(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "row is too large for history",
                    "A record holds the row as one jsonb value, of at most 256 MB.",
                    "Run: SELECT mysql_cdc.alter_table(target, history => false);");
  }
  const auto entry = static_cast<std::uint32_t>(kind | (entries_ % JB_OFFSET_STRIDE == 0
                                                            ? (bytes_.size() - data_start_) | JENTRY_HAS_OFF
                                                            : bytes_.size() - entry_start_));
  std::memcpy(&bytes_[(2 + entries_++) * kWord], &entry, kWord);
  entry_start_ = bytes_.size();
}

void ObjectWriter::align() { bytes_.resize(INTALIGN(bytes_.size())); }

void ObjectWriter::add_key(std::string_view name) { add_string(name); }
void ObjectWriter::add_null() { end_entry(JENTRY_ISNULL); }
void ObjectWriter::add_boolean(bool value) { end_entry(value ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE); }

void ObjectWriter::add_string(std::string_view text) {
  bytes_ += text;
  end_entry(JENTRY_ISSTRING);
}

void ObjectWriter::add_number(Datum numeric) {
  const std::string_view digits = values::varlena_bytes(numeric);
  align();
  const std::size_t start = bytes_.size();
  bytes_.append(VARHDRSZ, '\0').append(digits);
  SET_VARSIZE(&bytes_[start], VARHDRSZ + digits.size());
  end_entry(JENTRY_ISNUMERIC);
}

bool ObjectWriter::add_json(Datum jsonb) {
  std::string_view bytes = values::varlena_bytes(jsonb);
  std::uint32_t kind = JENTRY_ISCONTAINER;
  // A scalar is stored as an array of one element.
  if ((word_at(bytes, 0) & JB_FSCALAR) != 0) {
    kind = word_at(bytes, 1) & JENTRY_TYPEMASK;
    bytes.remove_prefix(2 * kWord);
  }
  if (kind == JENTRY_ISCONTAINER || kind == JENTRY_ISNUMERIC) align();
  bytes_ += bytes;
  end_entry(kind);
  return kind != JENTRY_ISNULL;
}

Datum ObjectWriter::finish() {
  assert((2 + entries_) * kWord == data_start_);
  SET_VARSIZE(bytes_.data(), bytes_.size());
  return values::pointer_datum(bytes_.data());
}

RowEncoder::Form RowEncoder::form_of(Oid type) {
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
      return Form::kInteger;
    case NUMERICOID:
      return Form::kNumeric;
    case FLOAT4OID:
    case FLOAT8OID:
      return Form::kFloat;
    case BOOLOID:
      return Form::kBoolean;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
      return Form::kText;
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return Form::kTime;
    case JSONBOID:
      return Form::kJsonb;
    default:
      break;
  }
  const bool has_own_json = pg::call([&] {
    Oid cast = InvalidOid;
    return type == JSONOID || type_is_array(type) || type_is_rowtype(type) ||
           (type >= FirstNormalObjectId &&
            find_coercion_pathway(JSONOID, type, COERCION_EXPLICIT, &cast) == COERCION_PATH_FUNC);
  });
  return has_own_json ? Form::kOther : Form::kString;
}

RowEncoder::RowEncoder(std::span<const store::TargetColumn> columns, std::span<const std::size_t> entries) {
  for (const std::size_t entry : entries) {
    Member member{.name = columns[entry].name, .entry = entry};
    pg::call([&] {
      bool is_varlena = false;
      member.type = getBaseType(columns[entry].type.oid);
      getTypeOutputInfo(member.type, &member.output, &is_varlena);
    });
    member.form = form_of(member.type);
    members_.push_back(std::move(member));
  }
  std::ranges::sort(members_, {},
                    [](const Member& member) { return std::pair(member.name.size(), std::string_view(member.name)); });
}

Datum RowEncoder::encode(const values::Row& row) {
  const auto is_known = [&](const Member& member) {
    return row.cells[member.entry] == values::Cell::kValue || row.cells[member.entry] == values::Cell::kNull;
  };
  const auto known = static_cast<std::size_t>(std::ranges::count_if(members_, is_known));
  was_partial_ = known != members_.size();
  exact_.clear();
  writer_.begin(known);
  for (const Member& member : members_) {
    if (is_known(member)) writer_.add_key(member.name);
  }
  for (const Member& member : members_) {
    if (row.cells[member.entry] == values::Cell::kValue) add_value(member, row.values[member.entry]);
    if (row.cells[member.entry] == values::Cell::kNull) writer_.add_null();
  }
  return writer_.finish();
}

void RowEncoder::add_value(const Member& member, Datum value) {
  switch (member.form) {
    case Form::kInteger: {
      const std::int64_t number = member.type == INT2OID   ? DatumGetInt16(value)
                                  : member.type == INT4OID ? DatumGetInt32(value)
                                                           : DatumGetInt64(value);
      values::Allocator memory;
      return writer_.add_number(values::numeric_from_integer(number, memory));
    }
    case Form::kNumeric:
      return is_finite_numeric(value) ? writer_.add_number(value) : add_number_or_word(member, value);
    case Form::kFloat:
      return add_number_or_word(member, value);
    case Form::kBoolean:
      return writer_.add_boolean(DatumGetBool(value));
    case Form::kText:
      return writer_.add_string(values::varlena_bytes(value));
    case Form::kTime: {
      std::array<char, MAXDATELEN + 1> text{};
      return writer_.add_string(pg::call([&] { return JsonEncodeDateTime(text.data(), value, member.type, nullptr); }));
    }
    case Form::kJsonb:
      if (!writer_.add_json(value)) exact_.emplace_back(member.name, "null");
      return;
    case Form::kString:
      return writer_.add_string(output_text(member.output, value));
    case Form::kOther: {
      values::Cell cell = values::Cell::kValue;
      const Datum object = values::to_jsonb({&member.name, 1}, {&member.type, 1}, {&value, &cell});
      const char* name = member.name.c_str();
      writer_.add_json(
          pg::call([&] { return DirectFunctionCall2(jsonb_object_field, object, CStringGetTextDatum(name)); }));
      exact_.emplace_back(member.name, output_text(member.output, value));
    }
  }
}

void RowEncoder::add_number_or_word(const Member& member, Datum value) {
  const char* text = output_text(member.output, value);
  if (std::strpbrk(text, "Nn") != nullptr) return writer_.add_string(text);  // NaN or Infinity
  if (std::strcmp(text, "-0") == 0) exact_.emplace_back(member.name, text);
  writer_.add_number(pg::call([&] {
    return DirectFunctionCall3(numeric_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
  }));
}

std::optional<Datum> RowEncoder::exact_texts() {
  if (exact_.empty()) return std::nullopt;
  exact_writer_.begin(exact_.size());
  for (const auto& [name, text] : exact_) exact_writer_.add_key(name);
  for (const auto& [name, text] : exact_) exact_writer_.add_string(text);
  return exact_writer_.finish();
}

void use_stable_formats() {
  static constexpr std::array<std::pair<const char*, const char*>, 7> kFormats{{{"timezone", "UTC"},
                                                                                {"datestyle", "ISO, MDY"},
                                                                                {"intervalstyle", "postgres"},
                                                                                {"extra_float_digits", "1"},
                                                                                {"bytea_output", "hex"},
                                                                                {"array_nulls", "on"},
                                                                                {"jit", "off"}}};
  assert(InSecurityRestrictedOperation());
  for (const auto& [name, value] : kFormats) pg::set_scoped(name, value);
}

}  // namespace cdc::history
