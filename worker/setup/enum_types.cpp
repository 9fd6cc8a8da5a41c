// PostgreSQL can add a label anywhere and rename one, without touching a row. To remove or reorder labels, the column
// is converted to a new type.
#include "worker/setup/enum_types.h"

#include <algorithm>
#include <cassert>
#include <list>
#include <map>
#include <set>

#include "worker/catalog/enum_types.h"
#include "worker/catalog/owned.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/convert_columns.h"
#include "worker/setup/names.h"
#include "worker/setup/rights.h"
#include "worker/setup/shard_columns.h"
#include "worker/transform/native_types.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;
using LabelSet = std::set<std::string>;

// The most that MySQL allows. A column with more values than that is no ENUM.
constexpr int kMostLabels = 65535;

Labels labels_of_type(Oid type) {
  Labels labels;
  for (const auto& row :
       pg::query("SELECT enumlabel FROM pg_enum WHERE enumtypid = $1 ORDER BY enumsortorder", {type})) {
    labels.push_back(row.text(0));
  }
  return labels;
}

Oid find_type(const RelationName& name) {
  const auto rows = pg::query(
      "SELECT t.oid FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE nspname = $1 AND typname = $2",
      {name.schema, name.name});
  return rows.empty() ? InvalidOid : rows[0].oid(0);
}

RelationName free_type_name(const RelationName& stem, std::string_view suffix) {
  for (int n = 1;; ++n) {
    if (RelationName name = numbered(stem, suffix, n); find_type(name) == InvalidOid) return name;
  }
}

// As the type's owner, who is no longer the table's after an ALTER TABLE ... OWNER TO.
void alter_enum(Oid type, const std::string& action) {
  const pg::AsRole role(pg::query("SELECT typowner FROM pg_type WHERE oid = $1", {type}).at(0).oid(0));
  pg::execute("ALTER TYPE " + values::type_sql({type}) + " " + action);
}

// 0 unless the column has the extension's own enum type.
Oid own_enum_of(const Mapping& mapping, const std::string& column) {
  const auto columns = columns_of(mapping.target);
  const TargetColumn* found = find_exact(columns, column);
  return found != nullptr && catalog::is_own_enum_type(found->type.oid) ? found->type.oid : InvalidOid;
}

Labels only(Labels labels, const LabelSet& wanted) {
  std::erase_if(labels, [&](const std::string& label) { return !wanted.contains(label); });
  return labels;
}

void set_labels(const Mapping& mapping, const std::string& column, Oid type, const Labels& wanted, LabelUse use) {
  const Labels present = labels_of_type(type);
  if (present == wanted) return;
  require_may_alter(mapping);
  const LabelSet known(present.begin(), present.end());
  if (use == LabelUse::kAtOnce || only(wanted, known) != present) {
    return convert_columns(mapping, {{.column = column,
                                      .to = kOwnEnum,
                                      .value = [](const std::string& value) { return value + "::text"; },
                                      .labels = wanted}});
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (known.contains(wanted[i])) continue;
    const std::string place = i > 0             ? " AFTER " + pg::quote_text(wanted[i - 1])
                              : present.empty() ? ""
                                                : " BEFORE " + pg::quote_text(present.front());
    alter_enum(type, "ADD VALUE " + pg::quote_text(wanted[i]) + place);
  }
}

// MySQL keeps the rows of a label that changes only in letter case.
void follow_respelled_labels(const Mapping& mapping, Oid type, const Labels& wanted) {
  const Labels present = labels_of_type(type);
  const LabelSet known(present.begin(), present.end());
  const LabelSet kept(wanted.begin(), wanted.end());
  std::map<std::string, std::string> added;
  for (const std::string& label : wanted) {
    if (!known.contains(label)) added.emplace(schema::fold_case(label), label);
  }
  for (const std::string& label : present) {
    const auto spelling = added.find(schema::fold_case(label));
    if (kept.contains(label) || spelling == added.end()) continue;
    require_may_alter(mapping);
    alter_enum(type, "RENAME VALUE " + pg::quote_text(label) + " TO " + pg::quote_text(spelling->second));
    added.erase(spelling);
  }
}

bool other_shards_agree(const Mapping& mapping, const std::string& column, const Labels& labels) {
  return std::ranges::all_of(other_writers(mapping, column), [&](const ColumnWriter& other) {
    return other.shard.dropped || (other.column.chosen == kOwnEnum && labels_for(other.column) == labels);
  });
}

}  // namespace

Labels labels_for(const TargetColumns::Column& column) {
  assert(column.chosen == kOwnEnum);
  return transform::enum_labels(column.definition.value()).value();
}

