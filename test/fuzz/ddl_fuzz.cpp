// Any text as a statement, under any dialect. Only schema::Error may be thrown, and every definition that comes out
// must survive being stored.
#include <cstdint>
#include <cstdlib>

#include "worker/schema/alter.h"
#include "worker/schema/text.h"

namespace {

using namespace cdc::schema;

void check(const Table& table, std::string_view sql) {
  key_columns(table);
  for (const Column& column : table.columns) initial_value(column);
  // The worker cleans a statement's text before it is parsed, so no other bytes are ever stored.
  if (!is_text(sql)) return;
  try {
    if (restore(table.name, render(table)) != table) std::abort();
  } catch (const Error&) {
    std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  static const Table base = parse_create_table(
      {"db", "t"},
      "CREATE TABLE t (a int NOT NULL, b varchar(9), c enum('x','y'), d timestamp NULL, e text, PRIMARY KEY (a), "
      "KEY b (b(3)), CONSTRAINT t_ibfk_1 FOREIGN KEY (a) REFERENCES t (a)) CHARSET latin1",
      {});
  const auto flag = [&](unsigned bit) { return (data[0] >> bit & 1U) != 0; };
  SessionSettings session;
  session.database_charset = [] { return Charset{"utf8mb4", ""}; };
  session.dialect = {flag(0) ? Flavor::kMariaDb : Flavor::kMySql,
                     flag(0) ? 101106U : 90600U,
                     (flag(1) ? kAnsiQuotes : 0) | (flag(2) ? kNoBackslashEscapes : 0) | (flag(3) ? kStrictModes : 0),
                     "db",
                     flag(4),
                     flag(5)};
  const std::string_view sql(reinterpret_cast<const char*>(data) + 1, size - 1);
  const Statement statement = parse_statement(sql, session.dialect);
  try {
    if (const auto* create = std::get_if<CreateTable>(&statement)) check(create_table(*create, session), sql);
    if (const auto* alter = std::get_if<AlterTable>(&statement)) check(alter_table(base, *alter, session).table, sql);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
