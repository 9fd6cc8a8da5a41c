// The statement of a query event, read under that event's own character set and sql_mode, or as UTF-8 where the
// server wrote the text itself.
#pragma once

#include <string>

#include "worker/binlog/event.h"
#include "worker/schema/statement.h"

namespace cdc::binlog {

struct LoggedStatement {
  std::string sql;       // UTF-8
  bool garbled = false;  // it had bytes that are not text, or the server may have lost characters in it
  schema::Dialect dialect;
  schema::Statement statement;
};
LoggedStatement read_statement(const Query& query, const Format& format, const schema::Dialect& server);

}  // namespace cdc::binlog
