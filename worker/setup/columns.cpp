// A source column is matched by its present pair, then by its exact name, its name in a created target, and last
// without regard to case.
#include "worker/setup/columns.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/column_grants.h"
#include "worker/setup/column_names.h"
#include "worker/setup/column_type.h"
#include "worker/setup/convert_columns.h"
#include "worker/setup/excluded_columns.h"
#include "worker/setup/indexes.h"
#include "worker/setup/live_view.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/setup/shard_columns.h"
#include "worker/setup/types.h"
#include "worker/transform/expression.h"
#include "worker/transform/projection.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;

const TargetColumn* find_match(const std::vector<TargetColumn>& columns, const TargetColumns::Column& wanted) {
  if (const auto* paired = find_exact(columns, wanted.paired)) return paired;
  if (const auto* exact = find_exact(columns, wanted.source)) return exact;
  if (const auto* natural = find_exact(columns, wanted.name)) return natural;
  const std::string folded = values::natural_name(wanted.name, true);
  const TargetColumn* match = nullptr;
  for (const auto& column : columns) {
    if (values::natural_name(column.name, true) != folded) continue;
    if (match != nullptr) {
      throw pg::Error(ERRCODE_AMBIGUOUS_COLUMN,
                      "source column " + schema::quote(wanted.source) + " matches both " + pg::quote_name(match->name) +
                          " and " + pg::quote_name(column.name) + " in the target",
                      "", "Rename one of the two, or give one the source's exact name.");
    }
    match = &column;
  }
  return match;
}

// Records which source column each target column is paired with, and raises if one is needed twice.
class Claims {
 public:
  explicit Claims(const Mapping& mapping) : mapping_(mapping) {}

  void add(const std::string& source, const std::string& target) {
    const std::string column = "column " + schema::quote(source) + " of " + schema::display(mapping_.table);
    if (target == mapping_.deleted_column || target == mapping_.deleted_at_column) {
      throw pg::Error(
          ERRCODE_DUPLICATE_COLUMN, column + " has the name of a mark of soft delete",
          "A source column is never merged with a mark.",
          "Rename the marks: SELECT mysql_cdc.set_delete_mode(" + pg::quote_text(pg::relation_name(mapping_.target)) +
              ", '" + std::string(catalog::to_string(mapping_.on_delete)) + "', '_cdc_deleted', '_cdc_deleted_at');");
    }
    if (std::ranges::count(mapping_.constant_columns(), target) > 0) {
      throw pg::Error(ERRCODE_DUPLICATE_COLUMN, column + " has the name of a route's own column", "",
                      "Rename the column in the source, or map the table with add_table.");
    }
    if (const auto [other, is_new] = sources_.emplace(target, source); !is_new) {
      throw pg::Error(
          ERRCODE_DUPLICATE_COLUMN,
          column + " and column " + schema::quote(other->second) + " would both become " + pg::quote_name(target),
          "Two source columns never share a column of the target.", "Give the target a column for each.");
    }
  }

 private:
  const Mapping& mapping_;
  std::map<std::string, std::string> sources_;
};

pg::Error missing_column(const Mapping& mapping, const std::string& name, const std::string& type,
                         const std::string& detail) {
  const std::string target = pg::relation_name(mapping.target);
  return {ERRCODE_UNDEFINED_COLUMN, "target table " + target + " has no column " + pg::quote_name(name), detail,
          "Run: ALTER TABLE " + target + " ADD COLUMN " + pg::quote_name(name) + " " + type + ";"};
}

void require_constant_columns(const Mapping& mapping, const std::vector<TargetColumn>& columns) {
  for (const char* name : mapping.constant_columns()) {
    const auto* column = find_exact(columns, name);
    if (column == nullptr) {
      throw missing_column(mapping, name, "text", "A route keeps its tables' rows apart by source and table.");
    }
    transform::require_cast({TEXTOID}, column->type, name);
  }
}

void retype(const Mapping& mapping, const TargetColumn& column, values::PgType type) {
  const std::string name = pg::quote_name(column.name);
  change_column_type(
      mapping, column.name, column.type, type,
      same_family(column.type, type) ? conversion(name, column.type, type) : name + "::" + values::type_sql(type));
}

