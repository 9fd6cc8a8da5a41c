// The parts of SHOW CREATE TABLE that schema::Table leaves out, since replication does not need them. Expressions are
// kept as the server printed them, and maps are keyed by the name of a column or index as the table has it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "worker/schema/dialect.h"

namespace cdc::cutover {

struct Clauses {
  struct Check {
    std::string name;
    std::string expression;
    bool is_enforced = true;
  };

  std::map<std::string, std::string> defaults;
  std::map<std::string, std::string> on_update;
  std::map<std::string, std::string> generated;
  std::map<std::string, std::vector<std::string>> key_parts;  // each a quoted column or an expression
  std::vector<Check> checks;
  std::string auto_increment = "1";  // the next id, which may need 64 unsigned bits
};

Clauses parse_clauses(std::string_view show_create_text, const schema::Dialect& dialect);

}  // namespace cdc::cutover
