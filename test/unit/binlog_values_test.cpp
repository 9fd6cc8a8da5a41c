// Properties of GTID sets, positions and decoded values, against plain models written here.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <set>

#include "test/unit/json_text.h"
#include "worker/binlog/charset.h"
#include "worker/binlog/decimal.h"
#include "worker/binlog/gtid.h"
#include "worker/binlog/json.h"
#include "worker/binlog/position.h"
#include "worker/binlog/temporal.h"
#include "worker/schema/text.h"

namespace cdc::binlog {
namespace {

using namespace std::string_literals;
using namespace std::string_view_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

int any_below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

void append_big(std::string& out, std::uint64_t value, int width) {
  while (width-- > 0) out.push_back(static_cast<char>(value >> (8 * width)));
}

// Two servers, two tags and few numbers, so that intervals meet.
GtidId nth_id(int n) {
  return {GtidId::Kind::kMySql, {static_cast<std::uint8_t>(n % 2)}, n % 4 < 2 ? "" : "tag", 0, 0, n / 4U + 1};
}

GtidSet set_of(const std::vector<std::uint8_t>& numbers) {
  GtidSet set;
  for (const int n : numbers) set.add(nth_id(n));
  return set;
}

RC_GTEST_PROP(GtidSet, ActsAsASetOfIds, (const std::vector<std::uint8_t>& a, const std::vector<std::uint8_t>& b)) {
  const GtidSet first = set_of(a);
  const GtidSet second = set_of(b);
  const GtidSet difference = first.minus(second);
  GtidSet both = first;
  both.add(second);
  for (int n = 0; n < 256; ++n) {
    const bool in_a = std::ranges::count(a, n) > 0;
    const bool in_b = std::ranges::count(b, n) > 0;
    RC_ASSERT(both.contains(nth_id(n)) == (in_a || in_b));
    RC_ASSERT(difference.contains(nth_id(n)) == (in_a && !in_b));
  }
  RC_ASSERT(both.contains(first));
  RC_ASSERT(second.contains(first) == (both == second));
  RC_ASSERT(GtidSet::parse(both.to_string()) == both);
}

TEST(GtidSet, ReadsWhatServersPrint) {
  const std::string uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
  EXPECT_EQ(GtidSet::parse("3E11FA47-71CA-11E1-9E33-C80AA9429562:7:1-3:Job:2,\n" + uuid + ":4").to_string(),
            uuid + ":1-4:7:job:2");
  EXPECT_TRUE(GtidSet::parse(" ").empty());
  for (const std::string& bad : {uuid + ":0", uuid + ":3-2", uuid + ":tag", uuid + ":", uuid + ":1,0-1-2", "x:1"s,
                                 "1-2"s, "1-2-x"s, "4294967296-1-1"s, uuid + ":9223372036854775807", uuid + ":a b:1"}) {
    EXPECT_THROW(GtidSet::parse(bad), Error) << bad;
  }
}

TEST(GtidSet, TakesMariaDbsLastIdForAllBefore) {
  GtidSet set = GtidSet::parse("7-1-20, 0-1-5");
  EXPECT_EQ(set.flavor(), schema::Flavor::kMariaDb);
  EXPECT_TRUE(set.contains(GtidSet::parse("0-2-4,7-1-20")));
  EXPECT_FALSE(set.contains(GtidSet::parse("0-2-5")));
  EXPECT_FALSE(set.contains(GtidSet::parse("1-1-1")));
  set.add(GtidId{GtidId::Kind::kMariaDb, {}, {}, 0, 2, 6});
  EXPECT_EQ(set.to_string(), "0-2-6,7-1-20");
}

TEST(Position, OrdersFilesByNumber) {
  EXPECT_LT((Position{"b.999999", 900}), (Position{"b.1000000", 4}));
  EXPECT_LT((Position{"b.000001", 4}), (Position{"b.000001", 5}));
  EXPECT_LT(Position{}, (Position{"b.000001", 0}));
  EXPECT_EQ(parse_position("a:b.000002:5000000000"), (Position{"a:b.000002", 5000000000}));
  for (const char* other : {"2031-01-01 10:20", "3e11fa47-71ca-11e1-9e33-c80aa9429562:7", "b.1:", "b.1:-4", "b.1"}) {
    EXPECT_EQ(parse_position(other), std::nullopt) << other;
  }
}

RC_GTEST_PROP(Value, IsUnpackedAsItWasPacked, (std::int64_t n, double d, const std::string& s)) {
  const std::vector<Value> values = {Absent{},      Null{},      n,           static_cast<std::uint64_t>(n),
                                     0.1F,          d,           Decimal{s},  DateTime{2031, 2, 30, 4, 5, 6, 999999},
                                     Timestamp{n},  Time{n},     Bytes{s},    Utf8{s},
                                     JsonBinary{s}, JsonText{s}, JsonPatch{s}};
  const std::string packed = pack(values);
  RC_ASSERT((unpack(packed) == values) == true);
  RC_ASSERT_THROWS_AS(unpack(std::string_view(packed).substr(0, packed.size() - 1)), Error);
}

RC_GTEST_PROP(Decimal, KeepsEveryDigit, (bool negative)) {
  const int precision = 1 + any_below(65);
  const int whole = any_below(precision + 1);
  const int zeros = any_below(precision);
  std::string digits;
  for (int i = 0; i < precision; ++i) digits += static_cast<char>('0' + (i < zeros ? 0 : any_below(10)));
  std::string stored;
  for (int at = 0; at < precision;) {
    const int count = at < whole ? (whole - at - 1) % 9 + 1 : std::min(9, precision - at);
    append_big(stored, std::stoull(digits.substr(at, count)), std::min(4, (count + 1) / 2));
    at += count;
  }
  for (char& byte : stored) byte = static_cast<char>(negative ? ~byte : byte);
  stored[0] ^= '\x80';

  std::string expected = '0' + digits.substr(0, whole) + (whole < precision ? '.' + digits.substr(whole) : "");
  while (expected[0] == '0' && expected.size() > 1 && expected[1] != '.') expected.erase(0, 1);
  if (negative && digits != std::string(precision, '0')) expected.insert(0, 1, '-');
  std::string buffer(decimal_text_size(precision), ' ');
  Cursor in(stored, "test");
  RC_ASSERT(std::string(read_decimal(in, precision, precision - whole, buffer.data())) == expected);
  RC_ASSERT(in.empty());
}

RC_GTEST_PROP(Time, KeepsSignAndFraction, (bool negative)) {
  const int width = any_below(4);
  const int unit = width == 0 ? 1000000 : width == 1 ? 10000 : width == 2 ? 100 : 1;
  const std::int64_t hour = any_below(839), minute = any_below(60), second = any_below(60);
  const std::int64_t fraction = any_below(1000000 / unit);
  const std::int64_t sign = negative ? -1 : 1;
  std::string stored;
  append_big(stored, (0x800000LL << 8 * width) + sign * ((hour << 12 | minute << 6 | second) << 8 * width | fraction),
             3 + width);
  Cursor in(stored, "test");
  RC_ASSERT(read_time(in, 2 * width).microseconds ==
            sign * ((hour * 3600 + minute * 60 + second) * 1000000 + fraction * unit));
}

std::string json_double(double number) {
  std::string document = "\x0b";
  append_little(document, std::bit_cast<std::uint64_t>(number), 8);
  return json_to_text({document});
}

RC_GTEST_PROP(Json, KeepsEveryDouble, (std::uint64_t bits)) {
  const auto number = std::bit_cast<double>(bits * 0x9e3779b97f4a7c15);
  RC_PRE(std::isfinite(number));
  RC_ASSERT(std::strtod(json_double(number).c_str(), nullptr) == number);
}

TEST(Json, PrintsAsMySqlDoes) {
  EXPECT_EQ(json_double(100), "100.0");
  EXPECT_EQ(json_double(-1.5e300), "-1.5e300");
  EXPECT_EQ(json_double(1e-15), "0.000000000000001");
  EXPECT_EQ(json_to_text({"\x0c\x04\"\n\0\x1f"sv}), R"("\"\n\u0000\u001f")");
  EXPECT_EQ(json_to_text({}), "null");
}

// Arrays inside one another, whose elements all point at the one inner array.
std::string nested_arrays(int depth, int elements) {
  std::string inner = "\0\0\4\0"s;
  for (int level = 1; level < depth; ++level) {
    std::string outer;
    append_little(outer, elements, 2);
    append_little(outer, 4 + 3 * elements + inner.size(), 2);
    for (int i = 0; i < elements; ++i) append_little(outer, 2 | (4 + 3 * elements) << 8, 3);
    inner.insert(0, outer);
  }
  return '\2' + inner;
}

TEST(Json, RefusesEndlessDocuments) {
  EXPECT_EQ(json_to_text({nested_arrays(kMaxJsonDepth, 1)}).size(), 2 * kMaxJsonDepth);
  EXPECT_THAT([] { json_to_text({nested_arrays(kMaxJsonDepth + 1, 1)}); }, ThrowsMessage<Error>(HasSubstr("deeper")));
  EXPECT_THAT([] { json_to_text({nested_arrays(90, 2)}); }, ThrowsMessage<Error>(HasSubstr("overlap")));
}

std::vector<JsonStep> steps_of(const std::string& path) {
  return parse_json_patch({"\2"s + static_cast<char>(path.size()) + path}).at(0).path;
}

TEST(Json, ReadsThePathsOfAPatch) {
  using enum JsonStep::Kind;
  EXPECT_EQ(
      steps_of(R"($.é[12]."a.\"\u0001"[last][last-2])"),
      (std::vector<JsonStep>{
          {kKey, "é", 0}, {kIndex, "", 12}, {kKey, "a.\"\1", 0}, {kIndexFromEnd, "", 0}, {kIndexFromEnd, "", 2}}));
  for (const char* bad : {"", "$[", "$[*]", "$.\"a", "$a"}) EXPECT_THROW(steps_of(bad), Error) << bad;
}

std::string convert(const char* charset, std::string_view bytes) {
  Arena arena;
  const Converted converted = CharsetConverter(charset).to_utf8(bytes, arena);
  return std::string(converted.text) + (converted.replaced ? " (replaced)" : "");
}

TEST(Charset, ConvertsAsSelectDoes) {
  EXPECT_EQ(convert("latin1", "\x80\xe9\x81"), "€é\u0081");
  EXPECT_EQ(convert("sjis", "\\\x83\x5c\xb1"), "\\ソｱ");
  EXPECT_EQ(convert("gb18030", "\xc9\xbd\x94\x39\xb4\x38"), "山🌲");
  EXPECT_EQ(convert("utf16", "\xd8\x3c\xdf\x32\0a"sv), "🌲a");
  EXPECT_EQ(convert("swe7", "{"), "ä");
  EXPECT_EQ(convert("cp1250", "\x81"), "? (replaced)");
  EXPECT_EQ(convert("gbk", "a\xc9"), "a\ufffd (replaced)");
  EXPECT_EQ(convert("ucs2", "\xd8\x3c\0a"sv), "\ufffda (replaced)");
  EXPECT_EQ(convert("utf8mb4", "eight ok\0\xc3("sv), "eight ok\ufffd\ufffd( (replaced)");
  EXPECT_EQ(convert("utf8mb4", "a\0 in a word"sv), "a\ufffd in a word (replaced)");
  EXPECT_THROW(CharsetConverter("ebcdic"), Error);
}

TEST(Charset, DoesNotCopyWhatIsRightAlready) {
  Arena none(std::pmr::null_memory_resource());
  EXPECT_EQ(CharsetConverter("utf8mb4").to_utf8("ñ🌲", none).text, "ñ🌲");
  EXPECT_EQ(CharsetConverter("gbk").to_utf8("plain words", none).text, "plain words");
}

RC_GTEST_PROP(Charset, GivesValidTextForAnyBytes, (const std::vector<char>& bytes)) {
  for (std::uint32_t collation = 1; collation < 256; ++collation) {
    const std::string charset(charset_of_collation(collation, schema::Flavor::kMySql));
    if (charset.empty()) continue;
    const std::string text = convert(charset.c_str(), {bytes.data(), bytes.size()});
    RC_ASSERT(schema::is_utf8(text) && text.find('\0') == std::string::npos);
  }
}

}  // namespace
}  // namespace cdc::binlog
