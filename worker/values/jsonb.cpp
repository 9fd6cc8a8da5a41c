// Building a jsonb allocates much more than the result, so it is done in a scratch context and the result copied out.
#include "worker/values/jsonb.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <span>
#include <string>

#include "worker/binlog/charset.h"
#include "worker/binlog/json.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/values/allocator.h"
#include "worker/values/numbers.h"

#include "worker/pg/compat.h"

extern "C" {
#include <utils/fmgrprotos.h>
#include <utils/jsonb.h>
#include <utils/memutils.h>
}

namespace cdc::values {
namespace {

std::string_view key_of(const JsonbPair& pair) {
  return {pair.key.val.string.val, static_cast<std::size_t>(pair.key.val.string.len)};
}

bool key_before(const JsonbPair& a, const JsonbPair& b) {
  return std::pair(key_of(a).size(), key_of(a)) < std::pair(key_of(b).size(), key_of(b));
}

// jsonb orders keys as MySQL does, but a replacement can move a key or make two equal. The last then wins, as in text.
void order_keys(JsonbValue& object) {
  const std::span pairs(object.val.object.pairs, object.val.object.nPairs);
  if (std::adjacent_find(pairs.begin(), pairs.end(), std::not_fn(key_before)) == pairs.end()) return;
  std::reverse(pairs.begin(), pairs.end());
  std::stable_sort(pairs.begin(), pairs.end(), key_before);
  const auto end = std::unique(pairs.begin(), pairs.end(), std::not_fn(key_before));
  object.val.object.nPairs = static_cast<int>(end - pairs.begin());
}

// Builds the JsonbValue tree for JsonbValueToJsonb. It calls nothing that can longjmp.
class TreeBuilder final : public binlog::JsonVisitor {
 public:
  explicit TreeBuilder(binlog::Arena& arena) : arena_(arena) {}

  JsonbValue* root() { return &root_; }
  bool replaced() const { return replaced_; }

  void begin_object(std::size_t members) override {
    JsonbValue& object = add(jbvObject);
    object.val.object.nPairs = 0;
    object.val.object.pairs = memory_.take_array<JsonbPair>(members);
    open_.at(depth_++) = &object;
  }
  void key(std::string_view name) override {
    assert(depth_ > 0 && open_[depth_ - 1]->type == jbvObject);
    auto& object = open_[depth_ - 1]->val.object;
    JsonbPair& pair = object.pairs[object.nPairs++];
    pair.key.type = jbvString;
    set_string(pair.key, name);
  }
  void end_object() override { order_keys(*open_[--depth_]); }
  void begin_array(std::size_t elements) override {
    JsonbValue& array = add(jbvArray);
    array.val.array.nElems = 0;
    array.val.array.elems = memory_.take_array<JsonbValue>(elements);
    array.val.array.rawScalar = false;
    open_.at(depth_++) = &array;
  }
  void end_array() override {
    assert(depth_ > 0 && open_[depth_ - 1]->type == jbvArray);
    --depth_;
  }
  void null() override { add(jbvNull); }
  void boolean(bool value) override { add(jbvBool).val.boolean = value; }
  void integer(std::int64_t value) override { add_number(numeric_from_integer(value, memory_)); }
  void number(std::string_view text) override { add_number(numeric_from_digits(text, memory_)); }
  void string(std::string_view text) override { set_string(add(jbvString), text); }

 private:
  JsonbValue& add(jbvType type) {
    JsonbValue* value = &root_;
    if (depth_ > 0) {
      auto& parent = *open_[depth_ - 1];
      value = parent.type == jbvArray ? &parent.val.array.elems[parent.val.array.nElems++]
                                      : &parent.val.object.pairs[parent.val.object.nPairs - 1].value;
    }
    value->type = type;
    return *value;
  }

  void add_number(Datum numeric) { add(jbvNumeric).val.numeric = reinterpret_cast<Numeric>(DatumGetPointer(numeric)); }

  void set_string(JsonbValue& value, std::string_view bytes) {
    const binlog::Converted clean = binlog::clean_utf8(bytes, arena_);
    replaced_ |= clean.replaced;
    value.val.string.val = memory_.take(clean.text.size() + 1);
    value.val.string.len = static_cast<int>(clean.text.size());
    std::copy(clean.text.begin(), clean.text.end(), value.val.string.val);
  }

  binlog::Arena& arena_;
  Allocator memory_{2048};
  JsonbValue root_{};
  std::array<JsonbValue*, binlog::kMaxJsonDepth + 1> open_;  // the first `depth_` are set
  std::size_t depth_ = 0;
  bool replaced_ = false;
};

// Runs `make` in a context that is emptied each time, and copies the jsonb that it returns.
template <typename F>
Datum keep_only_result(F make) {
  static MemoryContext scratch =
      pg::call([] { return AllocSetContextCreate(TopMemoryContext, "mysql_cdc jsonb", ALLOCSET_DEFAULT_SIZES); });
  struct Reset {
    ~Reset() { MemoryContextReset(scratch); }
  } const reset;
  const Datum made = [&] {
    const pg::InMemory in_scratch(scratch);
    return make();
  }();
  return Allocator().varlena(varlena_bytes(made));
}

// In JSON's text a backslash always opens an escape, so no parser is needed to find them.
bool replace_escaped_nul(std::span<char> text) {
  constexpr std::string_view kNul = "\\u0000";
  constexpr std::string_view kReplacement = "\\ufffd";
  const std::string_view view(text.data(), text.size());
  bool replaced = false;
  for (std::size_t at = view.find('\\'); at != std::string_view::npos; at = view.find('\\', at + 2)) {
    if (view.substr(at).starts_with(kNul)) {
      std::copy(kReplacement.begin(), kReplacement.end(), &text[at]);
      replaced = true;
    }
  }
  return replaced;
}

}  // namespace

Document make_jsonb(binlog::JsonBinary value, binlog::Arena& arena) {
  Document document;
  document.jsonb = keep_only_result([&] {
    TreeBuilder tree(arena);
    binlog::visit_json(value, tree);
    document.replaced = tree.replaced();
    return pg::call([&] { return PointerGetDatum(JsonbValueToJsonb(tree.root())); });
  });
  return document;
}

Document make_jsonb(binlog::JsonText value, binlog::Arena& arena) {
  Document document;
  document.jsonb = keep_only_result([&] {
    const binlog::Converted clean = binlog::clean_utf8(value.text, arena);
    char* text = Allocator().take(clean.text.size() + 1);
    *std::copy(clean.text.begin(), clean.text.end(), text) = '\0';
    document.replaced = replace_escaped_nul({text, clean.text.size()}) || clean.replaced;
    return pg::call([&] { return DirectFunctionCall1(jsonb_in, CStringGetDatum(text)); });
  });
  return document;
}

}  // namespace cdc::values
