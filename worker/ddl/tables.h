// Operations on one source table as a whole: it gets a new definition, is dropped, or is read from the source. Each
// updates the tracked definition and all mappings of the table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/tracked.h"
#include "worker/ddl/follow.h"
#include "worker/setup/auto_mapping.h"

namespace cdc::ddl {

// What is known of a name, at the stream's position.
struct Known {
  schema::TableName name;
  std::optional<catalog::Tracked> tracked;  // for a dropped table, its last definition
  std::vector<catalog::Mapping> mappings;
  bool dropped = false;
  bool ahead = false;  // the definition was read after the statement, which must therefore be skipped

  bool is_current() const { return tracked && !dropped && !ahead; }
};
Known look_up(const Context& context, const schema::TableName& name);

// Whether a table of that name is mapped, would be mapped by a rule, or is the parent of a tracked table.
bool is_wanted(const Context& context, const Known& known);

// Whether the table is untracked although the rules that cover it listed the source's tables after this statement. It
// may have been dropped by then, and must not be mapped unless the source still has it.
bool predates_rules(const Context& context, const Known& known);

void log_change(const Known& known, const std::string& message);

// Stores a new definition under the name. The name's mappings are fitted to it and resync, and rules map it.
void define(const Context& context, const Known& known, const catalog::Tracked& tracked, const std::string& reason,
            setup::Rows rows);

// The mapping's table is gone, or has a name that its rule does not cover. The rows stay, and `soft` marks them.
void leave(const Context& context, const catalog::Mapping& mapping, const Known& known);
// The same for all mappings of the table.
void drop(const Context& context, const Known& known);

// What to do if the source no longer has the table.
enum class IfGone {
  kDrop,   // treat it as dropped at this position
  kAwait,  // it exists at this position, so only suspend its mappings until the binlog shows its DROP or RENAME
};
// Reads the tables' present definitions from the source, and defines each. Their events up to there are skipped.
void read(const Context& context, const std::vector<schema::TableName>& names, const std::string& reason, IfGone gone);

}  // namespace cdc::ddl
