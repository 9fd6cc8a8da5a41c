// The expressions read a virtual slot, into which load() puts only the columns that they use.
#include "worker/transform/query.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"
#include "worker/transform/expression.h"
#include "worker/values/types.h"

#include "worker/pg/compat.h"

extern "C" {
#include <executor/executor.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
}

namespace cdc::transform {
namespace {

ExprContext* make_context(const schema::Table& table) {
  TupleDesc columns = pg::call([&] { return CreateTemplateTupleDesc(static_cast<int>(table.columns.size())); });
  AttrNumber number = 0;
  for (const schema::Column& column : table.columns) {
    const values::PgType type = values::natural_type(column);
    pg::call([&] { TupleDescInitEntry(columns, ++number, nullptr, type.oid, type.modifier, 0); });
  }
  return pg::call([&] {
    ExprContext* context = CreateStandaloneExprContext();
    context->ecxt_scantuple = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(columns, &TTSOpsVirtual));
    return context;
  });
}

// `column` is the name of the output column, or null for the WHERE clause.
void add_error_context(void* column) {
  if (column == nullptr) {
    errcontext("WHERE of the mapping's query");
  } else {
    errcontext("column \"%s\" of the mapping's query", static_cast<const char*>(column));
  }
}

// Call it within pg::call, which restores error_context_stack after an error.
Datum evaluate(ExprState* expression, ExprContext* context, const char* column, bool* is_null) {
  ErrorContextCallback callback{error_context_stack, add_error_context, const_cast<char*>(column)};
  error_context_stack = &callback;
  const Datum result = ExecEvalExpr(expression, context, is_null);
  error_context_stack = callback.previous;
  return result;
}

}  // namespace

RowQuery::RowQuery(const std::string& query, const schema::Table& table, bool lowercase)
    : parsed_(parse_query(query, table, lowercase)), context_(make_context(table)) {
  for (std::size_t i = 0; i < parsed_.outputs.size(); ++i) {
    Output& output = outputs_.emplace_back();
    output.state = compile(parsed_.outputs[i]);
    pg::call([&] { get_typlenbyval(parsed_.shape.columns[i].type.oid, &output.length, &output.by_value); });
  }
  filter_ = compile(parsed_.filter);
}

ExprState* RowQuery::compile(const QueryExpression& expression) {
  built_in_ = built_in_ && transform::is_built_in(expression.node);
  return pg::call([&] { return ExecInitExpr(reinterpret_cast<Expr*>(expression.node), nullptr); });
}

void RowQuery::load(const QueryExpression& expression, const values::Row& row) {
  assert(can_evaluate(expression, row));
  TupleTableSlot* slot = context_->ecxt_scantuple;
  for (const std::size_t column : expression.reads) {
    slot->tts_values[column] = row.values[column];
    slot->tts_isnull[column] = row.cells[column] != values::Cell::kValue;
  }
}

bool RowQuery::passes(const values::Row& row) {
  if (filter_ == nullptr) return true;
  load(parsed_.filter, row);
  return pg::call([&] {
    bool is_null = false;
    return DatumGetBool(evaluate(filter_, context_, nullptr, &is_null)) && !is_null;
  });
}

values::Cell RowQuery::compute(std::size_t output, const values::Row& row, Datum& value) {
  assert(output < outputs_.size());
  load(parsed_.outputs[output], row);
  const Output& plan = outputs_[output];
  return pg::call([&] {
    bool is_null = false;
    const Datum result = evaluate(plan.state, context_, parsed_.shape.columns[output].name.c_str(), &is_null);
    // The result may be one of the query's constants, or lie in a buffer that the next row uses again.
    value = is_null ? 0 : datumCopy(result, plan.by_value, plan.length);
    return is_null ? values::Cell::kNull : values::Cell::kValue;
  });
}

bool can_evaluate(const QueryExpression& expression, const values::Row& row) {
  return std::all_of(expression.reads.begin(), expression.reads.end(), [&](std::size_t column) {
    return row.cells[column] == values::Cell::kValue || row.cells[column] == values::Cell::kNull;
  });
}

}  // namespace cdc::transform
