// The type table: the one way from a source's value to a Datum, for the copy and the stream alike.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "worker/apply/row.h"
#include "worker/binlog/value.h"
#include "worker/schema/table.h"

namespace cdc::apply {

struct PgType {
  Oid oid = 0;
  std::int32_t modifier = -1;
  bool operator==(const PgType&) const = default;
};
PgType natural_type(const schema::Column& column);
std::string type_sql(PgType type);

// What MySQL gives the column where a row names no value (an insert's partial image; the old rows after ADD COLUMN).
// Nothing where only the server can tell: an expression, AUTO_INCREMENT, a generated column.
std::optional<binlog::Value> constant_default(const schema::Column& column, binlog::Arena& arena);

class Converter {
 public:
  explicit Converter(const schema::Table& table);  // which must outlive it
  ~Converter();

  // Both allocate the Row, and all it points to, in the current memory context.
  Row convert(std::span<const binlog::Value> values);
  Row convert(std::span<const binlog::Value> values, std::span<const std::size_t> only);  // the rest is kAbsent

  // The way back, to name a row to MySQL. Nothing if the Datum may be a replacement.
  std::optional<binlog::Value> to_value(std::size_t column, Datum datum, binlog::Arena& arena) const;

  Datum to_jsonb(const Row& row) const;  // an object by column name, without the absent ones

 private:
  struct State;
  std::unique_ptr<State> state_;
};

Row absent_row(std::size_t columns);  // in the current memory context

// Applies a cell of kJsonPatch to the column's previous jsonb. Nothing if the patch does not fit the document.
std::optional<Datum> apply_json_patch(Datum jsonb, Datum patch);

}  // namespace cdc::apply
