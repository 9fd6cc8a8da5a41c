// Turns a target row into the jsonb of a history record. The result equals to_jsonb() of each value, but is written
// straight in the form that PostgreSQL stores, since that is much of what history costs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/store/relation_info.h"
#include "worker/values/row.h"

namespace cdc::history {

// Writes one jsonb object. The keys must come in jsonb's order: by length, then by bytes.
class ObjectWriter {
 public:
  void begin(std::size_t members);
  void add_key(std::string_view name);  // all of them, before the first value
  void add_null();
  void add_boolean(bool value);
  void add_string(std::string_view text);
  void add_number(Datum numeric);
  bool add_json(Datum jsonb);  // false if it is JSON's null
  Datum finish();              // valid until the next begin()

 private:
  void end_entry(std::uint32_t kind);
  void align();

  std::string bytes_;
  std::size_t entries_ = 0;  // ended so far
  std::size_t data_start_ = 0;
  std::size_t entry_start_ = 0;
};

class RowEncoder {
 public:
  // Encodes only these entries of a row. It needs a transaction, and encode() the settings of use_stable_formats().
  RowEncoder(std::span<const store::TargetColumn> columns, std::span<const std::size_t> entries);

  // Leaves out the values that a partial row lacks. It allocates in the current memory context, and the result lasts
  // until the next call.
  Datum encode(const values::Row& row);

  // About the last row.
  bool was_partial() const { return was_partial_; }
  // An object with the text of each value that its JSON does not give back: JSON's null, -0, an array, and so on.
  std::optional<Datum> exact_texts();

 private:
  enum class Form : std::uint8_t { kInteger, kNumeric, kFloat, kBoolean, kText, kTime, kJsonb, kString, kOther };
  struct Member {
    std::string name;
    std::size_t entry = 0;
    Oid type = 0;  // of a domain, the base type
    Oid output = 0;
    Form form = Form::kOther;
  };

  static Form form_of(Oid type);
  void add_value(const Member& member, Datum value);
  void add_number_or_word(const Member& member, Datum value);

  std::vector<Member> members_;  // in jsonb's order
  ObjectWriter writer_;
  ObjectWriter exact_writer_;
  std::vector<std::pair<std::string_view, std::string_view>> exact_;
  bool was_partial_ = false;
};

// Sets the formats of times, floats and bytes as the worker has them, until the innermost pg::AsRole ends.
void use_stable_formats();

}  // namespace cdc::history
