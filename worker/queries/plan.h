// A continuous query as a graph of stages, each so simple that its changes follow from those of its inputs by one rule
// (delta.cpp). A plan is only text and numbers: it holds no parse tree, and outlives transactions. See README.md.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/queries/inputs.h"
#include "worker/queries/sql_text.h"

namespace cdc::queries {

struct Computed {
  Column column;
  std::string sql;
};

struct Stage {
  enum class Kind {
    kInput,   // the live rows of a target or result; `computed` has its columns' names, unquoted
    kUnit,    // one row with no column
    kMap,     // the rows of `left` that meet `condition`, with `computed`
    kUnion,   // the rows of both sides, which have the same columns
    kJoin,    // on `condition`
    kLookup,  // the rows of `left`, with subqueries over the rows of `right` that meet `condition`
    // The rest keep their rows in a state table.
    kRows,    // the rows of `left`, so that they can be indexed
    kTotals,  // a row for each group of `left`, with the sum of each of `computed`
    kGroups,  // aggregates or window functions, computed anew for each group that has changed
  };
  Kind kind = Kind::kUnit;
  int number = 0;
  Stage* left = nullptr;
  Stage* right = nullptr;
  // In a kLookup, the text up to where the subquery's FROM begins, such as "EXISTS (SELECT".
  std::vector<Computed> computed;
  std::string condition = "true";

  const Input* input = nullptr;
  std::string function;  // kMap: a JOIN with a function that is called for each row, such as unnest()

  bool keeps_left = false;  // an outer join
  bool keeps_right = false;
  // Of a kJoin or kLookup: the part of `condition` that an index serves.
  std::string link = "true";
  bool finds_one_left = false;  // `link` has all of that side's key
  bool finds_one_right = false;
  // Of a kLookup that compares `compared` with the one value `threshold` of the right side.
  Column compared, threshold;

  Columns groups;
  Column hash;                   // of `groups`
  Column count;                  // kTotals: the rows in the group
  std::vector<Computed> hashes;  // kTotals: `hash`, and those of fewer columns that a kGroups searches by
  Column left_hash;              // kGroups: the hash of `groups` in `left`
  bool is_aggregate = false;     // kGroups: one row for each group
  // kGroups: ends of a SELECT, after its WHERE, which together choose the rows of a group that matter. None: all do.
  std::vector<std::string> picks;

  // The columns that tell which row this is while its other columns change. If not `is_keyed`, they are not enough.
  Columns key;
  bool is_keyed = true;

  ColumnSet offered;
  Columns columns;  // those of `offered` that a later stage reads
  int readers = 0;

  Columns stored;                 // the state table's columns
  std::set<std::string> indexes;  // its indexes, as they follow the table's name in CREATE INDEX
  std::string table;              // its name. Until that is set, reading the stage computes it.

  bool has_table() const { return kind >= Kind::kRows; }
};

// A part of a WHERE or ON clause.
struct Conjunct {
  std::string sql;
  std::vector<Value> equal{};  // both sides, if it is an equality
  std::string equals = "=";    // its operator
};

std::string equality_sql(const Conjunct& conjunct);  // from its sides, after one has been replaced

struct WantedIndex {
  const Input* input = nullptr;
  std::vector<std::string> columns;
  bool is_hash = false;  // on one column whose values may be too long for a B-tree
  bool operator==(const WantedIndex&) const = default;
};

struct Plan {
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  std::deque<Stage> stages;  // each after those that it reads
  std::map<Column, ColumnType> types;
  std::map<Oid, Input> inputs;
  std::vector<WantedIndex> indexes;
  std::set<std::string> warnings;  // where the cost of a change will follow the size of a table

  Stage* result = nullptr;
  Columns outputs;                       // distinct columns of `result`, one for each of the query's
  Columns identity;                      // what makes a changed row the same row
  std::vector<std::size_t> key_outputs;  // the outputs that hold a part of `identity`
  bool has_visible_key = false;          // they hold all of it

  Column new_column(const ColumnType& type);
  // Numbered apart, so that a column which is added to an input renames no other.
  Column input_column(const Stage& stage, std::int16_t attribute, const ColumnType& type);
  Value value(const Column& column) const { return {column, types.at(column)}; }
  Stage& add(Stage::Kind kind, Stage* left = nullptr, Stage* right = nullptr);

  // These replace `stage` by one on top of it.
  void filter(Stage*& stage, const std::vector<std::string>& conditions);
  Column as_column(Stage*& stage, const Value& value);
  Columns copy(Stage*& stage, const std::vector<Value>& values);  // into new columns
  void keep_rows(Stage*& stage);
  void join(Stage*& stage, Stage* right, const std::vector<Conjunct>& on, bool keeps_left, bool keeps_right);
  Columns look_up(Stage*& stage, Stage* right, const std::vector<Conjunct>& on, const std::vector<Value>& subqueries);

  // Sees to it that an index finds the stage's rows by some of these values. If they are all computed it keeps the
  // rows, and replaces the values by the state table's columns.
  void index(Stage*& stage, const std::vector<Value*>& values);
  std::string hash_sql(const Columns& columns) const;  // equal for the rows of one group

  // Drops the columns that nothing reads, and decides what the state tables hold.
  void finish();

 private:
  bool want_index(Stage& stage, Columns columns);
  Stage& add_linked(Stage::Kind kind, Stage* left, Stage* right, std::vector<Conjunct> on);

  int last_column_ = 0;
};

bool reads_only(const std::string& sql, const Stage& stage);
// For an equality between the two stages, which of its sides is that of `left`.
std::optional<std::size_t> side_of(const Conjunct& conjunct, const Stage& left, const Stage& right);
// Raises unless the stages have all columns that `sql` reads. Others are an outer query's.
void require_local(const std::string& sql, const Stage& stage, const Stage* other = nullptr);

// A B-tree entry holds about 2,700 bytes.
inline constexpr int kWidestIndexEntry = 2500;

[[noreturn]] void refuse(const std::string& construct, const std::string& hint, const std::string& detail = {});

}  // namespace cdc::queries
