// How an SQL function is written in C++. With this in sql/:
//
//   CREATE FUNCTION pause(source text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_pause';
//
// the definition, at global scope and after "worker/pg/postgres.h", is:
//
//   CDC_FUNCTION(cdc_pause) { pause(call.text("source")); }
//
// The body may throw. It runs as the caller, with the caller's settings. Do not declare the function STRICT: a NULL
// where a value is needed is wrong input, and is refused by the argument's name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/spi.h"
#include "worker/pg/types.h"
#include "worker/schema/table.h"

struct FunctionCallInfoBaseData;

namespace cdc::extension {

class Call {
 public:
  // Arguments, by their names in SQL. These raise if the argument is NULL.
  std::string text(std::string_view name) const;  // of any type, as it prints
  bool boolean(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  Oid oid(std::string_view name) const;                       // of a regclass
  schema::TableName table_name(std::string_view name) const;  // of a text of the form db.table
  Datum datum(std::string_view name) const;

  bool is_null(std::string_view name) const;
  std::optional<std::string> optional_text(std::string_view name) const;
  std::optional<bool> optional_boolean(std::string_view name) const;
  std::optional<std::int64_t> optional_integer(std::string_view name) const;
  // Of a text[]. Raises if an element is NULL.
  std::optional<std::vector<std::string>> optional_texts(std::string_view name) const;

  // Results are converted to the function's declared types, as a statement's parameters are. With no result set, the
  // function returns void or NULL.
  void set_result(const pg::Param& value);
  // For RETURNS TABLE, or OUT arguments. The row is copied at once, and a large set spills to disk.
  void add_row(const std::vector<pg::Param>& values);

  static Datum run(FunctionCallInfoBaseData* info, void (*body)(Call&), bool for_any_catalog);

 private:
  explicit Call(FunctionCallInfoBaseData* info);
  std::size_t position(std::string_view name) const;

  FunctionCallInfoBaseData* info_;
  MemoryContext memory_;  // the caller's, for the result
  std::vector<std::string> names_;
  std::vector<Oid> types_;
  Oid result_type_ = 0;
  std::optional<Datum> result_;
};

}  // namespace cdc::extension

#define CDC_FUNCTION(symbol) CDC_DEFINE_FUNCTION(symbol, false)
// For a function that also works before ALTER EXTENSION UPDATE; worker/catalog/version.h says what its SQL may name.
#define CDC_FUNCTION_FOR_ANY_CATALOG(symbol) CDC_DEFINE_FUNCTION(symbol, true)

#define CDC_DEFINE_FUNCTION(symbol, for_any_catalog)                                                           \
  static void symbol##_body(cdc::extension::Call& call);                                                       \
  extern "C" {                                                                                                 \
  PG_FUNCTION_INFO_V1(symbol);                                                                                 \
  Datum symbol(PG_FUNCTION_ARGS) { return cdc::extension::Call::run(fcinfo, symbol##_body, for_any_catalog); } \
  }                                                                                                            \
  static void symbol##_body([[maybe_unused]] cdc::extension::Call& call)
