// Stages nest as subqueries in FROM, which the planner flattens, so it still chooses the order of the joins.
#include "worker/queries/stage_sql.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/spi.h"

namespace cdc::queries {
namespace {

using Kind = Stage::Kind;

std::vector<std::string> select_list(const Stage& stage, const Columns& columns,
                                     const std::vector<Computed>& computed) {
  std::vector<std::string> items;
  for (const Column& column : columns) {
    const auto found = std::ranges::find(computed, column, &Computed::column);
    if (found == computed.end()) {
      items.push_back(column);
    } else if (stage.kind == Kind::kLookup) {
      items.push_back(found->sql + " FROM (" + read_sql(*stage.right) + ") r WHERE " + stage.condition + ") AS " +
                      column);
    } else {
      items.push_back(found->sql + " AS " + column);
    }
  }
  return items;
}

std::string over_rows(const Stage& stage, const Columns& columns, const std::string& rows) {
  return "SELECT " + list(select_list(stage, columns, stage.computed)) + " FROM (" + rows + ") l" + stage.function +
         (stage.kind == Kind::kMap ? " WHERE " + stage.condition : "");
}

std::string joined(const Stage& join, const Columns& columns, const std::string& left, const char* kind,
                   const std::string& right) {
  return "SELECT " + list(columns) + " FROM (" + left + ") l " + kind + " (" + right + ") r ON " + join.condition;
}

std::string input_sql(const Stage& stage) {
  std::vector<Computed> columns = stage.computed;
  for (Computed& column : columns) column.sql = "t." + pg::quote_name(column.sql);
  return "SELECT " + list(select_list(stage, stage.columns, columns)) + " FROM " + stage.input->name + " t WHERE " +
         stage.input->is_live;
}

std::string group_by(const Stage& stage) { return stage.groups.empty() ? "" : " GROUP BY " + list(stage.groups); }

}  // namespace

std::string read_sql(const Stage& stage) {
  switch (stage.kind) {
    case Kind::kInput:
      return input_sql(stage);
    case Kind::kUnit:
      return "SELECT";
    case Kind::kMap:
    case Kind::kLookup:
      return over_rows(stage, stage.columns, read_sql(*stage.left));
    case Kind::kUnion:
      return read_sql(*stage.left) + " UNION ALL " + read_sql(*stage.right);
    case Kind::kJoin:
      return joined(stage, stage.columns, read_sql(*stage.left),
                    stage.keeps_right  ? "FULL JOIN"
                    : stage.keeps_left ? "LEFT JOIN"
                                       : "JOIN",
                    read_sql(*stage.right));
    default:
      return "SELECT " + list(stage.columns) + " FROM " +
             (stage.table.empty() ? "(" + fill_sql(stage) + ")" : stage.table) + " t";
  }
}

std::string fill_sql(const Stage& stage) {
  assert(stage.has_table());
  const std::string rows = read_sql(*stage.left);
  if (stage.kind == Kind::kTotals) return totals_sql(stage, "SELECT 1::bigint AS w, * FROM (" + rows + ") l", false);
  if (stage.kind == Kind::kGroups) return groups_sql(stage, group_keys_sql(stage, rows));
  return "SELECT " + list(stage.stored) + " FROM (" + rows + ") l";
}

std::string weighted_sql(const Stage& stage, const std::string& rows) {
  return over_rows(stage, concat({"w"}, stage.columns), rows);
}

std::string weighted_join_sql(const Stage& join, const std::string& left, const char* kind, const std::string& right) {
  return joined(join, concat({"w"}, join.columns), left, kind, right);
}

std::string unmatched_sql(const Plan& plan, const Stage& join, const std::string& rows, const Stage& other) {
  std::string sql = "SELECT w";
  for (const Column& column : join.columns) {
    sql += ", " + (other.offered.contains(column) ? cast_sql("NULL", plan.types.at(column)) + " AS " + column : column);
  }
  return sql + " FROM (" + rows + ") l WHERE NOT EXISTS (SELECT FROM (" + read_sql(other) + ") r WHERE " +
         join.condition + ")";
}

std::string totals_sql(const Stage& totals, const std::string& rows, bool are_totals) {
  std::vector<std::string> items = totals.groups;
  const auto add_sum = [&](const std::string& weighted, const Column& column) {
    items.push_back("coalesce(sum(" + (are_totals ? column + " * w" : weighted) + "), 0) AS " + column);
  };
  add_sum("w", totals.count);
  for (const Computed& sum : totals.computed) add_sum("(" + sum.sql + ") * w", sum.column);
  return "SELECT " + list(select_list(totals, totals.stored, totals.hashes)) + " FROM (SELECT " + list(items) +
         " FROM (" + rows + ") l" + group_by(totals) + ") g";
}

std::string group_keys_sql(const Stage& stage, const std::string& rows) {
  // An aggregate over everything has its row also when there is none to aggregate.
  if (stage.groups.empty()) return "SELECT 0::bigint AS " + stage.left_hash;
  return "SELECT DISTINCT " + stage.left_hash + more(stage.groups) + " FROM (" + rows + ") l";
}

std::string groups_sql(const Stage& stage, const std::string& keys) {
  const std::string group = "SELECT * FROM (" + read_sql(*stage.left) + ") l WHERE " + stage.left_hash + " = k." +
                            stage.left_hash + " AND " + same_group(list(stage.groups), list(stage.groups, "k."));
  std::string rows;
  for (const std::string& pick : stage.picks) rows += (rows.empty() ? "(" : " UNION ALL (") + group + " " + pick + ")";
  // OFFSET 0 keeps the planner from turning the search for each group into one join with the whole table.
  return "SELECT " + list(stage.stored, "g.") + " FROM (" + keys + ") k, LATERAL (" +
         over_rows(stage, stage.stored, rows.empty() ? group : rows) + (stage.is_aggregate ? group_by(stage) : "") +
         " OFFSET 0) g WHERE " + stage.condition;
}

}  // namespace cdc::queries
