// Tells whether a query's result can become a materialized view, and replaces it with one that keeps its grants.
#include "worker/cutover/results.h"

#include <algorithm>
#include <cctype>

#include "worker/catalog/erasures.h"
#include "worker/catalog/owned.h"
#include "worker/cutover/system_catalogs.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/queries/definition.h"
#include "worker/queries/inputs.h"
#include "worker/queries/manage.h"
#include "worker/setup/dependents.h"
#include "worker/setup/locks.h"
#include "worker/setup/names.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

namespace cdc::cutover {
namespace {

using catalog::ContinuousQuery;

std::string create_view_sql(const ContinuousQuery& query, const std::string& name) {
  return "CREATE MATERIALIZED VIEW " + name + " (" + setup::column_list(query.columns) + ") AS " + query.definition;
}

std::vector<std::string> bookkeeping_columns(const ContinuousQuery& query) {
  std::vector<std::string> names;
  for (const setup::TargetColumn& column : setup::columns_of(query.target)) {
    if (std::ranges::count(query.columns, column.name) == 0) names.push_back(column.name);
  }
  return names;
}

bool mentions(const std::string& sql, const std::string& column) {
  const std::string name = pg::quote_name(column);
  const auto is_letter = [&](std::size_t at) {
    return at < sql.size() && (std::isalnum(static_cast<unsigned char>(sql[at])) != 0 || sql[at] == '_');
  };
  for (std::size_t at = 0; (at = sql.find(name, at)) != std::string::npos; ++at) {
    if (!is_letter(at - 1) && !is_letter(at + name.size())) return true;
  }
  return false;
}

const Item* item_of_result(const Plan& plan, Oid result) {
  const auto found = std::ranges::find(plan.items, result, &Item::result);
  return found == plan.items.end() ? nullptr : &*found;
}

// A plain query would see the deleted rows of an input that keeps them, and cannot name a column that is dropped.
std::string trouble_with_input(const Plan& plan, const ContinuousQuery& query, Oid input) {
  std::vector<std::string> dropped;
  bool keeps_deleted = false;
  if (const auto table = std::ranges::find(plan.tables, input, &Table::oid); table != plan.tables.end()) {
    if (!table->is_marked.empty()) dropped = {table->mapping.deleted_column, table->mapping.deleted_at_column};
    keeps_deleted = table->is_marked.empty() && !table->mapping.deleted_column.empty();
  } else if (const auto other = catalog::find_query(input)) {
    const bool is_converted = item_of_result(plan, input) != nullptr && item_of_result(plan, input)->is_wanted();
    if (is_converted) dropped = bookkeeping_columns(*other);
    keeps_deleted = !is_converted && (other->on_delete != catalog::OnDelete::kHard || !other->deleted_column.empty());
  }
  if (keeps_deleted) return "Its input " + pg::relation_name(input) + " keeps deleted rows.";
  for (const std::string& column : dropped) {
    if (mentions(query.definition, column)) return "It reads " + pg::quote_name(column) + ", which the cut-over drops.";
  }
  return "";
}

std::string trouble_with(const Plan& plan, const ContinuousQuery& query) {
  if (!query.failure.empty()) return "The query has failed: " + query.failure;
  const std::vector<setup::TargetColumn> columns = setup::columns_of(query.target);
  for (const std::string& column : query.columns) {
    if (setup::find_exact(columns, column) == nullptr)
      return "The result has lost the column " + pg::quote_name(column) + ".";
  }
  for (const std::string& column : bookkeeping_columns(query)) {
    if (column == queries::kKeyColumn || column == queries::kKeptColumn) continue;
    if (column == query.deleted_column || column == query.deleted_at_column) continue;
    return "The result has the further column " + pg::quote_name(column) + ".";
  }
  if (pg::relation_owner(query.target) != query.owner) return "The result belongs to another role than its query.";
  for (const Oid input : query.inputs) {
    if (std::string trouble = trouble_with_input(plan, query, input); !trouble.empty()) return trouble;
  }
  // A view that names no column of the table is not among those that without_dependents() makes again.
  const auto objects = pg::query(R"(
      SELECT 'row security' FROM pg_class WHERE oid = $1 AND relrowsecurity
      UNION ALL
      SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
      WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND deptype <> 'i' AND CASE classid
        WHEN 'pg_trigger'::regclass THEN (SELECT tgname <> 'mysql_cdc_query' FROM pg_trigger WHERE oid = objid)
        WHEN 'pg_constraint'::regclass THEN (SELECT contype = 'f' FROM pg_constraint WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN refobjsubid = 0
        ELSE classid IN ('pg_policy'::regclass, 'pg_publication_rel'::regclass) END
      LIMIT 1)",
                                 {query.target});
  return objects.empty() ? "" : "A materialized view could not take over its " + objects[0].text(0) + ".";
}

// The statements that give the view what users have put on the table.
std::vector<std::string> users_additions(const ContinuousQuery& query) {
  std::vector<std::string> statements;
  for (const pg::Record& row : pg::query(R"(
      SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = $1 AND indisvalid AND NOT EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = $1 AND attname = ANY ($2::name[]) AND (attnum = ANY (indkey) OR EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid
            AND refclassid = classid AND refobjid = $1 AND refobjsubid = attnum)))
      UNION ALL
      SELECT format('GRANT SELECT%s ON %s TO %s%s', columns, $1::regclass,
                    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
      FROM (SELECT '', relacl FROM pg_class WHERE oid = $1
            UNION ALL SELECT format(' (%I)', attname), attacl FROM pg_attribute
            WHERE attrelid = $1 AND NOT attisdropped AND attname <> ALL ($2::name[])) lists (columns, acl), aclexplode(acl)
      WHERE privilege_type = 'SELECT'
      UNION ALL
      SELECT format('COMMENT ON MATERIALIZED VIEW %s IS %L', $1::regclass, text)
      FROM obj_description($1, 'pg_class') text WHERE text IS NOT NULL)",
                                         {query.target, bookkeeping_columns(query)})) {
    statements.push_back(row.text(0));
  }
  return statements;
}

