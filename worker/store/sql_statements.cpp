// In every statement `t` is the target and `n` the new rows or keys.
#include "worker/store/sql_statements.h"

#include <algorithm>
#include <vector>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_operator.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace cdc::store {
namespace {

// The type's own equality, which need not be in the search path.
std::string equals(Oid type) {
  const Oid oid = pg::call([&] { return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr; });
  const char* space = pg::call([&] {
    HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(oid));
    if (!HeapTupleIsValid(tuple)) elog(ERROR, "type %u has no equality", type);
    const Oid namespace_oid = reinterpret_cast<Form_pg_operator>(GETSTRUCT(tuple))->oprnamespace;
    ReleaseSysCache(tuple);
    return get_namespace_name(namespace_oid);
  });
  return " OPERATOR(" + pg::quote_name(space) + "." + pg::call([&] { return get_opname(oid); }) + ") ";
}

void add(std::string& list, const char* separator, const std::string& item) {
  if (!list.empty()) list += separator;
  list += item;
}

struct KeySql {
  std::string arrays;    // $1, $2
  std::string names;     // a, b
  std::string narrowed;  // t.a = ANY($1) AND ...: a foreign server is sent this, but no join
  std::string joined;    // t.a = n.a AND ...
};

KeySql key_sql(const TargetInfo& target) {
  KeySql sql;
  for (std::size_t i = 0; i < target.key.size(); ++i) {
    const TargetColumn& column = target.columns[target.key[i]];
    const std::string name = pg::quote_name(column.name);
    const std::string array = "$" + std::to_string(i + 1);
    const std::string compared = "t." + name + equals(column.type.oid);
    add(sql.arrays, ", ", array);
    add(sql.names, ", ", name);
    add(sql.narrowed, " AND ", std::string(compared).append("ANY(").append(array).append(")"));
    add(sql.joined, " AND ", std::string(compared).append("n.").append(name));
  }
  return sql;
}

struct ColumnSql {
  std::string written, new_values, assignments;
  std::string all, moved_values;
};

ColumnSql column_sql(const TargetInfo& target, Relation relation) {
  ColumnSql sql;
  const TupleDesc descriptor = RelationGetDescr(relation);
  for (int number = 1; number <= descriptor->natts; ++number) {
    const Form_pg_attribute attribute = TupleDescAttr(descriptor, number - 1);
    if (attribute->attisdropped || attribute->attgenerated != '\0') continue;
    const std::string name = pg::quote_name(NameStr(attribute->attname));
    const auto column = std::ranges::find(target.columns, number, &TargetColumn::number);
    const bool is_written =
        column != target.columns.end() || number == target.deleted.number || number == target.deleted_at.number;
    add(sql.all, ", ", name);
    add(sql.moved_values, ", ", (is_written ? "n." : "t.") + name);
    if (!is_written) continue;
    add(sql.written, ", ", name);
    add(sql.new_values, ", ", "n." + name);
    if (std::ranges::count(target.key, static_cast<std::size_t>(column - target.columns.begin())) == 0) {
      add(sql.assignments, ", ", std::string(name).append(" = n.").append(name));
    }
  }
  return sql;
}

}  // namespace

SqlStatements make_statements(const TargetInfo& target, Relation relation) {
  const std::string table = pg::relation_name(target.relation);
  const KeySql key = key_sql(target);
  const ColumnSql columns = column_sql(target, relation);
  const bool is_boolean = target.deleted.length == 1;
  const std::string marked = target.has_marks() ? "coalesce(t." + pg::quote_name(target.deleted.name) +
                                                      (is_boolean ? "" : " <> 0") + ", false)"
                                                : "false";
  std::string selected;
  for (const TargetColumn& column : target.columns) selected += "t." + pg::quote_name(column.name) + ", ";
  selected += marked;
  std::string live = "NOT " + marked;
  for (std::size_t i = 0; i < target.constants; ++i) {
    const TargetColumn& column = target.columns[i];
    live += " AND t." + pg::quote_name(column.name) + equals(column.type.oid) + "$" + std::to_string(i + 1);
  }
  const std::string keys = "unnest(" + key.arrays + ")";
  const std::string rows = "unnest($" + std::to_string(target.key.size() + 1) + ") n";
  const std::string matched = " WHERE " + key.narrowed + " AND " + key.joined;

  SqlStatements sql;
  sql.scan = "SELECT " + selected + " FROM " + table + " t WHERE " + live;
  sql.insert = "INSERT INTO " + table + " (" + columns.written + ") OVERRIDING SYSTEM VALUE SELECT " +
               columns.new_values + " FROM unnest($1) n";
  if (target.key.empty()) return sql;
  sql.find = "SELECT " + selected + ", n._cdc_place FROM " + table + " t, " + keys + " WITH ORDINALITY n(" + key.names +
             ", _cdc_place)" + matched;
  // With one key column no join is needed, and a foreign server gets the whole statement.
  sql.remove =
      "DELETE FROM " + table + " t" +
      (target.key.size() == 1 ? " WHERE " + key.narrowed : " USING " + keys + " n(" + key.names + ")" + matched);
  if (!columns.assignments.empty()) {
    sql.update = "UPDATE " + table + " t SET " + columns.assignments + " FROM " + rows + matched;
  }
  sql.move = "WITH old AS (" + sql.remove + " RETURNING t.*) INSERT INTO " + table + " (" + columns.all +
             ") OVERRIDING SYSTEM VALUE SELECT " + columns.moved_values + " FROM (SELECT DISTINCT ON (" + key.names +
             ") * FROM old) t, " + rows + " WHERE " + key.joined;
  return sql;
}

}  // namespace cdc::store