std::vector<catalog::ColumnPair> pair_columns(const Mapping& mapping, const TargetColumns& layout) {
  const auto columns = columns_of(mapping.target);
  require_constant_columns(mapping, columns);

  Mapping matched = mapping;
  matched.columns.clear();
  Claims claims(mapping);
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const auto& wanted = layout.columns[i];
    const auto* column = find_match(columns, wanted);
    if (column == nullptr) {
      throw missing_column(mapping, wanted.name,
                           values::type_sql(wanted.chosen == kOwnEnum ? wanted.type : wanted.wanted()),
                           "Every column of " + schema::display(mapping.table) +
                               " is written, unless exclude_columns or a query leaves it out.");
    }
    claims.add(wanted.source, column->name);
    if (column->generated) {
      if (std::ranges::count(layout.key, i) == 0) continue;
      const std::string target = pg::relation_name(mapping.target);
      throw pg::Error(ERRCODE_GENERATED_ALWAYS,
                      "key column " + pg::quote_name(column->name) + " of target table " + target + " is generated", "",
                      "Run: ALTER TABLE " + target + " ALTER " + pg::quote_name(column->name) + " DROP EXPRESSION;");
    }
    if (wanted.type != column->type) {
      const transform::ExpressionScope scope(pg::relation_owner(mapping.target));  // planning a cast may run its code
      transform::require_cast(wanted.type, column->type, column->name);
    }
    matched.columns.push_back({wanted.source, column->name});
  }
  // A created target gets its key from ensure_indexes.
  if (!mapping.created) require_key_index(mapping.target, target_key(matched, layout));
  return matched.columns;
}

}  // namespace

TargetColumns target_columns_of(const Mapping& mapping, const schema::Table& table) {
  require_mapped_columns(mapping, table);
  TargetColumns layout;
  if (!mapping.query.empty()) {
    const auto query = transform::describe_query(mapping.query, table, mapping.lowercase, mapping.owner);
    for (const auto& column : query.columns) {
      layout.columns.push_back({column.name, values::natural_name(column.name, false), column.type});
      if (column.copies) layout.columns.back().definition = table.columns[*column.copies];
    }
    layout.key = query.key;
    choose_types(mapping, layout);
    return without_excluded(mapping, table, std::move(layout));
  }
  const std::vector<std::string> names = column_names(mapping, table);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto& column = table.columns[i];
    if (mapping.is_internal() && target_column(mapping, column.name).empty()) continue;
    layout.columns.push_back({column.name, names[i], values::natural_type(column), {}, column});
  }
  choose_types(mapping, layout);
  for (const std::size_t column : schema::key_columns(table)) {
    const auto place = std::ranges::find(layout.columns, table.columns[column].name, &TargetColumns::Column::source);
    if (place == layout.columns.end())
      throw pg::Error(ERRCODE_INTERNAL_ERROR, "a shadow key table lacks a column of its key");
    layout.key.push_back(place - layout.columns.begin());
  }
  return without_excluded(mapping, table, std::move(layout));
}

TargetColumns with_present_pairs(const Mapping& mapping, TargetColumns layout) {
  for (auto& column : layout.columns) column.paired = target_column(mapping, column.source);
  return layout;
}

std::string column_definitions(const Mapping& mapping, const TargetColumns& layout) {
  std::string sql;
  for (const char* name : mapping.constant_columns()) sql += std::string(name) + " text, ";
  Claims claims(mapping);
  for (const auto& column : layout.columns) {
    claims.add(column.source, column.name);
    sql += pg::quote_name(column.name) + " " + values::type_sql(column.wanted()) + ", ";
  }
  return sql.substr(0, sql.size() - 2);
}

std::vector<catalog::ColumnPair> match_columns(const Mapping& mapping, const schema::Table& table) {
  return pair_columns(mapping, target_columns_of(mapping, table));
}

std::vector<catalog::ColumnPair> complete_columns(const Mapping& mapping, const schema::Table& table) {
  return pair_columns(mapping, with_present_pairs(mapping, target_columns_of(mapping, table)));
}

void check_target(const Mapping& mapping, const schema::Table& table) { complete_columns(mapping, table); }

void add_missing_columns(const Mapping& mapping, const TargetColumns& layout) {
  const auto columns = columns_of(mapping.target);
  std::string actions;
  Claims claims(mapping);
  for (const auto& wanted : layout.columns) {
    if (const auto* column = find_match(columns, wanted)) {
      // A shard's labels are left to widen_for_shard.
      if (!mapping.shares_target()) extend_enum_type(mapping, column->name, wanted, LabelUse::kAfterCommit);
      continue;
    }
    claims.add(wanted.source, wanted.name);
    actions += (actions.empty() ? "ADD " : ", ADD ") + pg::quote_name(wanted.name) + " " +
               values::type_sql(type_for_new_column(mapping, wanted));
  }
  if (actions.empty()) return;
  alter_target(mapping, actions);
  refresh_live_view(mapping);
}

