// Turns the expressions of an analyzed query back into SQL, with chosen parts replaced.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "worker/queries/sql_text.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <nodes/parsenodes.h>
}

namespace cdc::queries {

template <typename T>
Node* as_node(T* node) {
  return reinterpret_cast<Node*>(node);
}

template <typename T>
std::vector<T*> items_of(const List* items) {
  std::vector<T*> all;
  for (int i = 0; i < list_length(items); ++i) all.push_back(static_cast<T*>(list_nth(items, i)));
  return all;
}

// Called for each node, outermost first. It must replace every Var, SubLink and WindowFunc.
using Replace = std::function<std::optional<std::string>(Node*)>;
// The text means the same under the safe search_path, which must be in force.
std::string deparse(Node* expression, const Replace& replace);

ColumnType type_of(Node* expression);
std::string function_sql(Oid function);  // with its schema
std::string operator_sql(Oid op);
std::string operator_schema_sql(Oid op);
std::string builtin_operator_name(Oid op);        // empty unless it is in pg_catalog
std::string builtin_function_name(Oid function);  // the same

bool has_subquery(Node* expression);

// The parts of a condition that AND joins. What all arms of an OR have in common is such a part.
std::vector<Node*> conjuncts_of(Node* condition);

// Calls `visit` for each node, outermost first, and goes into those for which it returns true. A Query is a node too.
void walk(Node* node, const std::function<bool(Node*)>& visit);

}  // namespace cdc::queries
