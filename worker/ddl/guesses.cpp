// Checks each guess about a statement's outcome against the later DDL and the source's present definition.
#include "worker/ddl/guesses.h"

#include <algorithm>
#include <cassert>
#include <functional>
#include <utility>

#include "worker/catalog/ancestors.h"
#include "worker/ddl/tables.h"
#include "worker/schema/text.h"
#include "worker/setup/tracking.h"
#include "worker/source/tables.h"

namespace cdc::ddl {
namespace {

using schema::ForeignKey;
using schema::Table;
using schema::TableName;
using Method = schema::AlterTable::Method;

constexpr std::uint32_t kFirstMariaThatLogsTimestampRules = 101000;
constexpr std::uint32_t kFirstMySqlThatRenamesInPlace = 80000;

bool changes_engine(const Future::Step& step) { return step.alter && !step.alter->clauses.engine.empty(); }

// Unlike Known::is_current, this holds for a table that the statement has renamed, whose read_at is the position.
bool is_at_position(const Context& context, const Known& known) {
  return known.tracked && !known.dropped && known.tracked->read_at <= context.position;
}

bool has_engine_now(const Context& context, const TableName& name, const std::string& engine) {
  const source::TableResult result = source::read_tables(context.connection(), {&name, 1}).front();
  return result.found && result.found->table.engine == engine;
}

// `likely` is what the statement or the tracked definition says.
std::string find_engine(const Context& context, const TableName& name, const schema::Clauses& clauses,
                        const std::string& likely) {
  // No row depends on the engine yet, and a statement that adds a foreign key comes here again.
  if (clauses.foreign_keys.empty() && (clauses.engine == "innodb" || has_engine_now(context, name, likely)))
    return likely;
  const Future future = context.lookahead.future_of(context, name, context.position);
  if (const auto engine = engine_of(future)) return *engine;
  if (clauses.foreign_keys.empty()) return likely;

  const auto ends_evidence = std::ranges::find_if(future.steps, [&](const Future::Step& step) {
    return changes_engine(step) || std::ranges::count(step.renames, name, &schema::RenameTables::Step::from) != 0;
  });
  const auto transactional =
      is_written_in_transactions(context, name, ends_evidence == future.steps.end() ? future.end : ends_evidence->end);
  if (!transactional || *transactional == (likely == "innodb")) return likely;
  return *transactional ? "innodb" : "myisam";
}

// `outcome` gives the table that the statement leaves under either setting.
bool find_explicit_defaults(const Context& context, const TableName& name, const schema::Clauses& clauses,
                            const std::function<Table(bool)>& outcome) {
  const schema::Dialect& dialect = context.dialect;
  const auto is_timestamp = [](const schema::ColumnClause& clause) {
    return clause.column.type == schema::Type::kTimestamp;
  };
  if (dialect.flavor != schema::Flavor::kMariaDb || dialect.version >= kFirstMariaThatLogsTimestampRules ||
      std::ranges::none_of(clauses.columns, is_timestamp)) {
    return dialect.explicit_defaults_for_timestamp;
  }
  const Table on = outcome(true);
  const Table off = outcome(false);
  if (on == off) return true;
  const Future future = context.lookahead.future_of(context, name, context.position);
  if (future.kind == Future::Kind::kKnown) {
    const bool is_on = confirm_timestamps(on, future, true);
    if (is_on != confirm_timestamps(off, future, false)) return is_on;
  }
  if (dialect.explicit_defaults_for_timestamp) return true;
  // Releases that do not log the setting have it only as a global one.
  if (context.connection().query_value("SELECT @@global.explicit_defaults_for_timestamp + 0") == "0") return false;
  if (future.kind == Future::Kind::kUnseen) return true;
  throw schema::Error("the binlog does not tell the session's explicit_defaults_for_timestamp");
}

// Names are left out, and so are the parent's columns, which are renamed by statements on the parent. The parent of a
// key that does not cascade is not tracked, so its name may be out of date.
bool act_alike(const ForeignKey& a, const ForeignKey& b) {
  return (a.parent == b.parent || !a.cascades()) && a.on_delete == b.on_delete && a.on_update == b.on_update &&
         std::ranges::equal(a.columns, b.columns, schema::same_name);
}

// `other` is the table as the server may have left it instead; `tie` is the one to take if nothing tells them apart.
void choose_foreign_keys(const Context& context, const Known& known, std::optional<Table> other, const Table* tie) {
  catalog::Tracked tracked = *known.tracked;
  const Future future = context.lookahead.future_of(context, known.name, context.position);
  const Table* chosen = nullptr;
  if (future.kind == Future::Kind::kKnown) {
    const bool holds = confirm_foreign_keys(tracked.table, future);
    const bool other_holds = other && confirm_foreign_keys(*other, future);
    if (holds || other_holds) chosen = holds && other_holds ? tie : holds ? &tracked.table : &*other;
  } else if (future.kind == Future::Kind::kUnseen || !has_cascade(tracked.table)) {
    chosen = tie != nullptr ? tie : &tracked.table;
  }
  if (chosen == nullptr) {
    if (!has_cascade(tracked.table) && !has_cascade(future.present)) return;
    return read(context, {known.name}, "the statement does not tell which foreign keys the table has", IfGone::kAwait);
  }
  if (*chosen == known.tracked->table) return;
  catalog::store_tracked(context.source.id, {*chosen, tracked.read_at, tracked.read_server});
  setup::forget_unused_parents(context.source.id, known.tracked->table);
}

// If ALTER TABLE ... RENAME copies the table (ALGORITHM=COPY), other tables' foreign keys keep pointing to the old
// name, and those by which the table refers to itself are lost.
void check_children(const Context& context, const schema::AlterTable& alter) {
  assert(alter.new_name.has_value());
  const TableName& parent = alter.new_name.value();
  for (const catalog::Tracked& child : catalog::tracked_children(context.source.id, parent)) {
    const Known known = look_up(context, child.table.name);
    if (!is_at_position(context, known)) continue;
    Table left_behind = known.tracked->table;
    if (known.name == parent) {
      std::erase_if(left_behind.foreign_keys, [&](const ForeignKey& key) { return key.parent == parent; });
    }
    for (ForeignKey& key : left_behind.foreign_keys) {
      if (key.parent == parent) key.parent = alter.name;
    }
    const Table* tie = alter.method == Method::kCopy         ? &left_behind
                       : alter.method == Method::kRenameOnly ? &known.tracked->table
                                                             : nullptr;
    choose_foreign_keys(context, known, left_behind, tie);
  }
}

bool may_copy(const schema::AlterTable& alter) {
  if (alter.method != Method::kServersChoice) return alter.method == Method::kCopy;
  const schema::Clauses& clauses = alter.clauses;
  const auto is_plain_addition = [](const schema::ColumnClause& clause) {
    const auto& value = clause.default_value;
    return !clause.replaces && clause.column.generated == schema::Generated::kNo && !clause.column.auto_increment &&
           !(value && (value->parenthesized || value->kind == schema::Literal::Kind::kExpression));
  };
  return clauses.convert || !clauses.drops.empty() || !clauses.foreign_keys.empty() ||
         !std::ranges::all_of(clauses.columns, is_plain_addition);
}

// After an ALTER TABLE ... RENAME that copies the table, MySQL 8 shows the children's foreign keys with the new name.
// But InnoDB keeps the old one in memory, and does not cascade until it loads the child again: at a restart, when the
// child is rebuilt, or at any time when it leaves the dictionary cache.
void distrust_children(const Context& context, const TableName& parent) {
  for (catalog::Tracked& child : catalog::tracked_children(context.source.id, parent)) {
    if (child.table.name == parent) continue;
    for (ForeignKey& key : child.table.foreign_keys) key.unreliable |= key.parent == parent && key.cascades();
    catalog::store_tracked(context.source.id, child);
  }
}

}  // namespace

bool has_cascade(const Table& table) { return std::ranges::any_of(table.foreign_keys, &ForeignKey::cascades); }

std::optional<std::string> engine_of(const Future& future) {
  if (future.kind != Future::Kind::kKnown || std::ranges::any_of(future.steps, changes_engine)) return std::nullopt;
  return future.present.engine;
}

bool confirm_foreign_keys(Table& table, const Future& future) {
  const std::optional<Table> predicted = predict(table, future);
  std::vector<ForeignKey> present = future.present.foreign_keys;
  if (!predicted || !std::ranges::is_permutation(predicted->foreign_keys, present, act_alike)) return false;
  // Otherwise a later statement changes them, and the names are taken then.
  if (predicted->foreign_keys != table.foreign_keys) return true;
  for (ForeignKey& key : table.foreign_keys) {
    const auto same = std::ranges::find_if(present, [&](const ForeignKey& each) { return act_alike(key, each); });
    key.name = same->name;
    present.erase(same);
  }
  std::ranges::stable_sort(table.foreign_keys, {}, &ForeignKey::name);
  return true;
}

bool confirm_timestamps(const Table& table, Future future, bool explicit_defaults) {
  for (Future::Step& step : future.steps) {
    if (step.dialect.flavor != schema::Flavor::kMariaDb || step.dialect.version >= kFirstMariaThatLogsTimestampRules)
      continue;
    step.dialect.explicit_defaults_for_timestamp |= explicit_defaults;
  }
  const std::optional<Table> predicted = predict(table, future);
  const auto has_default = [](const schema::Column& column) {
    return column.default_value.kind != schema::Default::Kind::kNone;
  };
  return predicted && std::ranges::all_of(predicted->columns, [&](const schema::Column& column) {
           const auto place = schema::find_column(future.present, column.name);
           if (column.type != schema::Type::kTimestamp || !place) return true;
           const schema::Column& present = future.present.columns[*place];
           return column.nullable == present.nullable && has_default(column) == has_default(present);
         });
}

Table checked_create(const Context& context, const schema::CreateTable& create, schema::SessionSettings session) {
  schema::CreateTable actual = create;
  const auto outcome = [&](bool explicit_defaults) {
    session.dialect.explicit_defaults_for_timestamp = explicit_defaults;
    return schema::create_table(actual, session);
  };
  const std::string& stated = create.clauses.engine;
  actual.clauses.engine = find_engine(context, create.name, create.clauses, stated.empty() ? "innodb" : stated);
  return outcome(find_explicit_defaults(context, create.name, create.clauses, outcome));
}

schema::Altered checked_alter(const Context& context, const Table& table, const schema::AlterTable& alter,
                              schema::SessionSettings session) {
  const TableName& name = alter.new_name ? *alter.new_name : alter.name;
  const std::string& stated = alter.clauses.engine;
  schema::AlterTable actual = alter;
  if (!stated.empty() || !alter.clauses.foreign_keys.empty()) {
    const std::string engine = find_engine(context, name, alter.clauses, stated.empty() ? table.engine : stated);
    if (!stated.empty() || engine != table.engine) actual.clauses.engine = engine;
  }
  const auto outcome = [&](bool explicit_defaults) {
    session.dialect.explicit_defaults_for_timestamp = explicit_defaults;
    return schema::alter_table(table, actual, session);
  };
  schema::Altered altered =
      outcome(find_explicit_defaults(context, name, alter.clauses, [&](bool on) { return outcome(on).table; }));
  // ENGINE rebuilds the table, so InnoDB loads its keys again.
  for (ForeignKey& key : altered.table.foreign_keys) key.unreliable &= stated.empty();
  return altered;
}

void check_foreign_keys(const Context& context, const TableName& name) {
  const Known known = look_up(context, name);
  if (is_at_position(context, known)) choose_foreign_keys(context, known, std::nullopt, nullptr);
}

void check_foreign_keys_after(const Context& context, const schema::AlterTable& alter) {
  const auto may_drop_one = [](const schema::DropClause& drop) {
    return drop.what == schema::DropClause::What::kForeignKey || drop.what == schema::DropClause::What::kConstraint;
  };
  const bool may_leave_children =
      alter.new_name && alter.new_name != alter.name &&
      (context.dialect.flavor == schema::Flavor::kMariaDb || context.dialect.version < kFirstMySqlThatRenamesInPlace);
  if (may_leave_children) {
    check_children(context, alter);
  } else if (alter.new_name && alter.new_name != alter.name && may_copy(alter)) {
    distrust_children(context, *alter.new_name);
  }
  if (may_leave_children || !alter.clauses.foreign_keys.empty() ||
      std::ranges::any_of(alter.clauses.drops, may_drop_one)) {
    check_foreign_keys(context, alter.new_name.value_or(alter.name));
  }
}

}  // namespace cdc::ddl
