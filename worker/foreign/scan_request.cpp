// A list of integers: the role, the number of attributes, the attributes, and three for each sort key.
#include "worker/foreign/scan_request.h"

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <nodes/pg_list.h>
}

namespace cdc::foreign {

List* to_list(const ScanRequest& request) {
  return pg::call([&] {
    List* list = lappend_int(NIL, static_cast<int>(request.role));
    list = lappend_int(list, static_cast<int>(request.attributes.size()));
    for (const int attribute : request.attributes) list = lappend_int(list, attribute);
    for (const ScanRequest::SortKey& key : request.order) {
      for (const int number : {key.attribute, int{key.descending}, int{key.nulls_first}}) {
        list = lappend_int(list, number);
      }
    }
    return list;
  });
}

ScanRequest from_list(const List* list) {
  int place = 0;
  const auto next = [&] { return list_nth_int(list, place++); };
  ScanRequest request;
  request.role = static_cast<Oid>(next());
  request.attributes.resize(next());
  for (int& attribute : request.attributes) attribute = next();
  while (place < list_length(list)) request.order.push_back({next(), next() != 0, next() != 0});
  return request;
}

}  // namespace cdc::foreign
