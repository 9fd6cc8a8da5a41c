// The query's expressions run as its owner, and the table's triggers, defaults and indexes as the table's. The two
// roles differ once the table has been given away, so no statement has both.
#include "worker/queries/result_table.h"

#include <algorithm>

#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/queries/capture.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/live_view.h"
#include "worker/setup/rights.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <access/table.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace cdc::queries {
namespace {

bool has_unique_index(Oid relation) {
  return pg::call([&] {
    Relation table = table_open(relation, RowExclusiveLock);
    const List* indexes = RelationGetIndexList(table);
    bool found = false;
    for (int i = 0; i < list_length(indexes); ++i) {
      Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
      found = found || index->rd_index->indisunique;
      index_close(index, AccessShareLock);
    }
    table_close(table, NoLock);
    return found;
  });
}

bool has_kept_column(Oid relation) {
  return pg::call([&] { return get_attnum(relation, kKeptColumn); }) != InvalidAttrNumber;
}

// A row that is about to leave the query keeps its value if that can be converted. The other current rows are about to
// be replaced, so only marked and kept rows can stand in the way.
void retype_result_column(const catalog::ContinuousQuery& query, const std::string& column, const ColumnType& type) {
  const BagTable table = result_table_of(query);
  const std::string name = pg::quote_name(column);
  const std::string is_former =
      (table.deleted.empty() ? "false" : table.deleted) + " OR " + (table.has_kept ? kKeptColumn : "false");
  std::optional<pg::Error> first_error;
  for (const std::string& rows : {std::string("true"), is_former}) {
    for (const std::string& value : {name + "::text", name}) {
      const std::optional<pg::Error> error = setup::attempt([&] {
        setup::alter_target(as_mapping(query, query.owner), "ALTER " + name + " TYPE " + type_sql(type) +
                                                                " USING CASE WHEN " + rows + " THEN " +
                                                                cast_sql(value, type) + " END");
      });
      if (!error) return;
      if (!first_error) first_error = error;
    }
  }
  if (ERRCODE_TO_CATEGORY(first_error->sqlstate) != ERRCODE_DATA_EXCEPTION) throw *first_error;
  throw pg::Error(first_error->sqlstate,
                  "column " + name + " of " + table.name + " has a former row's value that is no " + type_sql(type),
                  "The column's type in the query has changed.",
                  "Remove the rows that have left the query, as with mysql_cdc.purge_deleted(), and call "
                  "mysql_cdc.resync().");
}

}  // namespace

catalog::Mapping as_mapping(const catalog::ContinuousQuery& query, Oid acting) {
  catalog::Mapping mapping;
  mapping.source = query.source;
  mapping.target = query.target;
  mapping.owner = acting;
  mapping.created = true;
  mapping.on_delete = query.on_delete;
  mapping.deleted_column = query.deleted_column;
  mapping.deleted_at_column = query.deleted_at_column;
  return mapping;
}

void create_result(catalog::ContinuousQuery& query, const setup::RelationName& name, const Plan& plan) {
  setup::require_may_create(name.schema, query.owner);
  const std::string table = setup::quoted(name);
  if (setup::find_relation(name) != InvalidOid) {
    throw pg::Error(ERRCODE_DUPLICATE_TABLE, "relation " + table + " already exists",
                    "A continuous query creates the table for its result.", "Name another target, or drop that one.");
  }
  std::string columns;
  for (std::size_t i = 0; i < query.columns.size(); ++i) {
    columns += pg::quote_name(query.columns[i]) + " " + type_sql(plan.types.at(plan.outputs.at(i))) + ", ";
  }
  pg::execute("CREATE TABLE " + table + " (" + columns + kKeyColumn + " bigint NOT NULL DEFAULT 0)");
  pg::execute("CREATE INDEX ON " + table + " (" + kKeyColumn + ")");
  // A table with no primary key cannot be updated once a publication has it.
  pg::execute("ALTER TABLE " + table + " REPLICA IDENTITY FULL");
  query.target = setup::find_relation(name);
}

