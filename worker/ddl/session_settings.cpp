// Finds the character set and the other session settings under which the source ran a DDL statement.
#include "worker/ddl/session_settings.h"

#include "worker/binlog/charset.h"
#include "worker/catalog/ddl_state.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"

namespace cdc::ddl {
namespace {

std::optional<schema::Charset> read_charset(const Context& context, const std::string& database,
                                            const binlog::Position& used_at) {
  source::Connection& connection = context.connection();
  auto charset = source::database_charset(connection, database);
  if (charset)
    catalog::note_charset_read(context.source.id, database, context.server, used_at, source::binlog_end(connection));
  return charset;
}

// The event has only the id of the session's choice.
std::optional<std::string> default_collation(const Context& context, const std::string& charset) {
  constexpr std::uint16_t kMySqlBuiltIn = 255;  // utf8mb4_0900_ai_ci
  const schema::Flavor flavor = context.dialect.flavor;
  for (const std::uint16_t id : context.dialect.default_collations) {
    if (id == kMySqlBuiltIn || binlog::charset_of_collation(id, flavor) != charset) continue;
    const std::string names = flavor == schema::Flavor::kMariaDb
                                  ? "full_collation_name FROM information_schema.collation_character_set_applicability"
                                  : "collation_name FROM information_schema.collations";
    const source::Rows rows = context.connection().query("SELECT " + names + " WHERE id = " + std::to_string(id));
    if (rows.empty()) throw schema::Error("the source does not know collation " + std::to_string(id));
    return rows.front().at(0);
  }
  return std::nullopt;
}

}  // namespace

schema::SessionSettings session_settings_of(const Context& context, const std::string& database,
                                            const binlog::Position& defined_at) {
  const auto to_utc = [&context](const std::string& local) -> std::optional<std::string> {
    if (context.time_zone.empty()) return std::nullopt;
    return context.connection().query_value("SELECT DATE_FORMAT(CONVERT_TZ(" + source::literal(local) + ", " +
                                            source::literal(context.time_zone) + ", '+00:00'), '%Y-%m-%d %T')");
  };
  return {context.dialect, [&context, database, defined_at] { return read_charset(context, database, defined_at); },
          to_utc, [&context](const std::string& charset) { return default_collation(context, charset); }};
}

}  // namespace cdc::ddl
