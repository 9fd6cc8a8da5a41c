// The decoder against binlogs that real servers wrote, whole and damaged.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include <filesystem>
#include <fstream>

#include "test/unit/binlog_transcript.h"

namespace cdc::binlog::testing {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

std::string recording(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(std::filesystem::path(__FILE__).parent_path() / "binlogs" / (name + ".binlog")).rdbuf();
  return bytes.str();
}

Transcript play(const std::string& name) {
  Transcript transcript;
  transcript.play(recording(name));
  return transcript;
}

template <typename Kind>
std::vector<Kind> events_of(std::string_view file) {
  const std::vector<std::string_view> raws = split_file(file);
  const Format format = parse_format(raws.front());
  std::vector<Kind> found;
  for (const std::string_view raw : raws) {
    const Event event = parse_event(strip_checksum(raw, format), format);
    if (const Kind* wanted = std::get_if<Kind>(&event)) found.push_back(*wanted);
  }
  return found;
}

std::string make_event(std::uint8_t type, std::string_view body, std::uint16_t flags = 0) {
  std::string event(4, '\0');
  append_little(event, type, 1);
  append_little(event, 1, 4);
  append_little(event, kHeaderSize + body.size(), 4);
  append_little(event, 0, 4);
  append_little(event, flags, 2);
  return event.append(body);
}

class EveryServer : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Binlog, EveryServer, ::testing::Values("mariadb", "mysql57", "mysql80", "mysql84", "mysql96"));

TEST_P(EveryServer, GivesTheSameRows) {
  const Transcript transcript = play(GetParam());
  EXPECT_THAT(transcript.lines,
              IsSupersetOf({
                  "[] [2155 -128 65535 2563 -8388608 -1000000000.0000000070 4294967295 0.5 -2.25 "
                  "-9223372036854775808 18446744073709551615]",
                  "[] [2031-2-30T0:0:0+0 9999-12-31T23:59:59+0 2031-4-5T6:7:8+9000 @1000002 -3020399000000us "
                  "-70000us 3600000003us]",
                  "[null 'one' 2 x610000 5 'two ' 'three' ''] [null 'one' 2 x610000 5 null 'three' '']",
                  "[] [1 2]",
                  "[] [3 4]",
                  "[1 absent] [absent 5]",
                  "[3 4] [] unchecked",
                  "prepare X'6731',X'62',7",
                  "XA COMMIT X'6731',X'62',7",
                  "rotate binlog.000003:4",
              }));
  EXPECT_THAT(transcript.lines, Not(Contains(ContainsRegex("^unknown|in the definition|adopted"))));
  EXPECT_EQ(transcript.format.checksum, GetParam() != "mysql57");
  EXPECT_EQ(transcript.format.flavor == schema::Flavor::kMariaDb, GetParam() == "mariadb");
}

TEST_P(EveryServer, GivesAStatementItsSettings) {
  const std::string file = recording(GetParam());
  const Query query = events_of<Query>(file).front();
  const schema::Flavor flavor = parse_format(split_file(file).front()).flavor;
  EXPECT_EQ(query.database, "db");
  EXPECT_EQ(query.sql_mode, 1U << 25);
  EXPECT_EQ(charset_of_collation(query.client_collation, flavor), "utf8mb4");
  EXPECT_TRUE(query.foreign_key_checks());
  EXPECT_EQ(query.changed_databases.size(), flavor == schema::Flavor::kMySql ? 1 : 0);
  EXPECT_EQ(events_of<Rows>(file).front().cascades_logged, GetParam() == "mysql96");
}

TEST_P(EveryServer, EndsEachEventWhereTheFileDoes) {
  const std::string file = recording(GetParam());
  std::uint64_t offset = 4;
  for (const std::string_view raw : split_file(file)) {
    offset = offset_after(offset, parse_header(raw));
    EXPECT_EQ(offset, static_cast<std::uint64_t>(raw.end() - file.data()));
  }
}

