// Types as SQL, and reading and writing lists of columns.
#include "worker/queries/sql_text.h"

#include <algorithm>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_type.h>
#include <parser/parse_coerce.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/ruleutils.h>
#include <utils/typcache.h>
}

namespace cdc::queries {
namespace {

constexpr int kNumericWidth = 64;  // MySQL's decimals have at most 65 digits

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Calls `take` for each piece of the text in turn: a quoted string or name, a word, or any other character.
void for_each_token(std::string_view sql, const std::function<void(std::string_view)>& take) {
  const auto is_word = [](char c) { return is_digit(c) || c == '_' || c == '$' || (c >= 'a' && c <= 'z'); };
  for (std::size_t start = 0, end = 0; start < sql.size(); start = end) {
    const char first = sql[start];
    end = start + 1;
    if (first == '\'' || first == '"') {
      end = std::min(sql.find(first, end), sql.size() - 1) + 1;  // a doubled quote reads as two pieces
    } else if (is_word(first)) {
      while (end < sql.size() && is_word(sql[end])) ++end;
    }
    take(sql.substr(start, end - start));
  }
}

bool is_numbered(std::string_view word, std::string_view prefix) {
  return word.size() > prefix.size() && word.starts_with(prefix) &&
         std::ranges::all_of(word.substr(prefix.size()), is_digit);
}

}  // namespace

ColumnType make_type(Oid oid, std::int32_t modifier, Oid collation) {
  return pg::call([&] {
    ColumnType type{getBaseTypeAndTypmod(oid, &modifier), modifier, collation, kUnbounded};
    if (type.collation == InvalidOid) type.collation = get_typcollation(type.oid);
    if (const int length = get_typlen(type.oid); length > 0) type.width = length;
    if (type.oid == NUMERICOID) type.width = kNumericWidth;
    if (const int most = type_maximum_size(type.oid, modifier); most > 0) type.width = most;
    return type;
  });
}

std::string type_sql(const ColumnType& type) {
  return pg::call([&] {
    char* name = format_type_with_typemod(type.oid, type.modifier);
    if (type.collation == get_typcollation(type.oid)) return name;
    return psprintf("%s COLLATE %s", name, generate_collation_name(type.collation));
  });
}

std::string cast_sql(const std::string& sql, const ColumnType& type) {
  return "CAST(" + sql + " AS " + pg::call([&] { return format_type_with_typemod(type.oid, -1); }) + ")";
}

bool is_storable(const ColumnType& type) {
  return pg::call([&] { return get_typtype(type.oid); }) != TYPTYPE_PSEUDO;
}

bool is_hashable(const ColumnType& type) {
  return pg::call([&] { return lookup_type_cache(type.oid, TYPECACHE_HASH_EXTENDED_PROC)->hash_extended_proc; }) != 0;
}

bool is_loose(const ColumnType& type) {
  return pg::call([&] {
    const Oid element = get_element_type(type.oid);
    const Oid oid = element != InvalidOid ? element : type.oid;
    if (TypeCategory(oid) != TYPCATEGORY_STRING || type.collation == InvalidOid) return false;
    return oid >= FirstNormalObjectId || !get_collation_isdeterministic(type.collation);
  });
}

bool is_column(std::string_view sql) { return is_numbered(sql, kColumnPrefix); }

ColumnSet columns_in(std::string_view sql) {
  ColumnSet columns;
  for_each_token(sql, [&](std::string_view token) {
    if (is_column(token)) columns.emplace(token);
  });
  return columns;
}

std::string fill_holes(std::string_view sql, const std::vector<std::string>& fillings) {
  std::string filled;
  for_each_token(sql, [&](std::string_view token) {
    if (!is_numbered(token, "$")) {
      filled += token;
      return;
    }
    const std::string& filling = fillings.at(std::stoul(std::string(token.substr(1))) - 1);
    filled += is_column(filling) ? filling : "(" + filling + ")";
  });
  return filled;
}

Columns concat(Columns first, const Columns& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string more(const std::vector<std::string>& items, std::string_view prefix) {
  std::string text;
  for (const std::string& item : items) text.append(", ").append(prefix).append(item);
  return text;
}

std::string list(const std::vector<std::string>& items, std::string_view prefix) {
  return items.empty() ? "" : more(items, prefix).substr(2);
}

std::string all_of(const std::vector<std::string>& conditions) {
  std::string text;
  for (const std::string& condition : conditions) text += (text.empty() ? "(" : " AND (") + condition + ")";
  return text.empty() ? "true" : text;
}

std::string same_group(const std::string& one_list, const std::string& other_list) {
  return one_list.empty() ? "true" : "record_eq(ROW(" + one_list + "), ROW(" + other_list + "))";
}

std::string digest_sql(const Columns& columns) {
  return columns.empty() ? "0::bigint" : "hashtextextended(ROW(" + list(columns) + ")::text COLLATE \"C\", 0)";
}

}  // namespace cdc::queries
