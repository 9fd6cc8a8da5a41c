#include "worker/follow/surroundings.h"

#include "worker/catalog/ddl_state.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"

namespace cdc::follow {
namespace {

std::optional<schema::Charset> read_charset(const Context& context, const std::string& database) {
  source::Connection& connection = context.connection();
  auto charset = source::database_charset(connection, database);
  if (charset) catalog::note_charset_read(context.source.id, database, context.server, source::binlog_end(connection));
  return charset;
}

}  // namespace

schema::Surroundings surroundings_of(const Context& context, const std::string& database) {
  const auto to_utc = [&context](const std::string& local) -> std::optional<std::string> {
    if (context.time_zone.empty()) return std::nullopt;
    return context.connection().query_value("SELECT DATE_FORMAT(CONVERT_TZ(" + source::literal(local) + ", " +
                                            source::literal(context.time_zone) + ", '+00:00'), '%Y-%m-%d %T')");
  };
  return {context.dialect, [&context, database] { return read_charset(context, database); }, to_utc};
}

}  // namespace cdc::follow
