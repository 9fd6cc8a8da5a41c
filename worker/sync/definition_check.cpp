// Only what decides how a row is decoded and found is compared: the columns, the key and the number of foreign keys.
#include "worker/sync/definition_check.h"

#include <algorithm>

#include "worker/source/tables.h"

namespace cdc::sync {
namespace {

using source::Error;

// SHOW CREATE TABLE prints '?' for some characters of ENUM and SET labels. If no grant covered the column, such a label
// was tracked that way, and is out of date once the real one can be read.
bool is_same_label(const std::string& now, const std::string& tracked) {
  return now == tracked || now == source::kUnknownLabel || tracked.find('?') == std::string::npos;
}

bool has_same_shape(const schema::Table& now, const schema::Table& tracked) {
  const auto is_same = [](const schema::Column& x, const schema::Column& y) {
    return x.name == y.name && x.type == y.type && x.is_unsigned == y.is_unsigned && x.charset == y.charset &&
           std::ranges::equal(x.labels, y.labels, is_same_label);
  };
  return std::ranges::equal(now.columns, tracked.columns, is_same) &&
         schema::key_columns(now) == schema::key_columns(tracked) &&
         now.foreign_keys.size() == tracked.foreign_keys.size();
}

// The fallback for an account whose grants were narrowed to columns after the table was mapped, and which can no longer
// read the whole definition. False if it sees no column.
bool visible_columns_match(source::Connection& connection, const schema::Table& tracked) {
  const auto columns = source::visible_columns(connection, tracked.name);
  return !columns.empty() && std::ranges::all_of(columns, [&](const auto& column) {
    return schema::find_column(tracked, column.second) == column.first;
  });
}

bool sees_the_same(const schema::Table& now, const schema::Table& tracked) {
  std::optional<schema::ColumnGrants> grants = tracked.column_grants;
  if (grants) grants->logged_columns = 0;  // only the stream knows it
  return now.column_grants == grants;
}

}  // namespace

void require_same_definition(source::Connection& connection, const schema::Table& tracked) {
  try {
    const std::optional<source::TableAt> now = source::read_table(connection, tracked.name);
    if (now && now->table.column_grants && !tracked.column_grants) {
      if (visible_columns_match(connection, tracked)) return;
    } else if (now && has_same_shape(now->table, tracked) && sees_the_same(now->table, tracked)) {
      return;
    }
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kDenied && visible_columns_match(connection, tracked)) return;
    throw;
  }
  throw Error(Error::Kind::kChanged, "the source's table has other columns or keys");
}

bool may_be_stale(source::Connection& connection, const schema::Table& tracked, const Error& error) {
  constexpr unsigned kNoSuchColumn = 1054;
  constexpr unsigned kNoSuchIndex = 1176;
  if (error.kind() != Error::Kind::kChanged) return false;
  if (error.code() != kNoSuchColumn && error.code() != kNoSuchIndex) return true;
  const source::TableResult now = source::read_tables(connection, {&tracked.name, 1}).front();
  return !now.found || now.found->table != tracked;
}

}  // namespace cdc::sync
