// jsonb_set and its relatives silently ignore a path that does not exist, so each path is checked here first. A
// document that differs from the source's must be refetched, not half edited.
#include "worker/values/json_patch.h"

#include <algorithm>
#include <cassert>
#include <string>
#include <vector>

#include "worker/binlog/charset.h"
#include "worker/binlog/json.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/values/allocator.h"
#include "worker/values/jsonb.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/array.h>
#include <utils/fmgrprotos.h>
#include <utils/jsonb.h>
}

namespace cdc::values {
namespace {

using Operation = binlog::JsonEdit::Operation;

// One element of a path as jsonb_set takes it, and the value found there, or null.
struct PathElement {
  std::string name;
  const JsonbValue* value = nullptr;
};

std::optional<PathElement> take_step(JsonbContainer* container, const binlog::JsonStep& step, binlog::Arena& arena) {
  if (step.kind == binlog::JsonStep::Kind::kKey) {
    // A key in which characters were replaced by U+FFFD could now equal another member's key.
    if (!JsonContainerIsObject(container) || binlog::clean_utf8(step.key, arena).replaced) return std::nullopt;
    const JsonbValue* value = pg::call([&] {
      return getKeyJsonValueFromContainer(container, step.key.data(), static_cast<int>(step.key.size()), nullptr);
    });
    return PathElement{step.key, value};
  }
  if (!JsonContainerIsArray(container) || JsonContainerIsScalar(container)) return std::nullopt;
  const std::uint32_t size = JsonContainerSize(container);
  const bool from_end = step.kind == binlog::JsonStep::Kind::kIndexFromEnd;
  if (from_end && step.index >= size) return std::nullopt;
  const std::uint32_t index = from_end ? size - 1 - step.index : std::min(step.index, size);
  const JsonbValue* value = pg::call([&] { return getIthJsonbValueFromContainer(container, index); });
  return PathElement{std::to_string(index), value};
}

// The edit's path as a text[], if it fits the document.
std::optional<Datum> resolve_path(Datum jsonb, const binlog::JsonEdit& edit, binlog::Arena& arena) {
  assert(!edit.path.empty());
  JsonbContainer* container = pg::call([&] { return &DatumGetJsonbP(jsonb)->root; });
  std::vector<Datum> names;
  bool exists = false;
  for (const binlog::JsonStep& step : edit.path) {
    if (container == nullptr) return std::nullopt;
    const std::optional<PathElement> element = take_step(container, step, arena);
    if (!element) return std::nullopt;
    names.push_back(Allocator().varlena(element->name));
    exists = element->value != nullptr;
    container = exists && element->value->type == jbvBinary ? element->value->val.binary.data : nullptr;
  }
  const bool at_key = edit.path.back().kind == binlog::JsonStep::Kind::kKey;
  if (edit.operation == Operation::kInsert ? exists && at_key : !exists) return std::nullopt;
  return pg::call([&] {
    return PointerGetDatum(
        construct_array(names.data(), static_cast<int>(names.size()), TEXTOID, -1, false, TYPALIGN_INT));
  });
}

std::optional<Datum> apply_edit(Datum jsonb, const binlog::JsonEdit& edit, binlog::Arena& arena) {
  Document value;
  if (edit.operation != Operation::kRemove) value = make_jsonb(edit.value, arena);
  if (value.replaced) return std::nullopt;  // the refetch counts the replacement
  if (edit.path.empty()) {
    return edit.operation == Operation::kReplace ? std::optional(value.jsonb) : std::nullopt;
  }
  const std::optional<Datum> resolved = resolve_path(jsonb, edit, arena);
  if (!resolved) return std::nullopt;
  const Datum path = *resolved;
  return pg::call([&] {
    if (edit.operation == Operation::kRemove) return DirectFunctionCall2(jsonb_delete_path, jsonb, path);
    const PGFunction function = edit.operation == Operation::kInsert ? jsonb_insert : jsonb_set;
    return DirectFunctionCall4(function, jsonb, path, value.jsonb, BoolGetDatum(false));
  });
}

Datum copy_of(Datum jsonb) {
  return pg::call([&] { return PointerGetDatum(PG_DETOAST_DATUM_COPY(jsonb)); });
}

}  // namespace

std::optional<Datum> apply_json_patch(Datum jsonb, Datum patch) {
  binlog::Arena arena;
  // Each edit copies the document, so only the newest copy is kept.
  pg::Memory older{"mysql_cdc JSON patch"};
  pg::Memory newer{"mysql_cdc JSON patch"};
  pg::Memory* current = &older;
  for (const binlog::JsonEdit& edit : binlog::parse_json_patch({varlena_bytes(patch)})) {
    pg::check_interrupts();
    current = current == &older ? &newer : &older;
    current->reset();
    const pg::InMemory in_current(current->get());
    const std::optional<Datum> edited = apply_edit(jsonb, edit, arena);
    if (!edited) return std::nullopt;
    jsonb = copy_of(*edited);
  }
  return copy_of(jsonb);
}

void resolve_patches(const Row& before, const Row& after, std::size_t width) {
  for (std::size_t column = 0; column < width; ++column) {
    if (after.cells[column] != Cell::kJsonPatch || before.cells[column] != Cell::kValue) continue;
    if (const std::optional<Datum> patched = apply_json_patch(before.values[column], after.values[column])) {
      after.values[column] = *patched;
      after.cells[column] = Cell::kValue;
    }
  }
}

}  // namespace cdc::values