TEST(Binlog, ReadsMySqlsOwnForms) {
  EXPECT_THAT(play("mysql96").lines,
              IsSupersetOf({
                  R"([] [1 null {"at": "2031-05-06 07:08:09.000000", "a b": "dark", "big": 18000000000000000001, )"
                  R"("day": "2031-05-06", "for": "-11:02:03.500000", "raw": "base64:type15:wN4=", "cost": 4.25, )"
                  R"("list": [1, -70000, true, null, 0.5, 1e15, 1e-16]}])",
                  R"([1 absent absent] [absent absent <=/a b "dim"><-/list/0>])",
                  R"([1 ["a"] ["long enough to be patched", 2]] [1  <=/1 3>])",
                  "[] [null null null null null null null 300000*z]",
                  "gtid 01020304-0506-0708-090a-0b0c0dfe80ff:nightly:300 timed",
                  "[] ['abcd' 'x' 'y']",
              }));
}

TEST(Binlog, ReadsTaggedGtidsInAFileThatIsStillOpen) {
  EXPECT_THAT(play("mysql96-open").lines,
              ElementsAre(StartsWith("after 01020304-0506-0708-090a-0b0c0dfe80ff:nightly:300,")));
  const std::string file = recording("mysql96-open");
  EXPECT_EQ(events_of<PreviousGtids>(file).front().set.to_string(),
            "01020304-0506-0708-090a-0b0c0dfe80ff:nightly:300,8bb3f9f6-0099-11f2-bbde-02fc00000001:1-21");
}

TEST(Binlog, ReadsMariaDbsOwnForms) {
  const Transcript transcript = play("mariadb");
  EXPECT_THAT(
      transcript.lines,
      IsSupersetOf({
          "[] [x6b1d2c3e4f501a6b8c7d9e0f1a2b0000 x20010db8000000000000000000000000 x0a000000 'short' 2000*c 'x']",
          "[] [9999-12-31T23:59:59+0 2031-4-5T6:7:8+9000 @1000000 @1000020 -3020399000000us -70000us]",
          "[300000*z] ['what is left']",
      }));
  for (const char* end : {"X'6731',X'62',7", "X'6731',X'62',7 standalone", "start alter", "commit alter"}) {
    EXPECT_THAT(transcript.lines, Contains(ContainsRegex(std::string("^gtid 0-.* ") + end + "$")));
  }
}

TEST(Binlog, NoticesEveryChangedByteWhereThereAreChecksums) {
  const std::string file = recording("mysql84");
  const Format format = parse_format(split_file(file).front());
  const std::string_view raw = split_file(file).at(3);
  for (std::size_t i = 0; i < raw.size(); ++i) {
    std::string damaged(raw);
    damaged[i] ^= 0x10;
    EXPECT_THROW(strip_checksum(damaged, format), Error) << i;
    EXPECT_THROW(strip_checksum(raw.substr(0, i), format), Error) << i;
  }
}

TEST(Binlog, NamesAnUnknownEventUnlessItMayBeIgnored) {
  EXPECT_EQ(std::get<Unknown>(parse_event(make_event(99, ""), {})).name, "type 99");
  EXPECT_TRUE(std::holds_alternative<Ignorable>(parse_event(make_event(99, "", 0x80), {})));
}

TEST(Binlog, ReadsHeartbeatsAndIncidents) {
  using namespace std::string_view_literals;
  const std::string heartbeat = make_event(41, "\1\5b.001\2\x09\xfe\1\0\0\0\2\0\0\0\0"sv);
  EXPECT_EQ(to_string(std::get<Heartbeat>(parse_event(heartbeat, {})).position), "b.001:8589934593");
  const std::string incident = make_event(26, "\1\0\4lost"sv);
  EXPECT_EQ(std::get<Incident>(parse_event(incident, {})).message, "lost");
}

TEST(Offset, CarriesOnPastFourGigabytes) {
  constexpr std::uint64_t kFour = std::uint64_t{1} << 32;
  EXPECT_EQ(offset_after(kFour - 10, {0, EventType::kXid, 1, 31, 21}), kFour + 21);
  EXPECT_EQ(offset_after(kFour - 31, {0, EventType::kXid, 1, 31, 0}), kFour);
  EXPECT_EQ(offset_after(2 * kFour + 21, {0, EventType::kXid, 1, 31, 500}), 2 * kFour + 500);
  EXPECT_EQ(offset_after(kFour - 10, {0, EventType::kFormatDescription, 1, 122, 126}), kFour - 10);
}

TEST(Offset, CountsEventsThatHaveNoPositionUnlessTheyAreMadeUp) {
  EXPECT_EQ(offset_after(1000, {0, EventType::kTableMap, 1, 50, 0}), 1050);
  EXPECT_EQ(offset_after(1000, {0, EventType::kGtidList, 1, 50, 0, 0x20}), 1000);
  EXPECT_EQ(offset_after(1000, {0, EventType::kFormatDescription, 1, 122, 0}), 1000);
  EXPECT_EQ(offset_after(1000, {0, EventType::kGtidList, 1, 50, 300}), 1000);
}

