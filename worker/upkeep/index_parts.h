// The parts of a source's index as SQL over the target, each with a bound on the size of its values. The bound decides
// which kind of index can take every value.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "worker/upkeep/mapped_table.h"

namespace cdc::upkeep {

struct IndexablePart {
  std::string sql;  // a quoted name, or an expression in parentheses
  Oid type = 0;     // for a domain, its base type
  Oid collation = 0;
  std::uint64_t bytes = 0;       // that a value can take in an index entry
  std::uint64_t characters = 0;  // that a column's text can have
  bool is_multi_valued = false;  // MySQL indexes each element of this JSON array
};

// Call it with the target locked.
class IndexParts {
 public:
  explicit IndexParts(const std::vector<MappedTable>& tables);

  // Throws schema::Error, with the reason as a clause, if the target has no such value.
  IndexablePart find(const MappedTable& mapped, const schema::IndexPart& part) const;

 private:
  IndexablePart column_part(const MappedTable& mapped, const std::string& source_column) const;
  IndexablePart expression_part(const MappedTable& mapped, const std::string& expression) const;

  Oid target_;
  // By the target's column. A route's shards may differ, and the widest counts.
  std::map<std::string, IndexablePart> columns_;
};

}  // namespace cdc::upkeep
