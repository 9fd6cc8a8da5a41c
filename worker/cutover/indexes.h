// The indexes of a plan, among those that a target has. A unique key is prepared as an index that is not unique, so
// that it refuses nothing that the stream brings, and becomes unique at the cut-over.
#pragma once

#include <string>
#include <vector>

#include "worker/cutover/plan.h"

namespace cdc::cutover {

// Whether a B-tree, other than one that was prepared for the cut-over, begins with these columns in any order.
bool has_index_on(const Table& table, const std::vector<std::string>& columns);

struct FoundIndex {
  Oid oid = 0;  // 0: there is none
  std::string name{};
  bool is_unique = false;
};
// The best valid index with that definition: a unique one of any origin, or else one that the extension has made.
FoundIndex find_index(const Plan& plan, const Table& table, const std::string& definition);

// Gives the target the index, from a prepared one if it can. Its rows must be known to fit.
void finish_index(const Plan& plan, const Table& table, const Index& index);

}  // namespace cdc::cutover