std::set<Oid> targets_read_by(const ContinuousQuery& query) {
  std::set<Oid> targets;
  for (const Oid input : query.inputs) {
    const std::optional<ContinuousQuery> inner = catalog::find_query(input);
    targets.merge(inner ? targets_read_by(*inner) : std::set{input});
  }
  return targets;
}

void replace_result(const EndedQuery& ended, const setup::RelationName& name) {
  const ContinuousQuery& query = ended.query;
  const queries::QueryScope scope(query);
  const std::string columns = setup::column_list(query.columns);
  pg::execute("ALTER TABLE " + setup::quoted(name) + " RENAME TO " +
              pg::quote_name(setup::free_name(name, "_cdc_result").name));
  const std::string table = pg::relation_name(query.target);
  std::string is_live = setup::find_exact(setup::columns_of(query.target), queries::kKeptColumn) == nullptr
                            ? "true"
                            : std::string("NOT ") + queries::kKeptColumn;
  if (!query.deleted_column.empty()) is_live += " AND NOT " + pg::quote_name(query.deleted_column);
  if (is_live != "true") {
    const std::string marks =
        query.deleted_column.empty() ? "" : ", " + setup::column_list({query.deleted_column, query.deleted_at_column});
    const setup::RelationName deleted = setup::free_name(name, "_deleted");
    pg::execute("CREATE TABLE " + setup::quoted(deleted) + " AS SELECT " + columns + marks + " FROM " + table +
                " WHERE NOT (" + is_live + ")");
    for (const Oid target : ended.targets) {
      catalog::record_deleted_result(target, {setup::find_relation(deleted), query.deleted_at_column});
    }
  }
  pg::set_scoped("search_path", query.operator_path.c_str());
  pg::execute(create_view_sql(query, setup::quoted(name)) + " WITH NO DATA");
  const Oid view = setup::find_relation(name);
  const auto types_of = [&](Oid relation) {
    const std::vector<setup::TargetColumn> all = setup::columns_of(relation);
    std::vector<Oid> types;
    for (const std::string& column : query.columns) types.push_back(setup::find_exact(all, column)->type.oid);
    return types;
  };
  // The rows are copied as they are stored, and a user may have altered the result's types.
  if (ended.is_current && types_of(view) == types_of(query.target)) {
    fill_materialized_view(view, "SELECT " + columns + " FROM " + table + " WHERE " + is_live);
  } else {
    pg::execute("REFRESH MATERIALIZED VIEW " + setup::quoted(name));
  }
  setup::revoke_default_privileges(view);  // it is to have just the table's grants
}

}  // namespace

void add_result_items(Plan& plan) {
  for (const ContinuousQuery& query : catalog::source_queries(plan.source.id)) {
    const std::string name = pg::relation_name(query.target);
    Item item{.kind = Kind::kView, .name = setup::name_of(query.target).name, .result = query.target};
    if (const std::string trouble = trouble_with(plan, query); trouble.empty()) {
      item.statements = {create_view_sql(query, name)};
      item.detail =
          "The continuous query becomes a materialized view, which changes only by REFRESH MATERIALIZED VIEW.";
    } else {
      item.status = Status::kManual;
      item.detail =
          "The continuous query cannot become a materialized view, so its result stays as a table. " + trouble;
    }
    plan.items.push_back(std::move(item));
  }
}

std::vector<EndedQuery> end_queries(const Plan& plan) {
  const std::vector<catalog::BuildRequest> requests = catalog::build_requests(plan.source.id);
  std::vector<EndedQuery> ended;
  for (const ContinuousQuery& query : catalog::source_queries(plan.source.id)) {
    const Item& item = *item_of_result(plan, query.target);
    if (!item.is_wanted()) continue;
    // An input that has been skipped may have made trouble since the plan.
    if (const std::string trouble = trouble_with(plan, query); !trouble.empty()) {
      throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                      pg::relation_name(query.target) + " cannot become a materialized view", trouble,
                      "Name " + pg::quote_text(item.name) + " in skip too.");
    }
    setup::lock_with_views(query.target);
    ended.push_back(
        {query, std::ranges::count(requests, query.id, &catalog::BuildRequest::query) == 0, targets_read_by(query)});
  }
  queries::remove_source_queries(plan.source.id);
  return ended;
}

void materialize(const EndedQuery& ended) {
  const ContinuousQuery& query = ended.query;
  const setup::RelationName name = setup::name_of(query.target);
  const std::vector<std::string> additions = users_additions(query);
  std::vector<std::string> columns = bookkeeping_columns(query);
  columns.insert(columns.end(), query.columns.begin(), query.columns.end());
  const setup::ReplacedView live{
      query.deleted_column.empty() ? 0 : catalog::find_live_view(query.target),
      [&] { return "SELECT " + setup::column_list(query.columns) + " FROM " + setup::quoted(name); }};
  setup::without_dependents(query.target, columns, live, [&] { replace_result(ended, name); });
  const pg::AsRole owner(query.owner);
  pg::execute("DROP TABLE " + pg::relation_name(query.target));
  for (const std::string& statement : additions) pg::execute(statement);
}

}  // namespace cdc::cutover
