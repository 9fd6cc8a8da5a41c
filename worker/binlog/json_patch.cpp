// The edits of a partial JSON update. The server prints each path itself, so it has no spaces and no wildcards.

#include "worker/binlog/cursor.h"
#include "worker/binlog/json.h"
#include "worker/schema/numbers.h"

namespace cdc::binlog {
namespace {

bool accept(Cursor& in, std::string_view token) {
  if (!in.rest().starts_with(token)) return false;
  in.skip(token.size());
  return true;
}

std::uint32_t to_number(Cursor digits, int base) {
  if (const auto number = schema::parse_number<std::uint32_t>(digits.rest(), base)) return *number;
  digits.fail("a number is expected");
}

char read_escape(Cursor& in) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (accept(in, "u")) {
    const std::uint32_t code = to_number(in.part(4), 16);
    if (code >= 0x80) in.fail("it escapes a character that needs no escape");
    return static_cast<char>(code);
  }
  const std::size_t letter = kLetters.find(static_cast<char>(in.u8()));
  if (letter == std::string_view::npos) in.fail("an escape is not known");
  return kMeanings[letter];
}

std::string read_key(Cursor& in) {
  if (!accept(in, "\"")) return std::string(in.bytes(std::min(in.rest().find_first_of(".["), in.size())));
  std::string key;
  while (!accept(in, "\"")) key += accept(in, "\\") ? read_escape(in) : static_cast<char>(in.u8());
  return key;
}

JsonStep read_index(Cursor& in) {
  Cursor index = in.part(in.rest().find(']'));
  in.skip(1);
  if (index.rest() == "last") return {JsonStep::Kind::kIndexFromEnd, {}, 0};
  const bool from_end = accept(index, "last-");
  return {from_end ? JsonStep::Kind::kIndexFromEnd : JsonStep::Kind::kIndex, {}, to_number(index, 10)};
}

std::vector<JsonStep> parse_path(std::string_view text) {
  Cursor in(text, "JSON path");
  if (!accept(in, "$")) in.fail("it does not start with $");
  std::vector<JsonStep> steps;
  while (!in.empty()) {
    if (steps.size() == kMaxJsonDepth) in.fail("it has more than " + std::to_string(kMaxJsonDepth) + " steps");
    if (accept(in, ".")) {
      steps.push_back({JsonStep::Kind::kKey, read_key(in), 0});
    } else if (accept(in, "[")) {
      steps.push_back(read_index(in));
    } else {
      in.fail("a step starts with neither . nor [");
    }
  }
  return steps;
}

}  // namespace

std::vector<JsonEdit> parse_json_patch(JsonPatch patch) {
  Cursor in(patch.bytes, "partial JSON update");
  std::vector<JsonEdit> edits;
  while (!in.empty()) {
    const std::uint8_t operation = in.u8();
    if (operation > static_cast<int>(JsonEdit::Operation::kRemove)) in.fail("an operation is not known");
    JsonEdit& edit = edits.emplace_back();
    edit.operation = static_cast<JsonEdit::Operation>(operation);
    edit.path = parse_path(in.packed_bytes());
    if (edit.operation != JsonEdit::Operation::kRemove) edit.value = {in.packed_bytes()};
  }
  return edits;
}

}  // namespace cdc::binlog
