// Adds stages to a plan, with their keys and the indexes that they need.
#include "worker/queries/plan.h"

#include <algorithm>
#include <cassert>
#include <iterator>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

namespace cdc::queries {
namespace {

using Kind = Stage::Kind;

// Far more than any query needs whose SQL a person can read. Nested WITH queries can ask for any number.
constexpr std::size_t kMostStages = 2000;
constexpr const char* kNoEquality =
    "a join or subquery has no equality between its two sides, so a change to one side reads all of the other";

void pass_on(Stage& stage, const Stage& from) {
  stage.offered = from.offered;
  stage.key = from.key;
  stage.is_keyed = from.is_keyed;
}

const Computed* find_computed(const Stage& stage, const Column& column) {
  const auto found = std::ranges::find(stage.computed, column, &Computed::column);
  return found == stage.computed.end() ? nullptr : &*found;
}

Columns offered_by(const Stage& stage, Columns columns) {
  std::erase_if(columns, [&](const Column& column) { return !stage.offered.contains(column); });
  return columns;
}

// Sets `columns` and `stored`, and returns the columns that the stage reads of its inputs.
ColumnSet prune(Stage& stage, ColumnSet needed) {
  stage.columns.assign(needed.begin(), needed.end());
  needed.merge(columns_in(stage.condition));
  if (stage.kind == Kind::kTotals || stage.kind == Kind::kGroups) {
    needed.insert(stage.groups.begin(), stage.groups.end());
    needed.insert(stage.hash);
  }
  if (stage.kind == Kind::kTotals) needed.insert(stage.count);
  for (const std::string& index : stage.indexes) needed.merge(columns_in(index));
  if (stage.has_table()) stage.stored.assign(needed.begin(), needed.end());

  std::erase_if(stage.computed, [&](const Computed& computed) { return !needed.contains(computed.column); });
  if (stage.kind == Kind::kInput) return {};
  for (const Computed& computed : stage.computed) {
    needed.erase(computed.column);
    needed.merge(columns_in(computed.sql));
  }
  for (const std::string& pick : stage.picks) needed.merge(columns_in(pick));
  needed.merge(columns_in(stage.function));
  needed.insert(stage.left_hash);
  return needed;
}

}  // namespace

void refuse(const std::string& construct, const std::string& hint, const std::string& detail) {
  throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED, "a continuous query cannot have " + construct, detail, hint);
}

std::string equality_sql(const Conjunct& conjunct) {
  return "(" + conjunct.equal.at(0).sql + ") " + conjunct.equals + " (" + conjunct.equal.at(1).sql + ")";
}

bool reads_only(const std::string& sql, const Stage& stage) {
  return std::ranges::includes(stage.offered, columns_in(sql));
}

std::optional<std::size_t> side_of(const Conjunct& conjunct, const Stage& left, const Stage& right) {
  for (std::size_t side = 0; side < conjunct.equal.size(); ++side) {
    const std::string& one = conjunct.equal[side].sql;
    const std::string& other = conjunct.equal[1 - side].sql;
    if (reads_only(one, left) && !reads_only(one, right) && reads_only(other, right) && !reads_only(other, left)) {
      return side;
    }
  }
  return std::nullopt;
}

void require_local(const std::string& sql, const Stage& stage, const Stage* other) {
  for (const Column& column : columns_in(sql)) {
    if (stage.offered.contains(column) || (other != nullptr && other->offered.contains(column))) continue;
    refuse("this correlated subquery", "Make it a subquery in FROM that has the compared columns, and join it.",
           "A subquery may use the columns of the query right around it, in its own WHERE clause and select list.");
  }
}

Column Plan::new_column(const ColumnType& type) {
  const Column column = std::string(kColumnPrefix) + std::to_string(++last_column_);
  types.emplace(column, type);
  return column;
}

Column Plan::input_column(const Stage& stage, std::int16_t attribute, const ColumnType& type) {
  const Column column = std::string(kColumnPrefix) + "0" + std::to_string(stage.number * 10000 + attribute);
  types.emplace(column, type);
  return column;
}

