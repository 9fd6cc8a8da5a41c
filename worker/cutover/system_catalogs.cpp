// Writes PostgreSQL's catalogs directly. The caller must have proved, under an exclusive lock, that every row fits.
#include "worker/cutover/system_catalogs.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"

#include "worker/pg/compat.h"
extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/xact.h>
#include <catalog/heap.h>
#include <catalog/index.h>
#include <catalog/indexing.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_index.h>
#include <commands/matview.h>
#include <executor/tuptable.h>
#include <parser/parse_relation.h>
#include <parser/parser.h>
#include <utils/inval.h>
#include <utils/rel.h>
#include <utils/syscache.h>
}

namespace cdc::cutover {
namespace {

// These run inside pg::call, so they may raise and must own nothing.

[[maybe_unused]] bool is_locked_exclusively(Oid table) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
  return pg::compat::holds_lock(&tag, AccessExclusiveLock);
}

template <typename Form, typename F>
void change_catalog_row(Oid catalog, HeapTuple copy, Oid table, F change) {
  assert(is_locked_exclusively(table));
  if (!HeapTupleIsValid(copy)) elog(ERROR, "cache lookup failed in catalog %u", catalog);
  Relation open = table_open(catalog, RowExclusiveLock);
  change(*reinterpret_cast<Form*>(GETSTRUCT(copy)));
  CatalogTupleUpdate(open, &copy->t_self, copy);
  table_close(open, RowExclusiveLock);
  CacheInvalidateRelcacheByRelid(table);
  CommandCounterIncrement();
}

Node* parse_selected(const char* sql) {
  const List* statements = raw_parser(sql, RAW_PARSE_DEFAULT);
  const SelectStmt* select = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
  return linitial_node(ResTarget, select->targetList)->val;
}

}  // namespace

void declare_valid(Oid table, const std::string& constraint) {
  pg::call([&] {
    CommandCounterIncrement();
    const Oid id = get_relation_constraint_oid(table, constraint.c_str(), false);
    change_catalog_row<FormData_pg_constraint>(ConstraintRelationId,
                                               SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(id)), table,
                                               [](auto& row) { row.convalidated = true; });
  });
}

void declare_unique(Oid index) {
  pg::call([&] {
    CommandCounterIncrement();
    change_catalog_row<FormData_pg_index>(IndexRelationId, SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index)),
                                          IndexGetRelation(index, false), [](auto& row) { row.indisunique = true; });
  });
}

void declare_generated(Oid table, int column, const std::string& expression) {
  const std::string sql = "SELECT " + expression;
  const pg::InternalQuery position(sql);
  pg::call([&] {
    CommandCounterIncrement();
    const auto number = static_cast<AttrNumber>(column);
    change_catalog_row<FormData_pg_attribute>(
        AttributeRelationId, SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(table), Int16GetDatum(number)), table,
        [](auto& row) { row.attgenerated = ATTRIBUTE_GENERATED_STORED; });
    auto* value = static_cast<RawColumnDefault*>(palloc0(sizeof(RawColumnDefault)));
    value->attnum = number;
    value->raw_default = parse_selected(sql.c_str());
    value->generated = ATTRIBUTE_GENERATED_STORED;
    // This checks the expression as CREATE TABLE does, and records its dependencies.
    Relation open = table_open(table, NoLock);
    AddRelationNewConstraints(open, lappend(NIL, value), NIL, false, true, false, sql.c_str());
    table_close(open, NoLock);
    CommandCounterIncrement();
  });
}

void try_generated(Oid table, int column, const std::string& expression) {
  const std::string sql = "SELECT " + expression;
  pg::call([&] {
    Relation open = table_open(table, AccessShareLock);
    ParseState* state = make_parsestate(nullptr);
    addNSItemToQuery(state, addRangeTableEntryForRelation(state, open, AccessShareLock, nullptr, false, true), true,
                     true, true);
    const auto* attribute = TupleDescAttr(RelationGetDescr(open), column - 1);
    cookDefault(state, parse_selected(sql.c_str()), attribute->atttypid, attribute->atttypmod,
                NameStr(attribute->attname), ATTRIBUTE_GENERATED_STORED);
    free_parsestate(state);
    table_close(open, NoLock);
  });
}

void fill_materialized_view(Oid view, const std::string& query) {
  Relation open = pg::call([&] { return table_open(view, AccessExclusiveLock); });
  TupleTableSlot* row = pg::call([&] { return table_slot_create(open, nullptr); });
  pg::Memory scratch{"mysql_cdc view row"};
  pg::for_each(query, {}, [&](std::span<const Datum> values, std::span<const bool> nulls) {
    assert(std::ssize(values) == RelationGetDescr(open)->natts);
    const pg::InMemory in_scratch(scratch.get());
    std::ranges::copy(values, row->tts_values);
    std::ranges::copy(nulls, row->tts_isnull);
    pg::call([&] {
      simple_table_tuple_insert(open, ExecStoreVirtualTuple(row));
      ExecClearTuple(row);
    });
    scratch.reset();
  });
  pg::call([&] {
    ExecDropSingleTupleTableSlot(row);
    SetMatViewPopulatedState(open, true);
    table_close(open, NoLock);
  });
}

}  // namespace cdc::cutover
