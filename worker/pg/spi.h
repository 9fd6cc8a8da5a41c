// SQL from C++. Values are bound, names are quoted, and each statement sees what was committed before it began.
// The caller chooses the role (role.h), and must be in a transaction.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::pg {

struct Bytea {
  std::string_view bytes;
};

// A statement's parameter. Except for Bytea and Datums, it is passed as text and takes the type that the parser infers
// for it, as an untyped literal does.
class Param {
 public:
  Param(std::nullopt_t);
  Param(bool value);
  Param(int value);
  Param(unsigned value);  // also an Oid, for oid, regclass and regrole
  Param(std::int64_t value);
  Param(std::uint64_t value);
  Param(const char* text);
  Param(std::string_view text);
  Param(const std::string& text);
  Param(const std::vector<std::string>& texts);  // an array
  Param(Bytea value);
  Param(Oid type, Datum value, bool is_null = false);
  template <typename T>
  Param(const std::optional<T>& value) : Param(value ? Param(*value) : Param(std::nullopt)) {}

  // The value as a Datum of that type, allocated in the current memory context unless it was given as a Datum. It must
  // not be NULL.
  Datum as(Oid wanted) const;

  Oid type = 0;  // 0: the value is in `text`, and the parser infers its type
  std::string text;
  Datum datum = 0;
  bool is_null = false;
};

// A row of a result, copied out. NULL reads as empty, 0 or false.
class Record {
 public:
  explicit Record(std::vector<std::optional<std::string>> fields) : fields_(std::move(fields)) {}
  bool is_null(std::size_t i) const { return !fields_.at(i); }
  const std::optional<std::string>& optional(std::size_t i) const { return fields_.at(i); }
  std::string text(std::size_t i) const { return fields_.at(i).value_or(""); }  // of a bytea, its bytes
  std::int64_t integer(std::size_t i) const;
  Oid oid(std::size_t i) const;  // select a regclass or regrole as ::oid
  bool boolean(std::size_t i) const;
  std::vector<std::string> texts(std::size_t i) const;  // of a text[]

 private:
  std::vector<std::optional<std::string>> fields_;
};

// The plan of a statement with parameters is cached for the life of the process, keyed by its text.
std::vector<Record> query(const std::string& sql, const std::vector<Param>& params = {});
std::uint64_t execute(const std::string& sql, const std::vector<Param>& params = {});  // returns the rows processed

// For results of any size. The Datums last until `row` returns, and `row` may run further statements.
void for_each(const std::string& sql, const std::vector<Param>& params,
              const std::function<void(std::span<const Datum> values, std::span<const bool> nulls)>& row);

std::string quote_name(std::string_view identifier);
std::string quote_text(std::string_view text);
std::string relation_name(Oid relation);  // with its schema, quoted

}  // namespace cdc::pg
