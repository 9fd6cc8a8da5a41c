// Aggregates that follow changes in different ways go into separate parts, each with a row for every group, and the
// parts are joined on the group:
//
//   count, sum, avg          kTotals
//   the same with DISTINCT   kTotals over the distinct values, which are a kTotals too
//   min, max                 kGroups over the distinct values, of which an index finds the first and the last
//   any other                kGroups over the group's rows
#include "worker/queries/aggregates.h"

#include <algorithm>
#include <cassert>
#include <map>

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_collation.h>
#include <catalog/pg_type.h>
}

namespace cdc::queries {
namespace {

// A sum has the greatest scale among its values, which decides how it prints and how a quotient of it is rounded. To
// know that scale after deletes, the values of each scale are counted, in this many digits of one long number.
const std::string kDigitsPerScale = "12";

std::vector<Value> values_of(const Plan& plan, const Columns& columns) {
  std::vector<Value> values;
  for (const Column& column : columns) values.push_back(plan.value(column));
  return values;
}

Column add_hash(Plan& plan, Stage& totals, const Columns& columns) {
  const Column hash = plan.new_column(make_type(INT8OID));
  totals.hashes.push_back({hash, plan.hash_sql(columns)});
  totals.offered.insert(hash);
  return hash;
}

// `groups` must be columns that no other part has.
Stage& add_totals(Plan& plan, Stage* rows, const Columns& groups) {
  Stage& totals = plan.add(Stage::Kind::kTotals, rows);
  totals.groups = groups;
  totals.offered = {groups.begin(), groups.end()};
  totals.hash = add_hash(plan, totals, groups);
  totals.count = plan.new_column(make_type(NUMERICOID));
  totals.offered.insert(totals.count);
  totals.indexes.insert("(" + totals.hash + ")");
  return totals;
}

Stage& totals_by(Plan& plan, Stage* rows, const std::vector<Value>& by) {
  const Columns groups = plan.copy(rows, by);
  return add_totals(plan, rows, groups);
}

Column sum_of(Plan& plan, Stage& totals, const std::string& addend) {
  const auto known = std::ranges::find(totals.computed, addend, &Computed::sql);
  if (known != totals.computed.end()) return known->column;
  require_local(addend, *totals.left);
  totals.computed.push_back({plan.new_column(make_type(NUMERICOID)), addend});
  totals.offered.insert(totals.computed.back().column);
  return totals.computed.back().column;
}

std::string add_up(Plan& plan, Stage& totals, const Aggregate& aggregate, const Value& argument) {
  const std::string x = "(" + argument.sql + ")";
  const Column count = argument.sql == "1" ? totals.count : sum_of(plan, totals, "num_nonnulls" + x);
  if (aggregate.kind == Aggregate::Kind::kCount) return count + "::bigint";
  // Multiplied by a row's weight, a bigint could overflow.
  std::string sum = sum_of(plan, totals, argument.type.oid == INT8OID ? x + "::numeric" : x);
  if (argument.type.oid == NUMERICOID && argument.type.modifier < 0) {
    const Column scales = sum_of(plan, totals, "('1e' || (" + kDigitsPerScale + " * scale" + x + ")::text)::numeric");
    sum = "round(" + sum + ", (length(" + scales + "::text) - 1) / " + kDigitsPerScale + ")";
  }
  if (aggregate.kind == Aggregate::Kind::kAverage) sum += " / " + count;
  return cast_sql("CASE WHEN " + count + " > 0 THEN " + sum + " END", aggregate.call.type);
}

Value printed(const std::vector<Value>& values) {
  std::vector<std::string> texts;
  for (const Value& value : values) texts.push_back(value.sql);
  return {"ROW(" + list(texts) + ")::text COLLATE \"C\"", make_type(TEXTOID, -1, C_COLLATION_OID)};
}

class Parts {
 public:
  Parts(Plan& plan, Stage* rows, const std::vector<Value>& by) : plan_(plan), rows_(rows), by_(by) {}

  // Where equal values can look different, a group must show one that a row still has.
  void choose_spelling() {
    if (std::ranges::any_of(by_, is_loose, &Value::type)) extremes_of(printed(by_));
  }

  std::string add(const Aggregate& aggregate) {
    const Value& argument = aggregate.argument;
    if (aggregate.kind == Aggregate::Kind::kOther) return compute(others(), aggregate.call);
    if (aggregate.kind == Aggregate::Kind::kExtreme) {
      Stage& extremes = extremes_of(argument);
      return compute(extremes, {aggregate.function + "(" + distinct_value(argument) + ")", aggregate.call.type});
    }
    if (!aggregate.is_distinct) return add_up(plan_, totals(), aggregate, argument);
    Stage& part = part_for("distinct " + argument.sql, [&]() -> Stage& {
      Stage& values = distinct(argument, false);
      return totals_by(plan_, &values, values_of(plan_, groups_in(values)));
    });
    return add_up(plan_, part, aggregate, plan_.value(distinct(argument, false).groups[by_.size()]));
  }

