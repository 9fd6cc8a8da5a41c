// Parses the text of a constant default into the Value that a row image would hold. If it does not parse, the result is
// nullopt and the caller refetches the row, which is slower but always right.
#include "worker/values/defaults.h"

#include <arpa/inet.h>

#include <array>
#include <string>

#include "worker/binlog/arena.h"
#include "worker/schema/alter.h"
#include "worker/schema/numbers.h"
#include "worker/source/error.h"
#include "worker/source/fields.h"
#include "worker/values/labels.h"

namespace cdc::values {
namespace {

using binlog::Value;
using schema::Type;

// For the types whose default is written as SELECT gives their values.
std::optional<Value> parse_as_selected(const schema::Column& column, const std::string& text, binlog::Arena& arena) {
  try {
    return source::parse_field(column, text, arena);
  } catch (const source::Error&) {
    return std::nullopt;
  }
}

std::optional<Value> parse_address(const std::string& text, bool is_v6, binlog::Arena& arena) {
  std::array<char, 16> bytes{};
  if (inet_pton(is_v6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data()) != 1) return std::nullopt;
  return binlog::Bytes{binlog::keep_in(arena, {bytes.data(), is_v6 ? bytes.size() : 4})};
}

std::optional<Value> parse_constant(const schema::Column& column, std::string text, binlog::Arena& arena) {
  switch (column.type) {
    case Type::kTinyInt:
    case Type::kSmallInt:
    case Type::kMediumInt:
    case Type::kInt:
    case Type::kBigInt:
    case Type::kYear:
    case Type::kDecimal:
    case Type::kFloat:
    case Type::kDouble:
    case Type::kDate:
    case Type::kDateTime:
    case Type::kTimestamp:
    case Type::kTime:
      return parse_as_selected(column, text, arena);
    case Type::kBit:
      return schema::parse_number<std::uint64_t>(text);
    case Type::kChar:
    case Type::kVarChar:
    case Type::kText:
      return binlog::Utf8{binlog::keep_in(arena, text)};
    case Type::kEnum:
    case Type::kSet:
      return label_value(column, text);
    case Type::kBinary:
      text.resize(column.length, '\0');
      [[fallthrough]];
    case Type::kVarBinary:
    case Type::kBlob:
      return binlog::Bytes{binlog::keep_in(arena, text)};
    case Type::kUuid:
      std::erase(text, '-');
      return parse_as_selected(column, text, arena);
    case Type::kInet4:
    case Type::kInet6:
      return parse_address(text, column.type == Type::kInet6, arena);
    case Type::kJson:
    case Type::kGeometry:
    case Type::kVector:
      break;
  }
  return std::nullopt;
}

// What a NOT NULL column without a default gets.
std::optional<Value> implicit_value(const schema::Column& column, binlog::Arena& arena) {
  if (column.type == Type::kEnum) return std::uint64_t{1};  // also where the first label is not known
  if (column.type == Type::kJson) return binlog::JsonText{"null"};
  const std::optional<schema::Default> initial = schema::initial_value(column);
  return initial ? parse_constant(column, initial->text, arena) : std::nullopt;
}

}  // namespace

std::optional<Value> constant_default(const schema::Column& column, binlog::Arena& arena) {
  if (column.auto_increment || column.generated != schema::Generated::kNo) return std::nullopt;
  switch (column.default_value.kind) {
    case schema::Default::Kind::kNone:
      return column.nullable ? binlog::Null{} : implicit_value(column, arena);
    case schema::Default::Kind::kNull:
      return binlog::Null{};
    case schema::Default::Kind::kConstant:
      return parse_constant(column, column.default_value.text, arena);
    case schema::Default::Kind::kExpression:
      break;
  }
  return std::nullopt;
}

}  // namespace cdc::values
