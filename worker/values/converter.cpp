// Every row of every table passes through here, so a row costs one allocation, and only JSON and vector values call
// into PostgreSQL, each in a pg::call of its own.
#include "worker/values/converter.h"

#include <algorithm>
#include <array>
#include <vector>

#include "worker/binlog/charset.h"
#include "worker/pg/error.h"
#include "worker/values/allocator.h"
#include "worker/values/jsonb.h"
#include "worker/values/labels.h"
#include "worker/values/numbers.h"
#include "worker/values/row_json.h"
#include "worker/values/times.h"
#include "worker/values/to_value.h"
#include "worker/values/types.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <sys/socket.h>
#include <utils/array.h>
#include <utils/date.h>
#include <utils/inet.h>
#include <utils/timestamp.h>
#include <utils/uuid.h>
}

namespace cdc::values {
namespace {

static_assert(sizeof(Datum) == 8, "bigint, timestamps and doubles are taken to be passed by value");

// Longer strings get an allocation of their own.
constexpr std::size_t kLongestShared = 1024;

// What is worked out once for each column.
struct Plan {
  const schema::Column* column = nullptr;
  Oid type = 0;
  bool in_key = false;
  std::optional<binlog::CharsetConverter> charset;
};

// The room in a row's block for a column's value, beside the bytes of a string.
std::size_t fixed_size(const Plan& plan) {
  switch (plan.column->type) {
    case schema::Type::kEnum:
    case schema::Type::kSet:
    case schema::Type::kInet4:
    case schema::Type::kInet6:
      return 24;
    case schema::Type::kBit:
    case schema::Type::kTime:
      return 16;
    case schema::Type::kDecimal:
      return Allocator::aligned(12 + plan.column->length / 2);
    default:
      return plan.type == NUMERICOID ? 16 : 0;
  }
}

// Fills one cell from the alternative of a Value that it is called with.
struct CellWriter {
  const schema::Table& table;
  const Plan& plan;
  std::size_t index;
  Row& row;
  Allocator& memory;
  binlog::Arena& arena;

  void operator()(binlog::Absent /*unused*/) const { set(0, Cell::kAbsent); }
  void operator()(binlog::Null /*unused*/) const { set(0, Cell::kNull); }

  void operator()(std::int64_t value) const {
    if (plan.type == NUMERICOID) return set(numeric_from_integer(value, memory));
    expect(plan.type == INT4OID || plan.type == INT8OID || plan.type == INT2OID);
    set(Int64GetDatum(value));
  }

  void operator()(std::uint64_t value) const {
    if (plan.type == NUMERICOID) return set(numeric_from_integer(value, false, memory));
    if (plan.type == BITOID) return set(bits_from_integer(value, plan.column->length, memory));
    if (plan.type != TEXTOID) return (*this)(static_cast<std::int64_t>(value));
    const std::optional<std::string_view> text = label_text(*plan.column, value, arena);
    if (!text) {
      throw StaleDefinition(table.name, "column " + schema::quote(plan.column->name) + " of " +
                                            schema::display(table.name) + " has a value whose label is not known");
    }
    (*this)(binlog::Utf8{*text});
  }

  void operator()(float value) const { set_as(FLOAT4OID, Float4GetDatum(value)); }
  void operator()(double value) const { set_as(FLOAT8OID, Float8GetDatum(value)); }
  void operator()(binlog::Decimal value) const { set_as(NUMERICOID, numeric_from_digits(value.text, memory)); }

  void operator()(const binlog::DateTime& value) const {
    if (plan.type == DATEOID) {
      const auto days = days_from_2000(value);
      return days ? set(DateADTGetDatum(*days)) : replace_date(DateADTGetDatum(DATEVAL_NOBEGIN));
    }
    expect(plan.type == TIMESTAMPOID);
    const auto time = microseconds_from_2000(value);
    return time ? set(Int64GetDatum(*time)) : replace_date(Int64GetDatum(DT_NOBEGIN));
  }

  void operator()(binlog::Timestamp value) const {
    expect(plan.type == TIMESTAMPTZOID);
    if (value.microseconds == 0) return replace_date(Int64GetDatum(DT_NOBEGIN));
    set(Int64GetDatum(pg::from_unix(value.microseconds)));
  }

  void operator()(binlog::Time value) const {
    auto* interval = memory.take_array<Interval>(1);
    *interval = {.time = value.microseconds, .day = 0, .month = 0};
    set_as(INTERVALOID, pointer_datum(interval));
  }

  void operator()(binlog::Bytes value) const {
    if (plan.charset) return set_text(plan.charset->to_utf8(value.bytes, arena));
    if (plan.type == BYTEAOID) return set(memory.varlena(value.bytes));
    if (plan.type == UUIDOID) return set_uuid(value.bytes);
    if (plan.type == INETOID) return set_address(value.bytes);
    set_vector(value.bytes);
  }

  void operator()(binlog::Utf8 value) const { set_text(binlog::clean_utf8(value.text, arena)); }
  void operator()(binlog::JsonBinary value) const { set_document(make_jsonb(value, arena)); }
  void operator()(binlog::JsonText value) const { set_document(make_jsonb(value, arena)); }

  void operator()(binlog::JsonPatch value) const {
    expect(plan.type == JSONBOID);
    set(memory.varlena(value.bytes), Cell::kJsonPatch);
  }

  void set(Datum datum, Cell cell = Cell::kValue) const {
    row.values[index] = datum;
    row.cells[index] = cell;
  }

