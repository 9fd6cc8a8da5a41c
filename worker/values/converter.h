// The one way from a source's value to a Datum, for the copy and the stream alike.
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

  // The way back, to name a row to MySQL. Nothing if the Datum may be a replacement.
  std::optional<binlog::Value> to_value(std::size_t column, Datum datum, binlog::Arena& arena) const;

  Datum to_jsonb(const Row& row) const;  // an object by column name, without the absent ones

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cdc::values
