// The type table: the one way from a source's value to a Datum, for the copy and the stream alike.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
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

// The name of a source's table or column in a created target: A to Z folded if `lowercase`, and cut to 63 bytes.
// The name of one of PostgreSQL's system columns, such as xmin, gets "_" appended.
std::string natural_name(const std::string& name, bool lowercase);

// What MySQL gives the column where a row names no value (an insert's partial image; the old rows after ADD COLUMN).
// Nothing where only the server can tell: an expression, AUTO_INCREMENT, a generated column.
std::optional<binlog::Value> constant_default(const schema::Column& column, binlog::Arena& arena);

// Converter::convert met an ENUM or SET value whose label the definition lacks. Read the definition again.
class StaleDefinition : public std::runtime_error {
 public:
  StaleDefinition(schema::TableName name, const std::string& reason)
      : std::runtime_error(reason), table(std::move(name)) {}
  schema::TableName table;
};

class Converter {
 public:
  explicit Converter(const schema::Table& table);  // which must outlive it
  ~Converter();

  // Both allocate the Row, and all it points to, in the current memory context. Its parts cannot be freed singly.
  Row convert(std::span<const binlog::Value> values);
  Row convert(std::span<const binlog::Value> values, std::span<const std::size_t> only);  // the rest is kAbsent

  // The way back, to name a row to MySQL. Nothing if the Datum may be a replacement.
  std::optional<binlog::Value> to_value(std::size_t column, Datum datum, binlog::Arena& arena) const;

  Datum to_jsonb(const Row& row) const;  // an object by column name, without the absent ones

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// An object of the row's values and NULLs, each as to_jsonb() gives it. All three have one entry for each column.
Datum to_jsonb(std::span<const std::string> names, std::span<const Oid> types, const Row& row);

Row absent_row(std::size_t columns);  // in the current memory context

// Applies a cell of kJsonPatch to the column's previous jsonb. Nothing if the patch does not fit the document.
std::optional<Datum> apply_json_patch(Datum jsonb, Datum patch);

}  // namespace cdc::apply
