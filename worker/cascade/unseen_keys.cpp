// The resync is requested only at the DDL that ended the unknown cascades. A scan that began earlier would count the
// stream's inserts as seen, and keep rows that such a cascade then deleted.
#include "worker/cascade/unseen_keys.h"

#include <algorithm>

namespace cdc::cascade {
namespace {

using schema::TableName;

class Repair {
 public:
  Repair(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs, const binlog::Position& position)
      : registry_(registry), repairs_(repairs), position_(position) {}

  void operator()(const schema::AlterTable& alter) const {
    if (alter.new_name) before_table_vanishes(alter.name);
    dispatch::Table* table = find(alter.name);
    if (table == nullptr || !may_drop_foreign_key(alter)) return;
    if (table->is_newer_than(position_) || has_unknown_parent(*table, nullptr)) resync(*table);
  }
  void operator()(const schema::DropTables& drop) const {
    for (const TableName& name : drop.names) before_table_vanishes(name);
  }
  void operator()(const schema::RenameTables& rename) const {
    for (const auto& step : rename.steps) before_table_vanishes(step.from);
  }
  void operator()(const auto& /*other*/) const {}

 private:
  dispatch::Table* find(const TableName& name) const { return registry_.find(name); }

  // Whether a cascading foreign key of the child refers to an untracked table: the one of that name, or any if it is
  // null.
  bool has_unknown_parent(const dispatch::Table& child, const TableName* name) const {
    return std::ranges::any_of(child.definition().foreign_keys, [&](const schema::ForeignKey& key) {
      return key.cascades() && (name == nullptr || key.parent == *name) && find(key.parent) == nullptr;
    });
  }

  void before_table_vanishes(const TableName& name) const {
    if (dispatch::Table* table = find(name)) {
      if (table->is_newer_than(position_)) resync(*table);
      return;
    }
    for (dispatch::Table& child : registry_.tables()) {
      if (has_unknown_parent(child, &name)) resync(child);
    }
  }

  // request_resync_from leaves out the tables whose definitions are newer than the statement.
  void resync(dispatch::Table& table) const {
    repairs_.request_resync_from(table, position_,
                                 "a foreign key of " + schema::display(table.definition().name) +
                                     " was gone before it could be read, and may have cascaded");
  }

  dispatch::TableRegistry& registry_;
  dispatch::RepairQueue& repairs_;
  const binlog::Position& position_;
};

}  // namespace

bool may_drop_foreign_key(const schema::AlterTable& alter) {
  using What = schema::DropClause::What;
  return std::ranges::any_of(alter.clauses.drops, [](const schema::DropClause& drop) {
    return drop.what == What::kForeignKey || drop.what == What::kConstraint;
  });
}

void repair_after_unseen_keys(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                              const schema::Statement& statement, const binlog::Position& position) {
  std::visit(Repair(registry, repairs, position), statement);
}

}  // namespace cdc::cascade
