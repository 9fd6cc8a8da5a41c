// Converts a value for a target column of another type. PostgreSQL's assignment casts round and truncate silently, so
// after each step that could lose data the result is cast back, and must equal the input.
//
// A Cast is built and applied in an ExpressionScope, and lives in the memory context in which it was built.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "worker/pg/error.h"
#include "worker/values/types.h"

struct ExprContext;
struct ExprState;
struct FmgrInfo;
struct Node;

namespace cdc::transform {

class Cast {
 public:
  // Both raise if no lossless conversion exists. `column` is the name for errors.
  Cast(values::PgType from, values::PgType to, std::string column);
  // For the values of a source column, in their natural type. `time_zone` is the mapping's setting.
  Cast(const schema::Column& source, values::PgType to, std::string column, std::string time_zone);

  void set_hint(std::string hint) { hint_ = std::move(hint); }  // for a value that does not fit

  bool changes_nothing() const { return steps_.empty() && domain_ == 0; }
  bool is_built_in() const { return built_in_; }
  // Whether two values can come out equal, as '1' and '01' do as integers. Neither is cut, so neither is refused.
  bool may_merge_values() const { return may_merge_; }

  // Errors name the column. The result is in the current memory context, or is the value itself.
  Datum apply(Datum value, bool is_null);

 private:
  struct Step {
    std::function<Datum(Datum)> rewrite{};  // if set, this is the whole step
    Oid from = 0;
    ExprState* forward = nullptr;
    ExprState* back = nullptr;  // null: the result compares with the value as it is
    FmgrInfo* equal = nullptr;  // null: nothing can be lost
  };
  enum class Loss { kNone, kPossible };

  void plan_all();
  void plan(values::PgType from, Oid to);
  void plan_from_text(Oid to);
  void convert(Oid from, Oid to, Loss loss);
  void add(Oid from, Node* forward, Node* back, Loss loss);
  ExprState* compile(Node* expression);
  Datum evaluate(ExprState* expression, Datum value) const;
  Datum apply_step(const Step& step, Datum value) const;
  [[noreturn]] void refuse() const;

  values::PgType from_;
  values::PgType to_;
  std::string column_;
  std::optional<schema::Type> mysql_type_;
  bool is_json_ = false;
  std::string time_zone_;
  std::string hint_;
  std::vector<Step> steps_;
  Oid domain_ = 0;
  void* domain_cache_ = nullptr;
  bool built_in_ = true;
  bool may_merge_ = false;
  MemoryContext memory_;
  ExprContext* context_ = nullptr;
};

// Whether a Cast raised this error because its enum type has no label for MySQL's empty ENUM value.
bool lacks_empty_label(const pg::Error& error);

}  // namespace cdc::transform
