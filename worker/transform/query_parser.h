// Parses a mapping's query with PostgreSQL's parser, over the columns of a source table. Any construct that would make
// a result row depend on more than one source row is rejected with an error that names it. Call it in an
// ExpressionScope.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/transform/projection.h"

struct Node;

namespace cdc::transform {

// Planned, in the current memory context. Its variables are the table's columns, in their natural types.
struct QueryExpression {
  Node* node = nullptr;
  std::vector<std::size_t> reads;     // the table's columns
  std::optional<std::size_t> copies;  // the column, if the expression is nothing else
};

struct ParsedQuery {
  QueryOutput shape;
  std::vector<QueryExpression> outputs;  // one for each column of the shape
  QueryExpression filter;                // its node is null without a WHERE
};

ParsedQuery parse_query(const std::string& query, const schema::Table& table, bool lowercase);

}  // namespace cdc::transform
