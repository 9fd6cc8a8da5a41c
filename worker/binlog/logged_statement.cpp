#include "worker/binlog/logged_statement.h"

#include <utility>

#include "worker/binlog/charset.h"

namespace cdc::binlog {
namespace {

constexpr std::uint32_t kMariaExplicitDefaults = 1U << 24;  // in flags2, since 10.10

schema::Dialect dialect_of(const Query& query, const Format& format, bool lower_case_table_names) {
  const bool explicit_defaults = format.flavor == schema::Flavor::kMariaDb
                                     ? format.version >= 101000 && (query.flags2 & kMariaExplicitDefaults) != 0
                                     : query.explicit_defaults_for_timestamp.value_or(format.version >= 80000);
  return {format.flavor,          format.version,   query.sql_mode, std::string(query.database),
          lower_case_table_names, explicit_defaults};
}

}  // namespace

LoggedStatement read_statement(const Query& query, const Format& format, const schema::Dialect& server) {
  schema::Dialect dialect = dialect_of(query, format, server.lower_case_table_names);
  Arena arena;
  const std::string_view charset = charset_of_collation(query.client_collation, format.flavor);
  const Converted text =
      charset.empty() ? clean_utf8(query.sql, arena) : CharsetConverter(charset).to_utf8(query.sql, arena);
  schema::Statement statement = query.load_data ? schema::Write{} : schema::parse_statement(text.text, dialect);
  return {std::string(text.text), text.replaced, std::move(dialect), std::move(statement)};
}

}  // namespace cdc::binlog
