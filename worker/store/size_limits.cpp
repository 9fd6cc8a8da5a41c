// Only the message text tells these errors apart, so it is compared after translation to the server's lc_messages.
#include "worker/store/size_limits.h"

#include <algorithm>
#include <string>

#include "worker/pg/spi.h"
#include "worker/store/digest_index.h"

#include "worker/pg/postgres.h"

namespace cdc::store {
namespace {

// `format` is PostgreSQL's own, and has no conversion but %zu.
bool has_message(const pg::Error& error, const char* format) {
  if (error.sqlstate != ERRCODE_PROGRAM_LIMIT_EXCEEDED) return false;
  const auto words = [](std::string text) {
    std::erase_if(text, [](char c) { return std::string_view("0123456789%$zu").find(c) != std::string_view::npos; });
    return text;
  };
  return words(error.message) == words(_(format));
}

std::string digest_key_sql(const TargetInfo& target) {
  std::string list;
  for (const std::size_t entry : target.key) {
    const TargetColumn& column = target.columns[entry];
    const std::string digest = entry < target.constants ? "" : digest_sql(column.name, column.type.oid);
    list += (list.empty() ? "" : ", ") + (digest.empty() ? pg::quote_name(column.name) : digest);
  }
  return "CREATE UNIQUE INDEX ON " + target.name + " (" + list + ");";
}

}  // namespace

bool is_row_too_big(const pg::Error& error) { return has_message(error, "row is too big: size %zu, maximum size %zu"); }

bool is_index_entry_too_big(const pg::Error& error) {
  return (error.sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED && !error.constraint_name.empty()) ||
         has_message(error, "index row requires %zu bytes, maximum size is %zu");
}

void explain_size_limit(pg::Error& error, const TargetInfo& target) {
  if (is_row_too_big(error)) {
    error.detail = "A row must fit a page, and PostgreSQL moves only values of 24 bytes or more out of it.";
    error.hint =
        "Map the table to a target of your own with smaller types, such as an enum type for each ENUM, or divide its "
        "columns between two targets with a query for each. Or shorten the row in MySQL, and run: SELECT "
        "mysql_cdc.resync(" +
        pg::quote_text(target.name) + ");";
  } else if (is_index_entry_too_big(error)) {
    const bool is_key = std::ranges::count(target.key_indexes, error.constraint_name) > 0;
    error.hint = "Drop the index, or replace it by a hash index.";
    if (is_key) error.hint = "Drop the index on the key, and run: " + digest_key_sql(target);
    if (error.constraint_name.empty() && !target.key.empty()) {
      error.hint += " If it is the index on the key, replace it by: " + digest_key_sql(target);
    }
  }
}

}  // namespace cdc::store
