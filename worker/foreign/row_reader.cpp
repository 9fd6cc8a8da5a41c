// Unlike a copy, a scan reads an ENUM or SET by its text: it needs no number to compare with the binlog's, and so no
// list of labels.
#include "worker/foreign/row_reader.h"

#include <utility>

#include "worker/binlog/error.h"
#include "worker/source/fields.h"
#include "worker/transform/expression.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::foreign {
namespace {

using schema::Type;

bool has_labels(const schema::Column& column) { return column.type == Type::kEnum || column.type == Type::kSet; }

std::string field_expression(const schema::Column& column) {
  if (has_labels(column)) return schema::quote(column.name);
  // A view may send a BIT as its bytes or as digits.
  if (column.type == Type::kBit) return "CAST(" + schema::quote(column.name) + " AS UNSIGNED)";
  return source::select_expression(column);
}

// The type of a view's computed column is MySQL's guess, and the Converter would cut a number that does not fit.
void require_in_range(const schema::Column& column, const binlog::Value& value) {
  const Oid type = values::natural_type(column).oid;
  const auto fits = [&](auto number) {
    if (type == INT2OID) return std::in_range<std::int16_t>(number);
    return type == INT4OID ? std::in_range<std::int32_t>(number) : type != INT8OID || std::in_range<int64>(number);
  };
  const auto* with_sign = std::get_if<std::int64_t>(&value);
  const auto* without_sign = std::get_if<std::uint64_t>(&value);
  if ((with_sign == nullptr || fits(*with_sign)) && (without_sign == nullptr || fits(*without_sign))) return;
  throw binlog::Error("a value of column " + schema::quote(column.name) + " is out of range for its type " +
                      schema::type_text(column) + "; give the view's column a wider type with CAST");
}

binlog::Value field_value(const BoundColumn& column, std::string_view field, binlog::Arena& arena) {
  if (field.data() == nullptr) return binlog::Null{};
  if (has_labels(column.remote)) return binlog::Bytes{field};
  if (column.remote.type == Type::kBit) return source::to_number(std::string(field));
  const binlog::Value value = source::parse_field(column.remote, field, arena);
  if (column.in_view) require_in_range(column.remote, value);
  return value;
}

schema::Table bound_table(const Binding& binding) {
  schema::Table table;
  table.name = binding.table.name;
  for (const BoundColumn& column : binding.columns) {
    // This decides whether a zero date becomes NULL or -infinity.
    table.columns.emplace_back(column.remote).nullable = column.remote.nullable && !column.not_null;
  }
  return table;
}

}  // namespace

std::string select_list(const Binding& binding) {
  std::string list;
  for (const BoundColumn& column : binding.columns)
    list += (list.empty() ? "" : ", ") + field_expression(column.remote);
  return list.empty() ? "1" : list;
}

RowReader::RowReader(const Binding& binding, Oid owner)
    : binding_(binding),
      owner_(owner),
      table_(bound_table(binding)),
      converter_(table_),
      parsed_(table_.columns.size()) {
  const pg::InMemory in_own(memory_.get());
  const transform::ExpressionScope scope(owner_);
  for (const BoundColumn& column : binding.columns) {
    const transform::Cast& cast = casts_.emplace_back(column.remote, column.type, column.name, column.time_zone);
    has_casts_ = has_casts_ || !cast.changes_nothing();
    has_users_code_ = has_users_code_ || !cast.is_built_in();
  }
}

void RowReader::read(source::RawRow fields, Datum* values, bool* nulls) {
  if (parsed_.empty()) return;
  binlog::Arena arena;
  for (std::size_t i = 0; i < parsed_.size(); ++i) parsed_[i] = field_value(binding_.columns[i], fields[i], arena);
  const values::Row row = converter_.convert(parsed_);

  std::optional<transform::ExpressionScope> scope;
  if (has_casts_ && (has_users_code_ || !transform::has_default_settings())) scope.emplace(owner_);
  for (std::size_t i = 0; i < parsed_.size(); ++i) {
    const int place = binding_.columns[i].attribute - 1;
    nulls[place] = row.cells[i] != values::Cell::kValue;
    values[place] = casts_[i].changes_nothing() ? row.values[i] : casts_[i].apply(row.values[i], nulls[place]);
  }
}

}  // namespace cdc::foreign
