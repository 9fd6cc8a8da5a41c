// Converts a row of MySQL values to Datums of their natural types (types.h). The copy and the binlog stream share it,
// so that both give the same bytes for the same value.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "worker/binlog/value.h"
#include "worker/schema/table.h"
#include "worker/values/row.h"

namespace cdc::values {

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

  // The inverse, used to look a row up in MySQL. Nothing if the Datum may stand for a value that was replaced.
  std::optional<binlog::Value> to_value(std::size_t column, Datum datum, binlog::Arena& arena) const;

  Datum to_jsonb(const Row& row) const;  // an object by column name, without the absent ones

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cdc::values
