// MySQL's binary JSON. What comes out equals the server's own text of the document: dates and other opaque values
// become the strings that it prints. Any bad input throws Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/binlog/error.h"
#include "worker/binlog/value.h"

namespace cdc::binlog {

inline constexpr int kMaxJsonDepth = 200;  // MySQL allows 100

// A view is valid only during the call. Keys and strings are meant as UTF-8, but are not checked, and may hold U+0000.
class JsonVisitor {
 public:
  virtual ~JsonVisitor() = default;
  virtual void begin_object(std::size_t members) = 0;
  virtual void key(std::string_view name) = 0;  // by length, then by bytes
  virtual void end_object() = 0;
  virtual void begin_array(std::size_t elements) = 0;
  virtual void end_array() = 0;
  virtual void null() = 0;
  virtual void boolean(bool value) = 0;
  virtual void integer(std::int64_t value) = 0;
  virtual void number(std::string_view text) = 0;  // any other: "18000000000000000001", "4.25", "1.0", "-1e300"
  virtual void string(std::string_view text) = 0;
};

// No bytes at all are the document `null`, as in MySQL.
void visit_json(JsonBinary document, JsonVisitor& visitor);

struct JsonStep {
  enum class Kind { kKey, kIndex, kIndexFromEnd };  // [last] is 0 from the end
  Kind kind = Kind::kKey;
  std::string key;
  std::uint32_t index = 0;
  bool operator==(const JsonStep&) const = default;
};

struct JsonEdit {
  // kInsert adds a member, or an element before the given index; an index past the end appends.
  enum class Operation { kReplace, kInsert, kRemove };
  Operation operation = Operation::kReplace;
  std::vector<JsonStep> path;  // empty for the whole document
  JsonBinary value;            // points into the patch; not for kRemove
};

std::vector<JsonEdit> parse_json_patch(JsonPatch patch);  // to be applied in order

}  // namespace cdc::binlog
