// A mapping's query, ready to be run on one source row at a time.
//
// A RowQuery is built and run in an ExpressionScope, and lives in the memory context in which it was built.
#pragma once

#include <string>
#include <vector>

#include "worker/transform/query_parser.h"

struct ExprContext;
struct ExprState;

namespace cdc::transform {

class RowQuery {
 public:
  RowQuery(const std::string& query, const schema::Table& table, bool lowercase);

  const ParsedQuery& parsed() const { return parsed_; }
  bool is_built_in() const { return built_in_; }

  // These two need a value or NULL in each cell that the expression reads.
  bool passes(const values::Row& row);
  values::Cell compute(std::size_t output, const values::Row& row, Datum& value);  // in the current memory context

 private:
  ExprState* compile(const QueryExpression& expression);
  void load(const QueryExpression& expression, const values::Row& row);

  ParsedQuery parsed_;
  bool built_in_ = true;
  struct Output {
    ExprState* state = nullptr;
    std::int16_t length = 0;
    bool by_value = false;
  };
  std::vector<Output> outputs_;
  ExprState* filter_ = nullptr;
  ExprContext* context_ = nullptr;
};

// Whether the row has every value that the expression reads.
bool can_evaluate(const QueryExpression& expression, const values::Row& row);

}  // namespace cdc::transform