Labels merge_labels(Labels labels, const Labels& others) {
  std::list<std::string> merged(labels.begin(), labels.end());
  std::map<std::string, std::list<std::string>::iterator> places;
  for (auto place = merged.begin(); place != merged.end(); ++place) places.emplace(*place, place);
  auto next = !merged.empty() && merged.front().empty() ? std::next(merged.begin()) : merged.begin();
  for (const std::string& label : others) {
    if (const auto known = places.find(label); known != places.end()) {
      next = std::next(known->second);
    } else {
      merged.insert(label.empty() ? merged.begin() : next, label);
    }
  }
  return {merged.begin(), merged.end()};
}

Labels with_labels_in_use(const Mapping& mapping, Labels labels, const std::string& expression) {
  const LabelSet known(labels.begin(), labels.end());
  const pg::AsOwner owner(mapping.target);
  for (const auto& row :
       pg::query("SELECT DISTINCT v FROM (SELECT (" + expression + ") COLLATE \"C\" FROM " +
                 pg::relation_name(mapping.target) + ") held (v) WHERE v IS NOT NULL ORDER BY 1 LIMIT " +
                 std::to_string(kMostLabels + 1))) {
    const std::string label = row.text(0);
    if (!known.contains(label)) labels.insert(label.empty() ? labels.begin() : labels.end(), label);
  }
  return labels;
}

RelationName enum_type_name(const RelationName& table, const std::string& column) {
  // Without the suffix, the type of orders.status would take the name that a table orders_status needs.
  return free_type_name({table.schema, table.name + "_" + column}, "_enum");
}

Oid create_enum_type(const RelationName& name, Oid owner, const Labels& labels) {
  std::string list;
  for (const std::string& label : labels) list += (list.empty() ? "" : ", ") + pg::quote_text(label);
  require_may_create(name.schema, owner);
  {
    const pg::AsRole role(owner);
    pg::execute("CREATE TYPE " + quoted(name) + " AS ENUM (" + list + ")");
  }
  const Oid type = find_type(name);
  catalog::record_enum_type(type);
  return type;
}

Oid replace_enum_type(Oid type, Oid owner, const Labels& labels) {
  const pg::Record row =
      pg::query("SELECT nspname, typname FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = $1",
                {type})
          .at(0);
  const RelationName name{row.text(0), row.text(1)};
  alter_enum(type, "RENAME TO " + pg::quote_name(free_type_name(name, "_former").name));
  return create_enum_type(name, owner, labels);
}

void extend_enum_type(const Mapping& mapping, const std::string& column, const TargetColumns::Column& wanted,
                      LabelUse use) {
  const Oid type = wanted.chosen == kOwnEnum ? own_enum_of(mapping, column) : InvalidOid;
  if (type != InvalidOid)
    set_labels(mapping, column, type, merge_labels(labels_of_type(type), labels_for(wanted)), use);
}

void fit_enum_type(const Mapping& mapping, const std::string& column, const TargetColumns::Column& wanted) {
  const Oid type = wanted.chosen == kOwnEnum ? own_enum_of(mapping, column) : InvalidOid;
  if (type == InvalidOid) return;
  const Labels labels = labels_for(wanted);
  if (labels_of_type(type) == labels) return;
  // A column with rows in a foreign table cannot be converted to another type.
  if (!other_shards_agree(mapping, column, labels) || has_foreign_rows(mapping.target)) {
    return extend_enum_type(mapping, column, wanted, LabelUse::kAfterCommit);
  }
  // as_of returns history's records as rows of the target, so their labels must stay.
  const bool has_history =
      mapping.history != InvalidOid || catalog::owned_objects(mapping.target).history != InvalidOid;
  if (!has_history) follow_respelled_labels(mapping, type, labels);

  const Labels present = labels_of_type(type);
  LabelSet needed(labels.begin(), labels.end());
  needed.insert("");
  if (!has_history && only(present, needed) != present) {
    for (std::string& label : with_labels_in_use(mapping, {}, pg::quote_name(column) + "::text")) {
      needed.insert(std::move(label));
    }
    const Labels fewer = merge_labels(labels, only(present, needed));
    // It fails if a user's view or index names a label that is to go.
    if (!attempt([&] { set_labels(mapping, column, type, fewer, LabelUse::kAfterCommit); })) return;
  }
  set_labels(mapping, column, type, merge_labels(labels, present), LabelUse::kAfterCommit);
}

bool add_empty_label(const Mapping& mapping, const pg::Error& error) {
  const Oid type = own_enum_of(mapping, error.column_name);
  if (type == InvalidOid) return false;
  set_labels(mapping, error.column_name, type, merge_labels(labels_of_type(type), {""}), LabelUse::kAfterCommit);
  return true;
}

}  // namespace cdc::setup
