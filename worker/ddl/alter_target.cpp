// Compares a mapping's layouts before and after a statement, alters the target to match, and decides on a resync.
#include "worker/ddl/alter_target.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/apply/applier.h"
#include "worker/catalog/ddl_state.h"
#include "worker/catalog/sync_state.h"
#include "worker/ddl/chosen_columns.h"
#include "worker/ddl/columns.h"
#include "worker/ddl/exclusions.h"
#include "worker/ddl/key.h"
#include "worker/ddl/replaced_values.h"
#include "worker/pg/transaction.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/column_names.h"
#include "worker/setup/columns.h"
#include "worker/setup/history_spans.h"
#include "worker/setup/indexes.h"
#include "worker/setup/live_view.h"
#include "worker/setup/shadow_tables.h"
#include "worker/values/types.h"

namespace cdc::ddl {
namespace {

using catalog::Mapping;
using catalog::Urgency;

// Whether a column's values are the same Datums as before, if the source kept them.
bool converts_alike(const schema::Column& before, const schema::Column& after) {
  return values::natural_type(before) == values::natural_type(after);
}

// Whether a name in the query may now mean another column, or one of another type.
bool disturbs_query(const std::string& query, const DefinitionChange& change) {
  for (std::size_t i = 0; i < change.before.columns.size(); ++i) {
    const schema::Column& old = change.before.columns[i];
    const auto place = schema::find_column(change.after, old.name);
    if (place && change.origins[*place] == i && converts_alike(old, change.after.columns[*place])) continue;
    if (query_may_read(query, old)) return true;
  }
  return false;
}

// `earlier` is the mapping with the names that its excluded and cast columns had before the change.
Layouts layouts_of(const Mapping& earlier, const Mapping& mapping, const DefinitionChange& change) {
  assert(change.origins.size() == change.after.columns.size());
  Layouts layouts{
      setup::target_columns_of(earlier, change.before), setup::target_columns_of(mapping, change.after), {}};
  setup::column_definitions(mapping, layouts.after);  // raises where names clash
  const auto& old = layouts.before.columns;
  for (const auto& column : layouts.after.columns) {
    // An output of a query is the same as the one that had its name.
    std::optional<std::string> old_name = column.source;
    if (mapping.query.empty()) {
      const auto origin = change.origins[schema::find_column(change.after, column.source).value()];
      old_name = origin ? std::optional(change.before.columns[*origin].name) : std::nullopt;
    }
    const auto found = old_name ? std::ranges::find(old, *old_name, &setup::TargetColumns::Column::source) : old.end();
    layouts.origins.push_back(found == old.end() ? std::nullopt : std::optional<std::size_t>(found - old.begin()));
  }
  return layouts;
}

bool same_key_columns(const Layouts& layouts) {
  Origins now;
  for (const std::size_t column : layouts.after.key) now.push_back(layouts.origins[column]);
  return std::ranges::is_permutation(now, Origins(layouts.before.key.begin(), layouts.before.key.end()));
}

// Whether the stored keys of a scan or refetch still identify the same rows, in the same order.
bool keeps_row_keys(const DefinitionChange& change) {
  const schema::Index* before = schema::key_index(change.before);
  const schema::Index* after = schema::key_index(change.after);
  if (before == nullptr || after == nullptr) return before == after && change.before.columns == change.after.columns;
  return std::ranges::equal(before->parts, after->parts, [&](const auto& old_part, const auto& part) {
    const std::size_t old_place = schema::find_column(change.before, old_part.column).value();
    const std::size_t place = schema::find_column(change.after, part.column).value();
    const schema::Column& a = change.before.columns[old_place];
    const schema::Column& b = change.after.columns[place];
    return change.origins[place] == old_place && old_part.prefix == part.prefix &&
           old_part.descending == part.descending && a.type == b.type && a.is_unsigned == b.is_unsigned &&
           converts_alike(a, b) && a.scale == b.scale && a.charset == b.charset && a.collation == b.collation &&
           a.labels == b.labels;
  });
}

// False if the mapping has failed, because a user's own target lacks the index.
bool change_key(AlteredTarget& target, const DefinitionChange& change, const Layouts& layouts) {
  const std::vector<std::string> key = setup::target_key(target.mapping, layouts.after);
  require_live_rows_fit(target, key);
  if (!target.mapping.created)
    return or_fail(target.mapping, [&] { setup::check_target(target.mapping, change.after); });
  make_room_for_key(target, key);
  // The new unique index will also cover the rows of dropped shards, which never had this change.
  for (const Mapping& shard : target.shards) {
    if (!shard.dropped) continue;
    AlteredTarget dropped(shard, false);
    make_room_for_key(dropped, key);
  }
  return true;
}

void note_in_history(const AlteredTarget& target, const DefinitionChange& change, const Layouts& layouts) {
  history::ColumnOrigins origins;
  for (std::size_t i = 0; i < layouts.origins.size(); ++i) {
    if (layouts.origins[i])
      origins[layouts.after.columns[i].source] = layouts.before.columns[*layouts.origins[i]].source;
  }
  setup::note_alteration(target.mapping, change.after, layouts.after, origins,
                         change.resync.empty() && target.resync.empty());
}

void change_target(const Context& context, AlteredTarget& target, const DefinitionChange& change,
                   const Layouts& layouts) {
  Mapping& mapping = target.mapping;
  const ColumnsInUse in_use = columns_in_use(target);
  const bool replaced = change_columns(target, change, layouts, context.source.on_ddl);
  catalog::update_mapping(mapping);

  const bool fits = (!replaced && same_key_columns(layouts)) || change_key(target, change, layouts);
  setup::ensure_indexes(mapping, change.after);
  release_columns(target, in_use);

  setup::refresh_live_view(mapping);
  note_in_history(target, change, layouts);
  if (!fits || !mapping.failure.empty()) return;

  std::string reason = change.resync;
  if (reason.empty()) reason = target.resync;
  if (reason.empty()) reason = replaced_values(context, target, change);
  if (reason.empty() && target.emptied) reason = "the key changed";
  if (reason.empty() && !mapping.query.empty() && disturbs_query(mapping.query, change)) {
    reason = "a column that the query reads changed";
  }
  if (!keeps_row_keys(change)) {
    catalog::clear_replaced_keys(mapping.id);
    if (reason.empty() && catalog::has_stored_keys(mapping.id))
      reason = "the table changed while its rows were being read";
  }
  if (!reason.empty()) catalog::request_sync(mapping, reason, Urgency::kRestart);
}

void apply_to_target(const Context& context, const Mapping& mapping, const DefinitionChange& change,
                     const Layouts& layouts) {
  const auto attempt = [&](bool emptied) {
    pg::subtransaction([&] {
      AlteredTarget target(mapping, emptied);
      change_target(context, target, change, layouts);
    });
  };
  try {
    attempt(false);
  } catch (const NeedsEmptying&) {
    if (mapping.failure.empty()) context.empty_target(mapping, change.before);
    attempt(true);
  }
}

// A shadow key table is never altered. If its columns change it is dropped, and the worker makes a new one.
void alter_shadow_table(const Mapping& shadow, const DefinitionChange& change) {
  const bool fits = keeps_row_keys(change) && std::ranges::all_of(shadow.columns, [&](const catalog::ColumnPair& pair) {
                      const auto before = schema::find_column(change.before, pair.source);
                      const auto after = schema::find_column(change.after, pair.source);
                      return before && after && change.origins[*after] == before &&
                             change.before.columns[*before] == change.after.columns[*after];
                    });
  if (!fits) return setup::drop_shadow_table(shadow);
  if (!change.resync.empty()) catalog::request_sync(shadow, change.resync, Urgency::kRestart);
}

}  // namespace

bool or_fail(const Mapping& mapping, const std::function<void()>& body) {
  const auto error = setup::attempt(body);
  if (error && mapping.failure.empty()) catalog::fail_mapping(mapping, pg::describe(*error));
  return !error;
}

void alter_target(const Context& context, Mapping mapping, const DefinitionChange& change) {
  if (mapping.is_internal()) return alter_shadow_table(mapping, change);
  const std::vector<std::string> excluded_before = follow_exclusions(mapping, change);
  if (mapping.target == 0) return;
  if (mapping.dropped) {
    catalog::set_dropped(mapping.id, false);
    mapping.dropped = false;
    mapping.failure.clear();
  }
  Layouts layouts;
  const auto find_layouts = [&] {
    setup::make_room_for_columns(mapping, change.after);
    Mapping earlier = mapping;
    earlier.settings.exclude_columns = excluded_before;
    mapping.settings.casts = casts_after(mapping, change);
    layouts = layouts_of(earlier, mapping, change);
  };
  if (!or_fail(mapping, find_layouts)) return;
  if (!mapping.failure.empty()) {
    // The target of a failed mapping follows as far as it can; resync() does the rest.
    or_fail(mapping, [&] { apply_to_target(context, mapping, change, layouts); });
    return;
  }
  try {
    apply_to_target(context, mapping, change, layouts);
  } catch (const pg::Error& error) {
    throw apply::TargetError(error, mapping.id);
  }
}

void alter_target_by_name(const Context& context, const Mapping& mapping, const schema::Table& before,
                          const schema::Table& after, const std::string& reason) {
  Origins origins;
  for (const schema::Column& column : after.columns) origins.push_back(schema::find_column(before, column.name));
  Mapping changed = mapping;
  exclude_possible_renames(changed, before, after);
  alter_target(context, std::move(changed), {before, after, std::move(origins), reason});
}

}  // namespace cdc::ddl
