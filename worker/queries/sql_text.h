// The SQL that stages are made of. Every column of a plan has a name of its own, such as _cdc_17, so an expression is
// plain text that means the same in any statement that has its columns, and what it reads can be told from that text.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::queries {

using Column = std::string;
using Columns = std::vector<Column>;
using ColumnSet = std::set<Column>;

inline constexpr std::string_view kColumnPrefix = "_cdc_";
inline constexpr int kUnbounded = 1 << 20;

struct ColumnType {
  Oid oid = 0;  // never a domain, whose constraints would refuse the NULLs of an outer join
  std::int32_t modifier = -1;
  Oid collation = 0;
  int width = kUnbounded;  // the most bytes that a value takes, to tell whether a B-tree can hold it
};
ColumnType make_type(Oid oid, std::int32_t modifier = -1, Oid collation = 0);
std::string type_sql(const ColumnType& type);  // for a column's definition, with the collation
std::string cast_sql(const std::string& sql, const ColumnType& type);
bool is_storable(const ColumnType& type);  // not a pseudo-type, such as record
bool is_hashable(const ColumnType& type);
// Whether strings that look different can be equal, as in citext.
bool is_loose(const ColumnType& type);

struct Value {
  std::string sql;
  ColumnType type;
};

bool is_column(std::string_view sql);
ColumnSet columns_in(std::string_view sql);
// Replaces each $1, $2 and so on that is not quoted.
std::string fill_holes(std::string_view sql, const std::vector<std::string>& fillings);

Columns concat(Columns first, const Columns& second);
std::string list(const std::vector<std::string>& items, std::string_view prefix = "");  // with commas
std::string more(const std::vector<std::string>& items, std::string_view prefix = "");  // a comma before each
std::string all_of(const std::vector<std::string>& conditions);

// Whether the two lists are equal as GROUP BY has it: NULL equals NULL, and search_path plays no part.
std::string same_group(const std::string& one_list, const std::string& other_list);
// A bigint that depends on how the values print. Unlike the types' own hashes it does not confuse 1 with -1.
std::string digest_sql(const Columns& columns);

}  // namespace cdc::queries
