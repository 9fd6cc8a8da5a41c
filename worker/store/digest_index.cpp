// Writes the digest expression, and recognizes it. The two must agree with digest_of(), or rows are not found.
#include "worker/store/digest_index.h"

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/values/allocator.h"
#include "worker/values/extension_types.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/fmgroids.h>
#include <utils/fmgrprotos.h>
#include <utils/rel.h>
}

namespace cdc::store {
namespace {

// The arguments if the node is a call of that function, else null.
List* arguments_of(const void* node, Oid function) {
  const auto* call = static_cast<const FuncExpr*>(node);
  return IsA(node, FuncExpr) && call->funcid == function ? call->args : nullptr;
}

bool is_text(const void* node, std::string_view text) {
  const auto* constant = static_cast<const Const*>(node);
  return IsA(node, Const) && !constant->constisnull && values::varlena_bytes(constant->constvalue) == text;
}

// The attribute whose digest the expression is, or 0.
std::int16_t digested_attribute(const void* expression) {
  const List* digest = arguments_of(expression, F_SHA256);
  if (digest == nullptr) return 0;
  const void* column = linitial(digest);
  if (const List* decode = arguments_of(column, F_DECODE)) {
    const List* replace = arguments_of(linitial(decode), F_REPLACE);
    if (replace == nullptr || !is_text(lsecond(decode), "escape") || !is_text(lsecond(replace), R"(\)") ||
        !is_text(lthird(replace), R"(\\)")) {
      return 0;
    }
    column = linitial(replace);
  }
  if (IsA(column, RelabelType)) column = static_cast<const RelabelType*>(column)->arg;
  if (!IsA(column, Var)) return 0;
  const auto* variable = static_cast<const Var*>(column);
  return digest_sql("column", variable->vartype).empty() ? std::int16_t{0} : variable->varattno;
}

}  // namespace

std::string digest_sql(const std::string& column, Oid type) {
  if (type == BYTEAOID) return "sha256(" + pg::quote_name(column) + ")";
  if (type != TEXTOID && type != VARCHAROID && !values::is_citext(type)) return {};
  // This gives the text's own bytes. convert_to() would too, but it is not immutable.
  return "sha256(decode(replace(" + pg::quote_name(column) + ", chr(92), chr(92) || chr(92)), 'escape'))";
}

Datum digest_of(Datum value) {
  return pg::call([&] { return DirectFunctionCall1(sha256_bytea, value); });
}

std::vector<IndexColumn> index_columns(Relation index) {
  std::vector<IndexColumn> columns;
  const List* expressions = nullptr;  // with their constants folded
  for (int i = 0, next = 0; i < index->rd_index->indnkeyatts; ++i) {
    IndexColumn& column = columns.emplace_back(IndexColumn{index->rd_index->indkey.values[i]});
    if (column.attribute != 0) continue;
    if (expressions == nullptr) expressions = pg::call([&] { return RelationGetIndexExpressions(index); });
    column.attribute = digested_attribute(list_nth(expressions, next++));
    column.is_digest = column.attribute != 0;
  }
  return columns;
}

}  // namespace cdc::store
