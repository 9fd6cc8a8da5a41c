// A row event's body is the number of columns, a bitmap of those in each image, and the rows. An image is a bitmap of
// which of its columns are NULL, and the values of the others.
#include "worker/binlog/rows.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <new>
#include <type_traits>
#include <utility>

#include "worker/binlog/compression.h"
#include "worker/binlog/cursor.h"
#include "worker/binlog/decimal.h"
#include "worker/binlog/temporal.h"

namespace cdc::binlog {
namespace {

using Encoding = Field::Encoding;

constexpr const char* kWhat = "row event";

bool bit(std::string_view bitmap, std::size_t index) { return (bitmap[index / 8] >> (index % 8) & 1) != 0; }

std::string_view read_bitmap(Cursor& in, std::size_t bits) { return in.bytes((bits + 7) / 8); }

std::string_view read_string(Cursor& in, const Field& field) { return in.bytes(in.little(field.width)); }

std::string_view read_padded(Cursor& in, const Field& field, Arena& arena) {
  const std::string_view logged = read_string(in, field);
  if (logged.size() == field.padded_size) return logged;
  if (logged.size() > field.padded_size) in.fail("a value is longer than its column");
  char* padded = static_cast<char*>(arena.allocate(field.padded_size, 1));
  std::fill(std::ranges::copy(logged, padded).out, padded + field.padded_size, '\0');
  return {padded, field.padded_size};
}

Value read_value(Cursor& in, const Field& field, Arena& arena) {
  switch (field.encoding) {
    case Encoding::kSigned:
      return in.little_signed(field.width);
    case Encoding::kUnsigned:
      return in.little(field.width);
    case Encoding::kYear: {
      const std::int64_t since_1900 = in.u8();
      return since_1900 == 0 ? 0 : 1900 + since_1900;
    }
    case Encoding::kBit:
      return in.big(field.width);
    case Encoding::kFloat:
      return std::bit_cast<float>(in.u32());
    case Encoding::kDouble:
      return std::bit_cast<double>(in.u64());
    case Encoding::kDecimal: {
      char* buffer = static_cast<char*>(arena.allocate(decimal_text_size(field.precision), 1));
      return Decimal{read_decimal(in, field.precision, field.scale, buffer)};
    }
    case Encoding::kDate:
      return read_date(in);
    case Encoding::kDateTime:
      return read_datetime(in, field.scale);
    case Encoding::kTimestamp:
      return read_timestamp(in, field.scale);
    case Encoding::kTime:
      return read_time(in, field.scale);
    case Encoding::kOldDateTime:
      return read_old_datetime(in, field.scale);
    case Encoding::kOldTimestamp:
      return read_old_timestamp(in, field.scale);
    case Encoding::kOldTime:
      return read_old_time(in, field.scale);
    case Encoding::kString:
      return Bytes{read_string(in, field)};
    case Encoding::kPadded:
      return Bytes{read_padded(in, field, arena)};
    case Encoding::kCompressed:
      return Bytes{expand_column(read_string(in, field), arena)};
    case Encoding::kJson:
      return JsonBinary{read_string(in, field), field.bare_doubles};
  }
  in.fail("a column has no known encoding");
}

// One bit for each JSON column of the table, be it in the image or not. Empty if no value is a patch.
std::string_view read_patch_bitmap(Cursor& in, const TableLayout& layout) {
  constexpr std::uint64_t kPartialJson = 1;
  const std::uint64_t options = in.packed();
  if (options > kPartialJson) in.fail("its value options " + std::to_string(options) + " are not known");
  if (options == 0) return {};
  return read_bitmap(in, std::ranges::count(layout.fields, Encoding::kJson, &Field::encoding));
}

}  // namespace

RowReader::RowReader(const TableLayout& layout, const Rows& rows)
    : layout_(&layout), kind_(rows.kind), partial_json_(rows.partial_json) {
  assert(layout.column_count <= layout.fields.size());
  Cursor in(rows.body, kWhat);
  const std::uint64_t count = in.packed();
  if (count != layout.fields.size()) {
    in.fail("it has " + std::to_string(count) + " columns, but its table map " + std::to_string(layout.fields.size()));
  }
  const auto read_columns = [&](Image& image) {
    image.bitmap = read_bitmap(in, count);
    for (std::size_t i = 0; i < count; ++i) image.count += bit(image.bitmap, i) ? 1 : 0;
  };
  if (kind_ != Rows::Kind::kInsert) read_columns(before_);
  if (kind_ != Rows::Kind::kDelete) read_columns(after_);
  // A minimal image of INSERT INTO t VALUES () takes no bytes. No server logs two of them in one event.
  has_empty_row_ = before_.count + after_.count == 0;
  if (has_empty_row_ && (kind_ != Rows::Kind::kInsert || !in.empty())) in.fail("it has rows without columns");
  rest_ = in.rest();
}

bool RowReader::full_images() const {
  for (std::size_t i = 0; i < layout_->fields.size(); ++i) {
    if (layout_->fields[i].column == Field::kSkipped) continue;
    if (kind_ != Rows::Kind::kInsert && !bit(before_.bitmap, i)) return false;
    if (kind_ != Rows::Kind::kDelete && !bit(after_.bitmap, i)) return false;
  }
  return true;
}

bool RowReader::next(std::span<Value> before, std::span<Value> after, Arena& arena) {
  if (rest_.empty() && !std::exchange(has_empty_row_, false)) return false;
  if (kind_ != Rows::Kind::kInsert) read_image(before_, false, before, arena);
  if (kind_ != Rows::Kind::kDelete) read_image(after_, partial_json_, after, arena);
  return true;
}

void RowReader::read_image(const Image& image, bool may_patch, std::span<Value> values, Arena& arena) {
  if (values.size() < layout_->column_count) throw std::logic_error("a row is decoded into too few values");
  Cursor in(rest_, kWhat);
  const std::string_view patches = may_patch ? read_patch_bitmap(in, *layout_) : std::string_view();
  const std::string_view nulls = read_bitmap(in, image.count);
  std::size_t column = 0;
  std::size_t present = 0;
  std::size_t json_column = 0;
  Value skipped;
  for (const Field& field : layout_->fields) {
    Value& value = field.column == Field::kSkipped ? skipped : values[field.column];
    const bool is_patch = !patches.empty() && field.encoding == Encoding::kJson && bit(patches, json_column++);
    if (!bit(image.bitmap, column++)) {
      value = Absent{};
    } else if (bit(nulls, present++)) {
      value = Null{};
    } else if (is_patch) {
      value = JsonPatch{read_string(in, field)};
    } else {
      // Built in place, since copying a variant that was just written in parts stalls the processor.
      static_assert(std::is_trivially_destructible_v<Value>);
      new (&value) Value(read_value(in, field, arena));
    }
  }
  rest_ = in.rest();
}

}  // namespace cdc::binlog