void fit_to_delete_mode(catalog::ContinuousQuery& query, Oid acting, const setup::MarkNames& marks) {
  catalog::Mapping mapping = as_mapping(query, acting);
  if (query.on_delete == catalog::OnDelete::kIgnore && !has_kept_column(query.target)) {
    setup::alter_target(mapping, std::string("ADD ") + kKeptColumn + " boolean NOT NULL DEFAULT false");
  }
  if (query.on_delete != catalog::OnDelete::kSoft && marks.deleted.empty() && marks.deleted_at.empty()) return;
  setup::ensure_marks(mapping, marks, concat(query.columns, {kKeyColumn, kKeptColumn}));
  query.deleted_column = mapping.deleted_column;
  query.deleted_at_column = mapping.deleted_at_column;
}

void fit_to_plan(const catalog::ContinuousQuery& query, const Plan& plan) {
  const std::vector<store::TargetColumn> present = store::columns_of(query.target);
  std::vector<std::string> retyped;
  std::vector<ColumnType> types;
  for (std::size_t i = 0; i < query.columns.size(); ++i) {
    const std::string name = pg::quote_name(query.columns[i]);
    const store::TargetColumn* column = store::find_exact(present, query.columns[i]);
    const ColumnType& type = plan.types.at(plan.outputs.at(i));
    if (column == nullptr) {
      throw pg::Error(ERRCODE_UNDEFINED_COLUMN,
                      "the result " + pg::relation_name(query.target) + " has lost its column " + name, {},
                      "Add it again as " + type_sql(type) + ", and call mysql_cdc.resync().");
    }
    if (column->type.oid == type.oid && column->type.modifier == type.modifier) continue;
    retyped.push_back(query.columns[i]);
    types.push_back(type);
  }
  if (retyped.empty()) return;
  const catalog::Mapping mapping = as_mapping(query, query.owner);
  setup::without_live_view(mapping, retyped, [&] {
    // The present values need not fit the new type, and are about to be replaced. Where rows are marked or kept they
    // must stay, so that the rebuild finds those that have gone.
    if (query.on_delete == catalog::OnDelete::kHard) {
      const BagTable table = result_table_of(query);
      const pg::AsOwner owner(query.target);
      pg::execute("DELETE FROM " + table.name + " t WHERE " + table.is_current());
    }
    for (std::size_t i = 0; i < retyped.size(); ++i) retype_result_column(query, retyped[i], types[i]);
  });
}

BagTable result_table_of(const catalog::ContinuousQuery& query) {
  BagTable table{pg::relation_name(query.target), {}, query.target, query.on_delete};
  for (const std::string& column : query.columns) table.columns.push_back(pg::quote_name(column));
  if (!query.deleted_column.empty()) {
    table.deleted = pg::quote_name(query.deleted_column);
    table.deleted_at = pg::quote_name(query.deleted_at_column);
  }
  table.has_kept = has_kept_column(query.target);
  return table;
}

std::int64_t write_result(Round& round, const catalog::ContinuousQuery& query, const Plan& plan, const Delta& delta,
                          bool replaces) {
  if (delta.empty()) return 0;
  const Fields fields = with_key(fields_of(plan, plan.outputs));
  Changes& changes = round.new_changes("result_changes", fields);
  const VisitRow add = [&](TupleTableSlot* slot) { changes.add(slot); };
  for (const Term& term : delta) {
    round.run(
        {"SELECT w, " + digest_sql(plan.identity) + more(plan.outputs) + " FROM (" + term.sql + ") l", term.moment},
        add);
  }
  const pg::AsOwner owner(query.target);
  BagTable table = result_table_of(query);
  if (replaces) {
    round.run(
        {"SELECT -1::bigint, _cdc_key" + more(table.columns) + " FROM " + table.name + " t WHERE " + table.is_current(),
         Moment::kNow},
        add);
  }
  changes.finish();
  table.has_unique = changes.size() > 0 && has_unique_index(query.target);
  return write_changes(round, table, changes, fields);
}

}  // namespace cdc::queries
