// Walks the raw parse tree of a text that pg_get_querydef() has printed, which has no `*` and no NATURAL JOIN.
#include "worker/queries/names.h"

#include "worker/pg/error.h"
#include "worker/queries/expression.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/namespace.h>
#include <parser/parser.h>
}

namespace cdc::queries {
namespace {

SelectStmt* raw_select(const std::string& definition) {
  const List* statements = pg::call([&] { return raw_parser(definition.c_str(), RAW_PARSE_DEFAULT); });
  return castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
}

// The subquery at this node, if its columns matter only where they are named.
Node* subquery_read_by_name(Node* node) {
  if (IsA(node, RangeSubselect)) {
    const RangeSubselect* item = castNode(RangeSubselect, node);
    return item->alias == nullptr || item->alias->colnames == NIL ? item->subquery : nullptr;
  }
  if (IsA(node, CommonTableExpr)) {
    const CommonTableExpr* cte = castNode(CommonTableExpr, node);
    return cte->aliascolnames == NIL ? cte->ctequery : nullptr;
  }
  const bool is_exists = IsA(node, SubLink) && castNode(SubLink, node)->subLinkType == EXISTS_SUBLINK;
  return is_exists ? castNode(SubLink, node)->subselect : nullptr;
}

void drop_passed_columns(Node* subquery) {
  if (subquery == nullptr || !IsA(subquery, SelectStmt)) return;
  const SelectStmt* select = castNode(SelectStmt, subquery);
  if (select->distinctClause != NIL && linitial(select->distinctClause) == nullptr) return;  // DISTINCT reads them all
  for (int i = 0; i < list_length(select->targetList); ++i) {
    ResTarget* target = list_nth_node(ResTarget, select->targetList, i);
    if (IsA(target->val, ColumnRef)) target->val = nullptr;
  }
}

bool note_names(Node* node, void* context) {
  if (node == nullptr) return false;
  drop_passed_columns(subquery_read_by_name(node));
  const char* name = nullptr;
  if (IsA(node, ColumnRef)) {
    name = NameListToQuotedString(castNode(ColumnRef, node)->fields);
  } else if (IsA(node, JoinExpr)) {
    name = NameListToQuotedString(castNode(JoinExpr, node)->usingClause);
  } else if (IsA(node, RangeVar)) {
    const RangeVar* table = castNode(RangeVar, node);
    name = psprintf("%s.%s", table->schemaname == nullptr ? "" : table->schemaname, table->relname);
  }
  pg::entry([&] {
    auto& names = *static_cast<std::vector<std::string>*>(context);
    // `x IN (1, 2)` is printed with one x or with two, depending on the types.
    if (name != nullptr && (names.empty() || names.back() != name)) names.emplace_back(name);
  });
  return raw_expression_tree_walker(node, pg::compat::as_walker(note_names), context);
}

}  // namespace

std::vector<std::string> names_used(const std::string& definition) {
  std::vector<std::string> names;
  Node* select = as_node(raw_select(definition));
  pg::call([&] { note_names(select, &names); });
  return names;
}

std::vector<std::string> names_selected(const std::string& definition) {
  std::vector<std::string> names;
  for (const ResTarget* target : items_of<ResTarget>(raw_select(definition)->targetList)) {
    if (target->name != nullptr) {
      names.emplace_back(target->name);
    } else if (IsA(target->val, ColumnRef)) {
      names.emplace_back(strVal(llast(castNode(ColumnRef, target->val)->fields)));
    }
  }
  return names;
}

}  // namespace cdc::queries
