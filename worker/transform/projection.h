// Turns a source row into a target row: by the mapping's column pairs or its query, with a route's two constants, and
// with casts to the target's types. Soft-delete marks are added later, by the store.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/values/row.h"
#include "worker/values/types.h"

namespace cdc::transform {

struct QueryColumn {
  std::string name;
  values::PgType type;
  std::optional<std::size_t> copies{};  // the source's column, if it is nothing else
};
struct QueryOutput {
  std::vector<QueryColumn> columns;
  std::vector<std::size_t> key;  // for each column of the source's key, the output column that is it
};
// Has PostgreSQL parse a mapping's query as `owner`, and refuses by name what a continuous query cannot be.
QueryOutput describe_query(const std::string& query, const schema::Table& table, bool lowercase, Oid owner);
// Raises unless the query's FROM names the table. Only a new query is held to that, since a table may be renamed.
void require_query_table(const std::string& query, const schema::TableName& name);

// Raises unless values of the first type can go into a column of the second.
void require_cast(values::PgType from, values::PgType to, const std::string& column);

// Lives across transactions, until the target's definition changes; holds no relation open. The mapping and the
// table must outlive it.
class Projection {
 public:
  Projection(const catalog::Source& source, const catalog::Mapping& mapping, const schema::Table& table,
             Relation target);
  ~Projection();

  // The target's attribute numbers that the mapping writes. Projected Rows have one entry for each.
  std::span<const std::int16_t> attributes() const;
  // Which of those entries are the key, a route's constants first. Empty for a table with no key.
  std::span<const std::size_t> key() const;
  // How many of the first entries are a route's constants: 2 or 0.
  std::size_t constants() const;
  // Whether the cast of that entry can make two values of the source equal.
  bool may_merge_values(std::size_t entry) const;

  enum class Result {
    kRow,         // without a query, absent cells and patches for a jsonb column stay as they are
    kFiltered,    // by the query's WHERE; the key is filled in
    kIncomplete,  // a value is needed that the partial row lacks; the key is filled in
  };
  // `out` is allocated in the current memory context, or shares the memory of `in`.
  Result project(const values::Row& in, values::Row& out);
  // Fills in only the key and the constants. Absent cells of the key stay absent.
  values::Row project_key(const values::Row& in);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cdc::transform
