// The plan of a cut-over: an item for each of MySQL's objects, with the DDL that carries it over and the checks that
// must find no row first. plan_cutover shows it, prepare_cutover does its slow part, and cut_over runs it. It is made
// anew for each, from the present definitions on both servers. All of this folder expects a safe search_path.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "worker/catalog/preparation.h"
#include "worker/cutover/folds.h"
#include "worker/cutover/table.h"

namespace cdc::cutover {

enum class Kind {
  kIdentity,
  kDefault,
  kNotNull,
  kUnique,
  kForeignKey,
  kCheck,
  kGenerated,
  kOnUpdate,
  kIndex,
  kView,
  kTrigger,
  kRoutine,
  kEvent,
  kTable,
};
enum class Status { kTodo, kDone, kBlocked, kManual };
std::string_view to_string(Kind kind);
std::string_view to_string(Status status);

struct Index {
  std::string name;        // that it has afterwards; empty for one that only serves the cut-over itself
  std::string definition;  // what follows the table's name in CREATE INDEX
  bool is_unique = false;
  bool is_constraint = false;  // it is on plain columns, and gets a UNIQUE constraint
  bool may_raise = false;      // so it must not exist while the stream writes
};

struct Item {
  const Table* table = nullptr;
  Kind kind = Kind::kCheck;
  std::string name;  // unique in the plan
  Status status = Status::kTodo;
  std::string detail{};

  // The DDL. Which step of apply.cpp runs which depends on the kind.
  std::string action{};      // of ALTER TABLE
  std::string constraint{};  // the name of the one that the action adds
  const Column* column = nullptr;
  std::string expression{};  // of a default or a generated column
  std::vector<Index> indexes{};
  std::vector<std::string> statements{};

  std::vector<catalog::RowCheck> checks{};
  std::string offence{};                  // what is wrong with a row that fails one, as in "3 rows <offence>"
  std::vector<std::string> shown{};       // the columns that show it
  std::vector<std::string> referenced{};  // by a foreign key, in its parent
  const Table* parent = nullptr;

  bool needs_marks = false;  // it is a user's object that keeps them from being dropped
  bool is_skipped = false;
  Oid result = 0;  // of a continuous query
  Oid target() const { return table != nullptr ? table->oid() : result; }
  bool is_wanted() const { return !is_skipped && (status == Status::kTodo || status == Status::kDone); }
};

std::string sql_of(const Item& item);  // for plan_cutover

class Plan {
 public:
  Plan(const catalog::Source& source, source::Connection& connection);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // Creates the functions that stand for collations, and has the items use them.
  void create_folds();
  // Marks the items of those names, and raises for a name that none has.
  void skip(const std::vector<std::string>& names);

  const catalog::Source source;
  source::Connection& connection;
  const Server server;
  const std::vector<Table> tables;
  Folds folds;
  std::deque<Item> items;

  // The rest is for the files that make items.

  // Adds an item that `fill` completes. It is manual if the table is unfit, or if `fill` throws schema::Error.
  void add(const Table& table, Kind kind, const std::string& name, const std::function<void(Item&)>& fill);
  void add_manual(const Table* table, Kind kind, const std::string& name, const std::string& detail);

  translate::Context context_for_ddl(const Table& table);
  translate::Context context_for_query(const Table& table, const std::string& alias);
  // A check that fails the live rows for which the condition, on `t`, is true.
  catalog::RowCheck check_rows(const Table& table, const std::string& condition) const;

  // Names that nothing has, nor any other item: of a constraint on the table, or of an index, sequence or function in
  // its schema.
  std::string new_constraint_name(const Table& table, const std::string& wanted);
  std::string new_schema_name(const Table& table, const std::string& wanted, std::string_view suffix);

 private:
  void make_items();
  void make_names_unique();

  std::set<std::pair<std::string, std::string>> names_;  // each with its table or schema
};

// Each of these adds items, and is in a file of its name.
void add_column_items(Plan& plan, const Table& table);   // defaults, NOT NULL, checks and generated columns
void add_type_items(Plan& plan, const Table& table);     // what MySQL's types refuse or round
void add_trigger_items(Plan& plan, const Table& table);  // identities and ON UPDATE
void add_key_items(Plan& plan, const Table& table);      // unique keys, indexes and foreign keys
void add_row_items(Plan& plan, const Table& table);      // rows that are missing, kept or changed
void add_other_items(Plan& plan);                        // unmapped tables, views, triggers, routines and events

// Adds the statements that create a PL/pgSQL trigger function for the item's column, and returns its name.
std::string add_trigger_function(Plan& plan, Item& item, std::string_view suffix, const std::string& code,
                                 const std::string& options = "");
std::string column_item_name(const Table& table, const std::string& column, std::string_view suffix);

}  // namespace cdc::cutover
