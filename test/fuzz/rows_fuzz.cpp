// A row event under any layout that a table map can give: any bytes give rows or an Error.
#include "test/unit/binlog_transcript.h"

namespace cdc::binlog {
namespace {

Field any_field(Cursor& in) {
  using enum Field::Encoding;
  Field field;
  field.encoding = static_cast<Field::Encoding>(in.u8() % (static_cast<int>(kJson) + 1));
  const unsigned choice = in.u8();
  field.width = static_cast<std::uint8_t>(1 + choice % (field.encoding < kString ? 8 : 4));
  field.precision = static_cast<std::uint8_t>(1 + choice % 65);
  field.scale = static_cast<std::uint8_t>(in.u8() % (field.encoding == kDecimal ? field.precision + 1 : 7));
  field.padded_size = static_cast<std::uint16_t>(choice);
  return field;
}

void decode(Cursor in) {
  const unsigned choice = in.u8();
  TableLayout layout;
  for (unsigned count = 1 + in.u8() % 12; count > 0; --count) layout.fields.push_back(any_field(in));
  layout.column_count = layout.fields.size() - choice % 2;
  Rows rows;
  rows.kind = static_cast<Rows::Kind>(choice % 3);
  rows.partial_json = choice > 127;
  rows.body = in.rest();
  std::vector<Value> before(layout.column_count);
  std::vector<Value> after(layout.column_count);
  Arena arena;
  for (RowReader reader(layout, rows); reader.next(before, after, arena); arena.release()) {
    testing::print(unpack(pack(before)));
    testing::print(after);
  }
}

}  // namespace
}  // namespace cdc::binlog

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    cdc::binlog::decode({{reinterpret_cast<const char*>(data), size}, "input"});
  } catch (const cdc::binlog::Error&) {
  }
  return 0;
}
