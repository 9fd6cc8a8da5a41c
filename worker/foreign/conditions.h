// Translates a scan's quals into conditions for MySQL. PostgreSQL still checks every qual itself, so a condition may
// let more rows through than its qual does, but never fewer.
#pragma once

#include <functional>
#include <optional>

#include "worker/foreign/comparisons.h"

struct Node;

namespace cdc::foreign {

// Whether the expression has one value for a whole scan of the relation with that range-table index, and can be
// evaluated before it.
bool is_fixed_for_scan(Node* expression, unsigned relation_index);

struct Evaluated {
  Datum datum = 0;
  bool is_null = false;
};
// The value of such an expression. Nothing if it is not known yet.
using Evaluate = std::function<std::optional<Evaluated>(Node* expression)>;

// Nothing if MySQL cannot help with the qual.
std::optional<Condition> translate(Node* qual, const Binding& binding, unsigned relation_index,
                                   const Evaluate& evaluate);

}  // namespace cdc::foreign