std::size_t count_events(std::string_view content, std::uint64_t claimed, std::size_t cut = 0) {
  std::string packed(ZSTD_compressBound(content.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), content.data(), content.size(), 1) - cut);
  PayloadReader reader;
  reader.open({true, claimed, packed});
  std::size_t count = 0;
  while (reader.next()) ++count;
  return count;
}

TEST(CompressedTransaction, MustBeWhatItClaims) {
  std::string content;
  for (std::size_t i = 0; i < 3000; ++i) content += make_event(29, std::string(i, 'q'));
  EXPECT_EQ(count_events(content, content.size()), 3000);
  EXPECT_THROW(count_events(content, content.size() - 1), Error);
  EXPECT_THROW(count_events(content, content.size() + 1), Error);
  EXPECT_THROW(count_events(content, content.size(), 1), Error);
  EXPECT_THROW(count_events(content.substr(0, 30), 30), Error);
  EXPECT_THROW(count_events(make_event(40, ""), kHeaderSize), Error);
  const std::string huge = make_event(29, "").replace(9, 4, "\xff\xff\xff\xff");
  EXPECT_THAT([&] { count_events(huge, ~0ULL); }, ThrowsMessage<Error>(HasSubstr("but the limit is")));
}

TEST(CompressedColumn, IsRefusedBeforeItsClaimIsAllocated) {
  Arena arena(std::pmr::null_memory_resource());
  EXPECT_THAT([&] { expand_column("\x84\x7f\xff\xff\xffxyz", arena); }, ThrowsMessage<Error>(HasSubstr("claims more")));
}

// Why the recorded map of a table disagrees with its definition after `change`.
template <typename F>
std::string disagreement(const std::string& server, const std::string& name, F change) {
  Transcript transcript = play(server);
  schema::Table& table = transcript.tables.at(name);
  change(table.columns);
  const std::string file = recording(server);
  const std::vector<TableMap> maps = events_of<TableMap>(file);
  const TableMap& map = *std::ranges::find(maps, name, &TableMap::table);
  const auto layout = make_layout(map, table, transcript.format);
  if (const auto* mismatch = std::get_if<Mismatch>(&layout)) return mismatch->reason;
  return adopt_labels(map, table, transcript.format) ? "adopted " + table.columns.at(2).labels.back() : "";
}

TEST_P(EveryServer, DisagreesWithADefinitionOfAnotherMoment) {
  const std::string& server = GetParam();
  const auto expect = [&](const char* table, bool noticed, const char* reason, auto change) {
    EXPECT_EQ(disagreement(server, table, change), noticed ? reason : "");
  };
  const bool minimal = server != "mysql57";
  const bool full = minimal && server != "mysql80";
  expect("pairs", true, "the table has 1 columns in the definition, but 2 in the binlog",
         [](auto& c) { c.pop_back(); });
  expect("pairs", true, "the table has 3 columns in the definition, but 2 in the binlog", [](auto& c) { c.resize(3); });
  expect("pairs", true, R"(column "v" is bigint in the definition, but int in the binlog)",
         [](auto& c) { c[1].type = schema::Type::kBigInt; });
  expect("numbers", true, R"(column "d" is decimal(20,9) in the definition, but decimal(20,10) in the binlog)",
         [](auto& c) { c[5].scale = 9; });
  expect("numbers", minimal, R"(column "e" is signed in the definition, but unsigned in the binlog)",
         [](auto& c) { c[6].is_unsigned = false; });
  expect("strings", minimal, R"(column "c" has the character set greek in the definition, but latin1 in the binlog)",
         [](auto& c) { c[5].charset = "greek"; });
  expect("pairs", full, R"(column "v" has that name in the definition, but "id" in the binlog)",
         [](auto& c) { std::swap(c[0], c[1]); });
  expect("strings", full, R"(column "s" has the label "c" in the definition, but "a" in the binlog)",
         [](auto& c) { std::swap(c[4].labels[0], c[4].labels[2]); });
  expect("strings", full, "adopted ü", [](auto& c) { c[2].labels[1] = "?"; });
}

}  // namespace
}  // namespace cdc::binlog::testing
