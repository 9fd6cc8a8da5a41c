// What can happen to one source table as a whole, done to its tracked definition and to all its mappings.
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
  bool ahead = false;  // the definition was read after the statement, which is then passed over

  bool is_current() const { return tracked && !dropped && !ahead; }
};
Known look_up(const Context& context, const schema::TableName& name);

// Whether a table of that name is mapped, would be mapped by a rule, or is the parent of a tracked table.
bool is_wanted(const Context& context, const Known& known);

// Whether the rules that cover the name are younger than the statement. A table that was gone by then must not join.
bool predates_rules(const Context& context, const Known& known);

void log_change(const Known& known, const std::string& message);

// From now on the name stands for this table. Its mappings resync, and rules map it.
void define(const Context& context, const Known& known, const catalog::Tracked& tracked, const std::string& reason,
            setup::Rows rows);

// The rows stay, and `soft` marks them.
void leave(const Context& context, const catalog::Mapping& mapping, const Known& known);
void drop(const Context& context, const Known& known);

enum class IfGone {
  kDrop,
  kAwait,  // the table is known to exist at this position, so the stream will tell where it went
};
void read(const Context& context, const std::vector<schema::TableName>& names, const std::string& reason, IfGone gone);

}  // namespace cdc::ddl
