// The resync is asked for at the end of the unknown stretch: a pass that began earlier would trust the stream's
// inserts.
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
    if (alter.new_name) table_goes(alter.name);
    dispatch::Table* table = find(alter.name);
    if (table == nullptr || !may_drop_foreign_key(alter)) return;
    if (table->is_newer_than(position_) || has_unknown_parent(*table, nullptr)) resync(*table);
  }
  void operator()(const schema::DropTables& drop) const {
    for (const TableName& name : drop.names) table_goes(name);
  }
  void operator()(const schema::RenameTables& rename) const {
    for (const auto& step : rename.steps) table_goes(step.from);
  }
  void operator()(const auto& /*other*/) const {}

 private:
  dispatch::Table* find(const TableName& name) const { return registry_.find(name); }

  // Any parent, or the one of that name.
  bool has_unknown_parent(const dispatch::Table& child, const TableName* name) const {
    return std::ranges::any_of(child.definition().foreign_keys, [&](const schema::ForeignKey& key) {
      return key.cascades() && (name == nullptr || key.parent == *name) && find(key.parent) == nullptr;
    });
  }

  void table_goes(const TableName& name) const {
    if (dispatch::Table* table = find(name)) {
      if (table->is_newer_than(position_)) resync(*table);
      return;
    }
    for (dispatch::Table& child : registry_.tables()) {
      if (has_unknown_parent(child, &name)) resync(child);
    }
  }

  // It leaves out the tables that are themselves newer than the statement.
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