Stage& Plan::add(Kind kind, Stage* left, Stage* right) {
  if (stages.size() >= kMostStages) {
    throw pg::Error(ERRCODE_STATEMENT_TOO_COMPLEX, "the query is too complex to be a continuous query", {},
                    "Split it: one continuous query can read the result of another.");
  }
  Stage& stage = stages.emplace_back();
  stage.kind = kind;
  stage.number = static_cast<int>(stages.size());
  stage.left = left;
  stage.right = right;
  return stage;
}

void Plan::filter(Stage*& stage, const std::vector<std::string>& conditions) {
  if (conditions.empty()) return;
  Stage& map = add(Kind::kMap, stage);
  pass_on(map, *stage);
  map.condition = all_of(conditions);
  require_local(map.condition, *stage);
  stage = &map;
}

Columns Plan::copy(Stage*& stage, const std::vector<Value>& values) {
  Stage& map = add(Kind::kMap, stage);
  pass_on(map, *stage);
  Columns columns;
  for (const Value& value : values) {
    require_local(value.sql, *stage);
    if (!is_storable(value.type)) {
      refuse("a column of the pseudo-type " + type_sql(value.type), "Select its fields one by one, or use to_jsonb().");
    }
    const bool is_same = is_column(value.sql) && types.at(value.sql).oid == value.type.oid;
    columns.push_back(new_column(value.type));
    map.computed.push_back({columns.back(), is_same ? value.sql : cast_sql(value.sql, value.type)});
    map.offered.insert(columns.back());
  }
  stage = &map;
  return columns;
}

Column Plan::as_column(Stage*& stage, const Value& value) {
  require_local(value.sql, *stage);
  return is_column(value.sql) ? value.sql : copy(stage, {value}).front();
}

void Plan::keep_rows(Stage*& stage) {
  Stage& rows = add(Kind::kRows, stage);
  pass_on(rows, *stage);
  stage = &rows;
}

Stage& Plan::add_linked(Kind kind, Stage* left, Stage* right, std::vector<Conjunct> on) {
  std::vector<Conjunct*> links;
  std::vector<Value*> of_left, of_right;
  for (Conjunct& conjunct : on) {
    require_local(conjunct.sql, *left, right);
    if (const std::optional<std::size_t> side = side_of(conjunct, *left, *right)) {
      links.push_back(&conjunct);
      of_left.push_back(&conjunct.equal[*side]);
      of_right.push_back(&conjunct.equal[1 - *side]);
    }
  }
  const auto covers_key = [](const Stage& side, const std::vector<Value*>& values) {
    return side.is_keyed && std::ranges::all_of(side.key, [&](const Column& part) {
             return std::ranges::count(values, part, &Value::sql) > 0;
           });
  };
  const bool finds_one_left = covers_key(*left, of_left);
  const bool finds_one_right = covers_key(*right, of_right);
  index(left, of_left);
  index(right, of_right);

  std::vector<std::string> conditions, equalities;
  for (Conjunct* link : links) {
    link->sql = equality_sql(*link);
    equalities.push_back(link->sql);
  }
  for (const Conjunct& conjunct : on) conditions.push_back(conjunct.sql);
  Stage& linked = add(kind, left, right);
  pass_on(linked, *left);
  linked.condition = all_of(conditions);
  linked.link = links.empty() ? linked.condition : all_of(equalities);
  linked.finds_one_left = finds_one_left;
  linked.finds_one_right = finds_one_right;
  if (links.empty() && !on.empty()) warnings.insert(kNoEquality);
  return linked;
}

void Plan::join(Stage*& stage, Stage* right, const std::vector<Conjunct>& on, bool keeps_left, bool keeps_right) {
  assert(keeps_left || !keeps_right);  // a RIGHT JOIN is turned around
  if (on.empty()) warnings.insert(kNoEquality);
  Stage& joined = add_linked(Kind::kJoin, stage, right, on);
  joined.keeps_left = keeps_left;
  joined.keeps_right = keeps_right;
  joined.offered.insert(joined.right->offered.begin(), joined.right->offered.end());
  // An order that gets another customer is still the same row of a join with its customer.
  if (joined.finds_one_left && !keeps_left && !joined.finds_one_right) {
    joined.key = right->key;
    joined.is_keyed = right->is_keyed;
  } else if (!joined.finds_one_right || keeps_right) {
    joined.key = concat(joined.key, right->key);
    joined.is_keyed = joined.is_keyed && right->is_keyed;
  }
  stage = &joined;
}

