// Compares a target with its source, in the caller's backend, while both change. It writes nothing.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "worker/pg/types.h"

namespace cdc::inspect {

// The Datums are jsonb objects of the target's columns, and are valid only during the callback.
struct Difference {
  std::string_view problem;  // missing, extra or different
  std::optional<Datum> key;  // none for a table with no key
  std::optional<Datum> source_row;
  std::optional<Datum> target_row;
};

// Never reports a row that differs only because a change is still in flight. If it cannot tell, it raises.
void verify(Oid target, const std::function<void(const Difference&)>& report);

}  // namespace cdc::inspect
