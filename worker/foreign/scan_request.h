// What the planner tells the executor about a scan. Plans are cached while MySQL's table may change, so it holds no SQL
// and nothing about MySQL: the executor works out for itself what can be sent.
#pragma once

#include <vector>

#include "worker/pg/types.h"

struct List;

namespace cdc::foreign {

struct ScanRequest {
  struct SortKey {
    int attribute;
    bool descending;
    bool nulls_first;
  };

  Oid role = 0;                 // the owner of the view through which the table is read; 0 for the current role
  std::vector<int> attributes;  // those that the query uses
  // If the plan's fdw_exprs is not empty, the query needs only the first rows in this order, as many as the sum of
  // those expressions (LIMIT and OFFSET).
  std::vector<SortKey> order;
};

// As a plan's fdw_private.
List* to_list(const ScanRequest& request);
ScanRequest from_list(const List* list);

}  // namespace cdc::foreign