Columns Plan::look_up(Stage*& stage, Stage* right, const std::vector<Conjunct>& on,
                      const std::vector<Value>& subqueries) {
  Stage& lookup = add_linked(Kind::kLookup, stage, right, on);
  Columns columns;
  for (const Value& subquery : subqueries) {
    require_local(subquery.sql, *lookup.left, lookup.right);
    if (!is_storable(subquery.type)) refuse("a subquery that returns a row", "Use a subquery for each field.");
    columns.push_back(new_column(subquery.type));
    lookup.computed.push_back({columns.back(), subquery.sql});
    lookup.offered.insert(columns.back());
  }
  stage = &lookup;
  return columns;
}

void Plan::index(Stage*& stage, const std::vector<Value*>& values) {
  Columns columns;
  std::vector<Value> all;
  for (const Value* value : values) {
    if (is_column(value->sql) && std::ranges::count(columns, value->sql) == 0) columns.push_back(value->sql);
    all.push_back(*value);
  }
  if (values.empty() || want_index(*stage, columns)) return;
  // An index on an expression of an input could fail the source's writes, or its DDL.
  columns = copy(stage, all);
  keep_rows(stage);
  want_index(*stage, columns);
  for (std::size_t i = 0; i < values.size(); ++i) values[i]->sql = columns[i];
}

// Follows the columns down to the tables that hold them. False if they are all computed on the way.
bool Plan::want_index(Stage& stage, Columns columns) {
  if (stage.kind == Kind::kUnit) return true;
  columns = offered_by(stage, std::move(columns));
  if (columns.empty()) return false;
  if (stage.kind == Kind::kInput || stage.has_table()) {
    Columns fitting;
    int width = 0;
    for (const Column& column : columns) {
      if (width + types.at(column).width > kWidestIndexEntry || fitting.size() == INDEX_MAX_KEYS) continue;
      width += types.at(column).width;
      fitting.push_back(column);
    }
    const bool is_hash = fitting.empty();
    if (is_hash && !is_hashable(types.at(columns.front()))) return true;  // nor could a state table index it
    if (is_hash) fitting = {columns.front()};
    if (stage.has_table()) {
      stage.indexes.insert((is_hash ? "USING hash (" : "(") + list(fitting) + ")");
      return true;
    }
    WantedIndex wanted{stage.input, {}, is_hash};
    for (const Column& column : fitting) wanted.columns.push_back(find_computed(stage, column)->sql);
    if (std::ranges::count(indexes, wanted) == 0) indexes.push_back(std::move(wanted));
    return true;
  }
  if (stage.kind == Kind::kMap) {
    for (Column& column : columns) {
      if (const Computed* computed = find_computed(stage, column)) column = computed->sql;
    }
    // A few constant rows, as of VALUES, need no index.
    if (stage.left->kind == Kind::kUnit) return true;
  }
  const bool on_left = want_index(*stage.left, columns);
  if (stage.kind == Kind::kUnion) return want_index(*stage.right, columns) && on_left;
  return (stage.kind == Kind::kJoin && want_index(*stage.right, columns)) || on_left;
}

std::string Plan::hash_sql(const Columns& columns) const {
  Columns hashed = columns;
  std::erase_if(hashed, [&](const Column& column) { return !is_hashable(types.at(column)); });
  return hashed.empty() ? "0::bigint" : "hash_record_extended(ROW(" + list(hashed) + "), 0)";
}

void Plan::finish() {
  std::map<const Stage*, ColumnSet> needed{{result, {outputs.begin(), outputs.end()}}};
  needed[result].insert(identity.begin(), identity.end());
  result->readers = 1;
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    if (stage->readers == 0) continue;
    const ColumnSet read = prune(*stage, needed[&*stage]);
    for (Stage* input : {stage->left, stage->right}) {
      if (input == nullptr) continue;
      ++input->readers;
      std::ranges::set_intersection(read, input->offered, std::inserter(needed[input], needed[input].end()));
    }
  }
}

}  // namespace cdc::queries