  void set_as(Oid type, Datum datum) const {
    expect(plan.type == type);
    set(datum);
  }

  // A Datum of the wrong type would be read as a pointer.
  void expect(bool fits) const {
    if (!fits) [[unlikely]] {
      throw_wrong_type();
    }
  }

  [[noreturn]] void throw_wrong_type() const {
    throw binlog::Error("a value for column " + schema::quote(plan.column->name) + " of " +
                        schema::display(table.name) + " is not of type " + schema::type_text(*plan.column));
  }

  void count_replacement() const {
    ++row.replaced;
    row.key_replaced |= plan.in_key;
  }

  void replace_date(Datum minus_infinity) const {
    ++row.replaced_dates;
    count_replacement();
    set(minus_infinity, plan.column->nullable ? Cell::kNull : Cell::kValue);
  }

  void set_text(binlog::Converted converted) const {
    if (converted.replaced) count_replacement();
    set_as(TEXTOID, memory.varlena(converted.text));
  }

  void set_document(Document document) const {
    if (document.replaced) count_replacement();
    set_as(JSONBOID, document.jsonb);
  }

  void set_uuid(std::string_view bytes) const {
    expect(bytes.size() == UUID_LEN);
    set(pointer_datum(std::copy_n(bytes.data(), UUID_LEN, memory.take(UUID_LEN)) - UUID_LEN));
  }

  void set_address(std::string_view bytes) const {
    expect(bytes.size() == 4 || bytes.size() == 16);
    inet_struct address{};
    address.family = bytes.size() == 4 ? PGSQL_AF_INET : PGSQL_AF_INET6;
    address.bits = static_cast<unsigned char>(bytes.size() * 8);
    std::copy(bytes.begin(), bytes.end(), address.ipaddr);
    set(memory.varlena({reinterpret_cast<const char*>(&address), offsetof(inet_struct, ipaddr) + bytes.size()}));
  }

  void set_vector(std::string_view bytes) const {
    expect(plan.type == FLOAT4ARRAYOID && bytes.size() % sizeof(float) == 0);
    const std::size_t count = bytes.size() / sizeof(float);
    auto* elements = static_cast<Datum*>(arena.allocate((count + 1) * sizeof(Datum)));
    for (std::size_t i = 0; i < count; ++i) {
      float element = 0;
      std::memcpy(&element, &bytes[i * sizeof element], sizeof element);
      elements[i] = Float4GetDatum(element);
    }
    set(pg::call([&] {
      return PointerGetDatum(
          construct_array(elements, static_cast<int>(count), FLOAT4OID, sizeof(float), true, TYPALIGN_INT));
    }));
  }
};

}  // namespace

struct Converter::State {
  explicit State(const schema::Table& definition) : table(definition) {}

  void check_width(std::span<const binlog::Value> values) const {
    if (values.size() == plans.size()) return;
    throw binlog::Error("a row of " + schema::display(table.name) + " has " + std::to_string(values.size()) +
                        " values, not " + std::to_string(plans.size()));
  }

  const schema::Table& table;
  std::vector<Plan> plans;
  std::size_t fixed = 0;  // bytes of a row's block
};

namespace {

// For text on its way into a Datum; most rows fit its first block, which is on the stack.
struct Scratch {
  std::array<char, 2048> first;
  binlog::Arena arena{first.data(), first.size()};
};

}  // namespace

Converter::Converter(const schema::Table& table) : state_(std::make_unique<State>(table)) {
  state_->fixed = row_size(table.columns.size());
  for (const schema::Column& column : table.columns) {
    Plan& plan = state_->plans.emplace_back();
    plan.column = &column;
    plan.type = natural_type(column).oid;
    if (plan.type == TEXTOID) plan.charset.emplace(column.charset);
    state_->fixed += fixed_size(plan);
  }
  for (const std::size_t column : schema::key_columns(table)) state_->plans[column].in_key = true;
}

Converter::~Converter() = default;

Row Converter::convert(std::span<const binlog::Value> values) {
  const State& state = *state_;
  state.check_width(values);
  std::size_t expected = state.fixed;
  for (const binlog::Value& value : values) {
    const auto* string = std::get_if<binlog::Bytes>(&value);
    if (string != nullptr && string->bytes.size() <= kLongestShared) {
      expected += Allocator::aligned(Allocator::kHeader + string->bytes.size());
    }
  }
  Allocator memory(expected);
  Scratch scratch;
  Row row = new_row(values.size(), memory);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::visit(CellWriter{state.table, state.plans[i], i, row, memory, scratch.arena}, values[i]);
  }
  return row;
}

Row Converter::convert(std::span<const binlog::Value> values, std::span<const std::size_t> only) {
  const State& state = *state_;
  state.check_width(values);
  Allocator memory;
  Scratch scratch;
  Row row = absent_row(values.size());
  for (const std::size_t i : only) {
    std::visit(CellWriter{state.table, state.plans.at(i), i, row, memory, scratch.arena}, values[i]);
  }
  return row;
}

std::optional<binlog::Value> Converter::to_value(std::size_t column, Datum datum, binlog::Arena& arena) const {
  return source_value(state_->table.columns.at(column), datum, arena);
}

Datum Converter::to_jsonb(const Row& row) const {
  std::vector<std::string> names;
  std::vector<Oid> types;
  for (const Plan& plan : state_->plans) {
    names.push_back(plan.column->name);
    types.push_back(plan.type);
  }
  return values::to_jsonb(names, types, row);
}

}  // namespace cdc::values