  Grouping joined() {
    if (parts_.empty()) totals();
    const Stage& first = *parts_.front();
    Stage* stage = parts_.front();
    for (std::size_t i = 1; i < parts_.size(); ++i) {
      const Stage& part = *parts_[i];
      plan_.join(stage, parts_[i],
                 {{first.hash + " = " + part.hash, {plan_.value(first.hash), plan_.value(part.hash)}},
                  {same_group(list(first.groups), list(part.groups))}},
                 false, false);
    }
    stage->key = key_of_groups(plan_, first.groups, first.hash);
    stage->is_keyed = true;
    return {stage, first.groups, {}};
  }

 private:
  Stage& part_for(const std::string& name, const std::function<Stage&()>& make) {
    if (!named_.contains(name)) {
      Stage& part = make();
      named_[name] = parts_.emplace_back(&part);
    }
    return *named_[name];
  }

  Stage& totals() {
    return part_for("totals", [&]() -> Stage& { return totals_by(plan_, rows_, by_); });
  }

  Stage& others() {
    return part_for("others", [&]() -> Stage& {
      if (by_.empty()) {
        plan_.warnings.insert(
            "an aggregate without GROUP BY reads all its rows at each change, unless it is count, min, max, or sum or "
            "avg of an integer or numeric");
      }
      Stage* rows = rows_;
      const Columns groups = plan_.copy(rows, by_);
      const Column hash = plan_.as_column(rows, {plan_.hash_sql(groups), make_type(INT8OID)});
      plan_.keep_rows(rows);
      return aggregate_groups(rows, groups, hash, "");
    });
  }

  Stage& distinct(const Value& argument, bool by_spelling) {
    by_spelling = by_spelling && is_loose(argument.type);
    Stage*& values = distinct_[{argument.sql, by_spelling}];
    if (values != nullptr) return *values;
    std::vector<Value> by = by_;
    by.push_back(argument);
    if (by_spelling) by.push_back(printed({argument}));
    return *(values = &totals_by(plan_, rows_, by));
  }

  Column distinct_value(const Value& argument) { return distinct(argument, true).groups[by_.size()]; }

  Columns groups_in(const Stage& values) const {
    return {values.groups.begin(), values.groups.begin() + std::ssize(by_)};
  }

  Stage& extremes_of(const Value& argument) {
    return part_for("extremes " + argument.sql, [&]() -> Stage& {
      Stage& values = distinct(argument, true);
      const Column x = distinct_value(argument);
      const Columns groups = groups_in(values);
      const bool fits = argument.type.width <= kWidestIndexEntry;
      Stage& extremes = aggregate_groups(&values, groups, add_hash(plan_, values, groups), fits ? x : "");
      // The first pick finds a NULL if there is nothing else, so that the group stays.
      extremes.picks = {"ORDER BY " + x + " LIMIT 1", "AND " + x + " IS NOT NULL ORDER BY " + x + " DESC LIMIT 1"};
      return extremes;
    });
  }

  Stage& aggregate_groups(Stage* rows, const Columns& groups, const Column& hash, const std::string& order) {
    Stage& stage = add_groups(plan_, rows, groups, hash, order);
    stage.is_aggregate = true;
    stage.offered = {groups.begin(), groups.end()};
    stage.hash = compute(stage, {"coalesce(min(" + hash + "), 0)", make_type(INT8OID)});
    stage.indexes = {"(" + stage.hash + ")"};
    return stage;
  }

  Column compute(Stage& stage, const Value& call) {
    require_local(call.sql, *stage.left);
    if (!is_storable(call.type) || call.type.oid == RECORDARRAYOID) {
      refuse("an aggregate that returns rows", "Aggregate jsonb_build_object() instead.");
    }
    stage.computed.push_back({plan_.new_column(call.type), cast_sql(call.sql, call.type)});
    stage.offered.insert(stage.computed.back().column);
    return stage.computed.back().column;
  }

  Plan& plan_;
  Stage* rows_;
  const std::vector<Value>& by_;
  std::vector<Stage*> parts_;
  std::map<std::string, Stage*> named_;
  std::map<std::pair<std::string, bool>, Stage*> distinct_;
};

}  // namespace

Stage& add_groups(Plan& plan, Stage* rows, const Columns& groups, const Column& hash, const std::string& order) {
  assert(rows->has_table());
  rows->indexes.insert("(" + hash + (order.empty() ? "" : ", " + order) + ")");
  Stage& stage = plan.add(Stage::Kind::kGroups, rows);
  stage.groups = groups;
  stage.hash = stage.left_hash = hash;
  stage.indexes = {"(" + hash + ")"};
  return stage;
}

Columns key_of_groups(const Plan& plan, const Columns& groups, const Column& hash) {
  const bool has_spellings =
      std::ranges::any_of(groups, [&](const Column& group) { return is_loose(plan.types.at(group)); });
  return has_spellings ? Columns{hash} : groups;
}

Grouping group(Plan& plan, Stage* rows, const std::vector<Value>& by, const std::vector<Aggregate>& aggregates) {
  Parts parts(plan, rows, by);
  parts.choose_spelling();
  std::vector<std::string> values;
  for (const Aggregate& aggregate : aggregates) values.push_back(parts.add(aggregate));
  Grouping grouping = parts.joined();
  grouping.values = std::move(values);
  return grouping;
}

}  // namespace cdc::queries
