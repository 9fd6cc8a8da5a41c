// Looks up, defines, drops and rereads a source table, together with all its mappings.
#include "worker/ddl/tables.h"

#include <algorithm>

#include "worker/catalog/ancestors.h"
#include "worker/catalog/events.h"
#include "worker/ddl/alter_target.h"
#include "worker/ddl/reused_name.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/column_grants.h"
#include "worker/setup/dropped_mappings.h"
#include "worker/setup/patterns.h"
#include "worker/setup/shadow_tables.h"
#include "worker/setup/tracking.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"

namespace cdc::ddl {
namespace {

using catalog::Mapping;

bool has_cascading_child(const Context& context, const schema::TableName& name) {
  const auto cascades = [&](const schema::ForeignKey& key) { return key.parent == name && key.cascades(); };
  return std::ranges::any_of(catalog::tracked_children(context.source.id, name), [&](const catalog::Tracked& child) {
    return std::ranges::any_of(child.table.foreign_keys, cascades);
  });
}

// The table's events up to the binlog's end cannot be decoded, and nothing needs them.
void skip_events_to_end(const Context& context, const Known& known) {
  if (!known.tracked) return;
  if (catalog::table_mappings(context.source.id, known.name).empty()) {
    return catalog::forget_tracked(context.source.id, known.name);
  }
  catalog::store_tracked(context.source.id,
                         {known.tracked->table, source::binlog_end(context.connection()), context.server});
}

// SHOW CREATE TABLE does not tell which foreign keys are unreliable.
schema::Table with_unreliable_keys(schema::Table table, const Known& known) {
  if (!known.tracked || known.dropped) return table;
  for (schema::ForeignKey& key : table.foreign_keys) {
    key.unreliable = std::ranges::any_of(known.tracked->table.foreign_keys, [&](const schema::ForeignKey& old) {
      return old.unreliable && old.name == key.name;
    });
  }
  return table;
}

void await(const Known& known) {
  for (const Mapping& mapping : known.mappings) {
    if (mapping.is_internal()) {
      setup::drop_shadow_table(mapping);
    } else {
      catalog::set_dropped(mapping.id, true);
    }
  }
}

// The definition cannot be read, as for lack of a privilege, so the mappings that need it fail.
void refuse(const Context& context, const Known& known, const source::Error& error) {
  const pg::Error failure = setup::attempt([&] { throw error; }).value();
  for (const Mapping& mapping : known.mappings) {
    catalog::set_dropped(mapping.id, false);
    catalog::fail_mapping(mapping, pg::describe(failure));
  }
  setup::fail_by_rules(context.source.id, known.name, failure);
  // With no mapping of its own, its definition is forgotten, and its cascades would be missed.
  if (known.mappings.empty() && has_cascading_child(context, known.name)) {
    setup::fail_dependents(context.source.id, known.name, "its cascades cannot be followed: " + pg::describe(failure));
  }
  skip_events_to_end(context, known);
}

// A definition that lacks a needed column counts as unreadable. The tracked one then stays, no target loses a column,
// and a resync after the GRANT reads the table again.
void check_grants(const Context& context, source::TableResult& result) {
  if (!result.found || !result.found->table.column_grants) return;
  // Any other fault of a mapping's query is met again when its target is altered.
  setup::attempt([&] {
    try {
      setup::require_sufficient_grants(context.source.id, result.found->table);
    } catch (const source::Error& error) {
      result = {std::nullopt, error};
    }
  });
}

}  // namespace

Known look_up(const Context& context, const schema::TableName& name) {
  Known known{name, catalog::find_tracked(context.source.id, name), catalog::table_mappings(context.source.id, name)};
  known.dropped = !known.mappings.empty() && std::ranges::all_of(known.mappings, &Mapping::dropped);
  known.ahead = known.tracked && !known.dropped && known.tracked->read_server == context.server &&
                known.tracked->read_at >= context.position;
  return known;
}

bool is_wanted(const Context& context, const Known& known) {
  return known.tracked || !known.mappings.empty() || setup::rules_cover(context.source.id, known.name) ||
         has_cascading_child(context, known.name) || is_former_name(context, known.name);
}

bool predates_rules(const Context& context, const Known& known) {
  return !known.tracked && setup::rules_cover(context.source.id, known.name) &&
         setup::rules_listed_since(context.source.id, known.name, context.position, context.server);
}

void log_change(const Known& known, const std::string& message) {
  for (const Mapping& mapping : known.mappings) {
    if (mapping.is_internal()) continue;
    catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema, message);
  }
}

void define(const Context& context, const Known& found, const catalog::Tracked& tracked, const std::string& reason,
            setup::Rows rows) {
  const Known known = return_to_name(context, found.name, &tracked.table) ? look_up(context, found.name) : found;
  catalog::store_tracked(context.source.id, tracked);
  const schema::Table& before = known.tracked ? known.tracked->table : tracked.table;
  for (const Mapping& mapping : known.mappings) {
    if (mapping.target == 0 && (mapping.dropped || !mapping.failure.empty())) {
      catalog::delete_mapping(mapping.id);  // its rule tries again
    } else {
      alter_target_by_name(context, mapping, before, tracked.table, reason);
    }
  }
  setup::map_by_rules(context.source, tracked, rows);
  if (!tracked.table.foreign_keys.empty())
    setup::track_ancestors_or_fail(context.source, context.connection(), tracked.table);
}

void leave(const Context& context, const Mapping& mapping, const Known& known) {
  if (mapping.is_internal()) return setup::drop_shadow_table(mapping);
  if (mapping.target == 0) return catalog::delete_mapping(mapping.id);
  if (mapping.on_delete == catalog::OnDelete::kSoft && mapping.failure.empty() && known.tracked) {
    context.empty_target(mapping, known.tracked->table);
  }
  setup::clear_failure_if_nothing_is_owed(mapping);
  catalog::set_dropped(mapping.id, true);
}

void drop(const Context& context, const Known& known) {
  for (const Mapping& mapping : known.mappings) leave(context, mapping, known);
  if (catalog::table_mappings(context.source.id, known.name).empty())
    catalog::forget_tracked(context.source.id, known.name);
}

void read(const Context& context, const std::vector<schema::TableName>& names, const std::string& reason, IfGone gone) {
  if (names.empty()) return;
  std::vector<source::TableResult> results = source::read_tables(context.connection(), names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    check_grants(context, results[i]);
    const Known known = look_up(context, names[i]);
    if (const auto& found = results[i].found) {
      if (known.tracked && known.tracked->table != found->table)
        log_change(known, "the definition was read again: " + reason);
      define(context, known, {with_unreliable_keys(found->table, known), found->position, context.server}, reason,
             setup::Rows::kCopy);
    } else if (results[i].error) {
      return_to_name(context, known.name, nullptr);
      refuse(context, look_up(context, known.name), *results[i].error);
    } else {
      if (!known.dropped) log_change(known, "table " + schema::display(known.name) + " is no longer on the source");
      if (gone == IfGone::kDrop) {
        drop(context, known);
      } else {
        await(known);
      }
      skip_events_to_end(context, known);
    }
  }
}

}  // namespace cdc::ddl
