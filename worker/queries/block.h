// One SELECT of an analyzed query, on its way to becoming stages. The clauses are taken in SQL's order, and each puts
// stages on top of `stage_`. A subquery is a block of its own.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "worker/queries/aggregates.h"
#include "worker/queries/expression.h"
#include "worker/queries/plan.h"

namespace cdc::queries {

// What a block comes to.
struct Selection {
  Stage* stage = nullptr;
  std::vector<Value> outputs;
  // The conditions of WHERE that read the outer query. They have not been applied.
  std::vector<Conjunct> correlation{};
  // Set for a correlated aggregate with no GROUP BY. It has a row also where `stage` has none to match, so `outputs`
  // have holes, $1 and so on, for these aggregates and for their values over no rows.
  std::optional<std::vector<std::pair<Value, std::string>>> aggregates{};
};

// The outer query wants only the rows with at most this value in that output, as in `WHERE place <= 3`.
struct Cutoff {
  int output = 0;  // from 1; 0 is none
  std::int64_t most = 0;
};

class Block {
 public:
  enum class Use { kRows, kSubquery, kExistence };  // only the last two may be correlated

  Block(Plan& plan, Query* query, Block* outer) : plan_(plan), query_(query), outer_(outer) {}
  Selection compile(Use use, Cutoff cutoff = {});

 private:
  using Nodes = std::vector<Node*>;

  // block.cpp
  void check_clauses(Use use) const;
  Selection combine(Node* operation);
  Selection unite(std::vector<Selection> branches, const std::vector<ColumnType>& types);
  void remove_duplicates(Selection& selection);
  Value value(Node* expression);
  std::optional<std::string> replace(Node* node);
  std::string resolve(const Var& var);
  Conjunct conjunct(Node* condition);
  Node* clause_expression(SortGroupClause* clause) const;

  // block_from.cpp. `above` are the conditions that every row of the item must meet.
  Stage* join_all(Node* item, const Nodes& above, bool may_correlate);
  void flatten(Node* item, Nodes above, std::vector<Stage*>& stages, Nodes& conditions);
  Stage* join_outer(const JoinExpr& join, const Nodes& above);
  Stage* read_item(int index, const Nodes& above);
  Selection read_table(const RangeTblEntry& entry);
  Selection read_cte(const RangeTblEntry& entry, int index, const Nodes& above);
  Selection read_values(const RangeTblEntry& entry);
  bool apply_next_function(std::vector<Stage*>& stages);
  void apply_function(int index, const JoinExpr* outer_join);

  // block_groups.cpp
  void aggregate(Selection& selection);
  Aggregate describe(Aggref* call);
  Columns outside_aggregates(Node* expression, int index);
  void apply_windows(Cutoff cutoff);
  void apply_distinct_on();
  std::string order_by(const List* clauses, int& width);
  Stage& partition(const List* clauses, const std::string& order);
  void key_by_groups(Stage& stage);
  std::string window_call(const WindowFunc& call);
  std::string frame(const WindowClause& window);

  // block_subqueries.cpp
  void apply_condition(Node* condition);
  std::string subquery(const SubLink& link);
  std::optional<std::string> compare_with_subquery(Node* node);
  std::string scalar(Selection selection);
  std::string exists(const Selection& selection, const std::vector<Conjunct>& further);
  std::vector<Conjunct> tests(const SubLink& link, const Selection& selection);
  std::string any_or_all(const SubLink& link);
  Selection compile_subquery(const SubLink& link);

  Plan& plan_;
  Query* query_;
  Block* outer_;
  Stage* stage_ = nullptr;
  std::map<int, Columns> items_;  // by range table index, for each attribute
  std::map<int, Columns> keys_;   // of the tables among them
  std::vector<int> functions_;    // in FROM, still to be applied
  std::vector<Conjunct> correlation_;
  std::map<const CommonTableExpr*, Selection> ctes_;
  std::vector<std::pair<Node*, std::string>> known_;   // grouped expressions, aggregates and window functions
  std::optional<std::map<Column, Column>> grouped_;    // once grouped: the columns that are left
  const std::vector<Value>* compared_with_ = nullptr;  // the outputs of the subquery whose test is being read
};

// Fills an empty plan. The safe search_path must be in force.
void compile(Plan& plan, Query* query);

}  // namespace cdc::queries
