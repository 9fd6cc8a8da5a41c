// Compares the tables that each kind of DDL statement names with one table's name.
#include "worker/schema/redefinition.h"

#include <algorithm>

namespace cdc::schema {
namespace {

struct Redefines {
  const TableName& name;

  bool operator()(const CreateTable& create) const { return create.name == name && !create.if_not_exists; }
  bool operator()(const AlterTable& alter) const { return alter.name == name || alter.new_name == name; }
  bool operator()(const RenameTables& rename) const {
    return std::ranges::any_of(rename.steps, [&](const auto& step) { return step.from == name || step.to == name; });
  }
  bool operator()(const DropTables& drop) const { return std::ranges::count(drop.names, name) > 0; }
  bool operator()(const DropDatabase& drop) const { return drop.name == name.database; }
  bool operator()(const CreateDatabase& create) const { return create.or_replace && create.name == name.database; }
  bool operator()(const Unreadable& text) const { return std::ranges::count(text.tables, name) > 0; }
  bool operator()(const auto& /*other*/) const { return false; }
};

}  // namespace

bool may_redefine(const Statement& statement, const TableName& name) { return std::visit(Redefines{name}, statement); }

}  // namespace cdc::schema
