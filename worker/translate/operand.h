// A translated subexpression with its MySQL type, and MySQL's implicit conversions between those types.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/translate/translate.h"

namespace cdc::translate {

// What MySQL takes a value for. The comments give the type of its SQL.
enum class Kind {
  kNull,
  kBoolean,   // boolean; in MySQL it is the integer 0 or 1
  kInteger,   // an integer type, or numeric if Operand::wide
  kDecimal,   // numeric
  kDouble,    // double precision
  kText,      // text
  kBytes,     // bytea
  kDate,      // date
  kDateTime,  // timestamp
  kInstant,   // timestamptz: a TIMESTAMP, or NOW()
  kTime,      // interval
  kJson,      // jsonb
  kOther,     // a column that can only be tested for NULL, or be part of a key
};

// Which operand's collation decides a comparison: the first in this order.
enum class Coercibility { kExplicit, kColumn, kLiteral };

struct Operand {
  Kind kind = Kind::kNull;
  std::string sql = "NULL";  // needs no parentheses around it
  int scale = 0;             // digits after the point that MySQL shows, of a decimal or of seconds
  int hidden_scale = 0;      // digits that a quotient carries beyond those
  bool is_unsigned = false;
  bool wide = false;  // an integer that may not fit a bigint
  std::string collation{};
  Coercibility coercibility = Coercibility::kLiteral;
  std::optional<std::string> literal{};    // the value of a constant text, byte string or number
  const schema::Column* column = nullptr;  // if it is just that column
};
using Operands = std::vector<Operand>;

// One translation under way.
struct State {
  const Context& context;
  bool immutable = true;
  bool may_raise = false;

  bool mariadb() const { return context.dialect.flavor == schema::Flavor::kMariaDb; }
};

[[noreturn]] void refuse(const std::string& reason);
std::string describe(Kind kind);  // such as "a date"

bool is_number(Kind kind);
bool is_moment(Kind kind);  // a date, with or without a time of day

Operand text_constant(const std::string& text);
Operand bytes_constant(const std::string& bytes);
Operand number_constant(const std::string& digits);
Operand boolean(const std::string& sql);  // adds the parentheses
Operand integer(const std::string& sql);
Operand text_like(const Operand& model, const std::string& sql);  // in the model's collation
std::optional<int> small_constant(const Operand& operand);
std::string join(const Operands& operands, const std::string& separator);

// Each gives what MySQL makes of the operand where it needs such a value, or refuses.
std::string as_condition(State& state, const Operand& operand);
Operand as_number(State& state, const Operand& operand);
Operand parsed_as_number(State& state, const Operand& operand);  // also of any text, as in CAST; raises if it is none
Operand as_integer(State& state, const Operand& operand);        // rounds
Operand as_text(State& state, const Operand& operand);
Operand as_bytes(State& state, const Operand& operand);
Operand as_json(State& state, const Operand& operand);
Operand as_moment(State& state, const Operand& operand, Kind kind);
Operand as_local(State& state, const Operand& operand);  // a kDate stays one, and the rest become kDateTime
Operand as_time(const Operand& operand);

// Converts the results of CASE, COALESCE and the like to one type. Returns an operand of that type, without SQL.
Operand unify(State& state, Operands& operands);

// The operand whose collation holds where these texts meet.
const Operand& collation_leader(const Operands& operands);

// `field` is one of EXTRACT's. A zero date, which the target holds as -infinity, gives 0 as in MySQL.
std::string date_field(const std::string& field, const std::string& sql);
std::string format_moment(const Operand& local, const std::string& format);  // as DATE_FORMAT
std::string cut_fraction(const std::string& sql, Kind kind, int scale);      // of seconds

// columns.cpp
Operand read_column(State& state, const schema::Column& column);
std::string store_in_column(State& state, const Operand& operand, const schema::Column& column);

// operators.cpp
Operand arithmetic(State& state, const std::string& symbol, const Operand& left, const Operand& right);
Operand bitwise(State& state, const std::string& symbol, const Operand& left, const Operand& right);
Operand add_interval(State& state, const Operand& moment, const std::string& symbol, const Operand& count,
                     const std::string& unit);
// Converts operands so that PostgreSQL's = compares them as MySQL's does, and its < too if `ordered`.
Operands comparable(State& state, Operands operands, bool ordered);
std::string comparison_key(State& state, const std::string& sql, const std::string& collation);
Operand like(State& state, const Operand& text, const Operand& pattern, const std::optional<Operand>& escape);
Operand matches(State& state, const Operand& text, const Operand& pattern, const std::string& flags);

// functions.cpp; `name` is in lower case.
Operand call_function(State& state, const std::string& name, Operands arguments);

}  // namespace cdc::translate
