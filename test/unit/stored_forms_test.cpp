// What 0.1.0 left in the catalog, byte for byte. Nothing in it says which version wrote it, so it must go on meaning
// the same. Never change an expected value here to make a test pass.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "worker/binlog/value.h"
#include "worker/schema/table.h"
#include "worker/schema/text.h"

namespace cdc {
namespace {

using testing::ElementsAre;

TEST(StoredForms, EveryKindOfValueInAKey) {
  using namespace binlog;
  const std::vector<std::pair<Value, std::string_view>> forms{
      {Absent{}, "00"},
      {Null{}, "01"},
      {std::int64_t{-2}, "02feffffffffffffff"},
      {std::uint64_t{258}, "030201000000000000"},
      {1.5F, "040000c03f"},
      {1.5, "05000000000000f83f"},
      {Decimal{"-1.50"}, "06050000002d312e3530"},
      {DateTime{2000, 1, 2, 3, 4, 5, 6}, "07d007010203040506000000"},
      {Timestamp{1}, "080100000000000000"},
      {Time{-1}, "09ffffffffffffffff"},
      {Bytes{"\xe9"}, "0a01000000e9"},
      {Utf8{"é"}, "0b02000000c3a9"},
      {JsonBinary{"ab", true}, "0c02000000616201"},
      {JsonText{"1"}, "0d0100000031"},
      {JsonPatch{"ab"}, "0e020000006162"},
  };
  for (const auto& [value, bytes] : forms) {
    const std::string packed = pack({&value, 1});
    EXPECT_EQ(schema::hex(packed), bytes);
    EXPECT_TRUE(unpack(packed) == std::vector<Value>{value}) << bytes;
  }
}

TEST(StoredForms, ADefinition) {
  using namespace schema;
  const Table table = restore({"db", "t"}, R"sql(CREATE TABLE `t` (
  `id` bigint unsigned AUTO_INCREMENT NOT NULL,
  `code` varchar(9) CHARSET 'latin1' COLLATE 'latin1_bin' NULL DEFAULT NULL,
  `e` enum('a','it''s') CHARSET 'latin1' NULL DEFAULT 'a',
  `d` decimal(8,2) NULL DEFAULT NULL,
  `at` datetime(3) NULL DEFAULT ('current_timestamp(3)'),
  `g` int AS () STORED NULL,
  PRIMARY KEY `PRIMARY` (`id`),
  UNIQUE KEY `u` (`code`(3),`d`),
  KEY `code` (`code`),
  CONSTRAINT `t_ibfk_1` FOREIGN KEY (`code`) REFERENCES `db`.`parent` (`code`) ON DELETE CASCADE ON UPDATE SET NULL
) ENGINE 'innodb' CHARSET 'latin1')sql");
  ASSERT_EQ(table.columns.size(), 6U);
  std::vector<std::string> types;
  for (const Column& column : table.columns) types.push_back(column.name + " " + type_text(column));
  EXPECT_THAT(types, ElementsAre("id bigint unsigned", "code varchar(9)", "e enum", "d decimal(8,2)", "at datetime(3)",
                                 "g int"));
  EXPECT_TRUE(table.columns[0].auto_increment);
  EXPECT_FALSE(table.columns[0].nullable);
  EXPECT_EQ(table.columns[1].charset, "latin1");
  EXPECT_EQ(table.columns[1].collation, "latin1_bin");
  EXPECT_THAT(table.columns[2].labels, ElementsAre("a", "it's"));
  EXPECT_EQ(table.columns[2].default_value, (Default{Default::Kind::kConstant, "a"}));
  EXPECT_EQ(table.columns[4].default_value.kind, Default::Kind::kExpression);
  EXPECT_EQ(table.columns[5].generated, Generated::kStored);
  EXPECT_THAT(key_columns(table), ElementsAre(0U));
  ASSERT_EQ(table.foreign_keys.size(), 1U);
  EXPECT_EQ(table.foreign_keys[0].parent, (TableName{"db", "parent"}));
  EXPECT_EQ(table.foreign_keys[0].on_delete, Action::kCascade);
  EXPECT_EQ(table.foreign_keys[0].on_update, Action::kSetNull);
  EXPECT_EQ(table.engine, "innodb");
}

}  // namespace
}  // namespace cdc