void widen_columns(const Mapping& mapping, const TargetColumns& layout) {
  const auto columns = columns_of(mapping.target);
  for (const auto& wanted : layout.columns) {
    const auto* column = find_match(columns, wanted);
    if (column == nullptr || column->generated) continue;
    if (mapping.shares_target()) {
      widen_for_shard(mapping, column->name, column->type, wanted);
    } else if (same_family(column->type, wanted.type) && !has_wanted_type(column->type, wanted)) {
      const values::PgType common = common_type(column->type, wanted.type);
      if (common != column->type) retype(mapping, *column, common);
    }
  }
}

void fit_to_query(const Mapping& mapping, const TargetColumns& before, const TargetColumns& after) {
  // If the query renames a key column, the target's column is renamed too, so that the present rows keep their keys.
  for (std::size_t i = 0; i < std::min(before.key.size(), after.key.size()); ++i) {
    const std::string old_name = target_column(mapping, before.columns[before.key[i]].source);
    const auto& key = after.columns[after.key[i]];
    if (find_match(columns_of(mapping.target), key) != nullptr) continue;
    alter_target(mapping, "RENAME " + pg::quote_name(old_name) + " TO " + pg::quote_name(key.name));
  }
  refresh_live_view(mapping);

  const auto columns = columns_of(mapping.target);
  Claims claims(mapping);
  for (const auto& wanted : after.columns) {
    const auto* column = find_match(columns, wanted);
    if (column == nullptr) continue;
    claims.add(wanted.source, column->name);
    // A type that the user chose stays for as long as the query gives the column the same type as before.
    const auto old = std::ranges::find(before.columns, wanted.name, &TargetColumns::Column::name);
    const bool is_old = old != before.columns.end();
    if (has_wanted_type(column->type, wanted) || (is_old && old->wanted() == wanted.wanted())) continue;
    try {
      TargetColumn present = *column;
      if (is_old && old->chosen && has_wanted_type(present.type, *old)) {
        use_plain_type(mapping, present.name, *old);
        present.type = old->type;
      }
      if (present.type != wanted.type) retype(mapping, present, wanted.type);
      use_chosen_type(mapping, present.name, wanted);
    } catch (pg::Error& error) {
      if (error.hint.empty()) error.hint = "Give column " + column->name + " its old type or a new name in the query.";
      throw;
    }
  }
  add_missing_columns(mapping, after);
}

std::string target_column(const Mapping& mapping, const std::string& source_column) {
  const auto pair = std::ranges::find(mapping.columns, source_column, &catalog::ColumnPair::source);
  return pair == mapping.columns.end() ? "" : pair->target;
}

std::vector<std::string> target_key(const Mapping& mapping, const TargetColumns& layout) {
  std::vector<std::string> key;
  if (layout.key.empty()) return key;
  key.assign(mapping.constant_columns().begin(), mapping.constant_columns().end());
  for (const std::size_t i : layout.key) {
    const std::string paired = target_column(mapping, layout.columns[i].source);
    key.push_back(paired.empty() ? layout.columns[i].name : paired);
  }
  return key;
}

void require_defaults(const Mapping& mapping) {
  // A trigger that fires for the worker may fill the column.
  if (!pg::query("SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgenabled IN ('A', 'R')", {mapping.target}).empty()) {
    return;
  }
  for (const auto& column : columns_of(mapping.target)) {
    const bool written = std::ranges::count(mapping.columns, column.name, &catalog::ColumnPair::target) > 0 ||
                         column.name == mapping.deleted_column ||
                         std::ranges::count(mapping.constant_columns(), column.name) > 0;
    if (written || !column.needs_value) continue;
    const std::string target = pg::relation_name(mapping.target);
    throw pg::Error(
        ERRCODE_NOT_NULL_VIOLATION,
        "column " + pg::quote_name(column.name) + " of target table " + target + " is NOT NULL and has no default",
        "No column of " + schema::display(mapping.table) + " fills it.",
        "Give it a default, or run: ALTER TABLE " + target + " ALTER " + pg::quote_name(column.name) +
            " DROP NOT NULL;");
  }
}

}  // namespace cdc::setup
