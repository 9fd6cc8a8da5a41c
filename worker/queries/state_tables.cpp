// Like shadow key tables, these depend on the extension without being its members, so that pg_dump carries them.
#include "worker/queries/state_tables.h"

#include "worker/catalog/access.h"
#include "worker/catalog/source_summary.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/queries/stage_sql.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <common/hashfn.h>
#include <utils/lsyscache.h>
}

namespace cdc::queries {
namespace {

std::string table_prefix(catalog::QueryId query) { return "query_" + std::to_string(query) + "_"; }

bool is_kept(const Stage& stage) { return stage.has_table() && stage.readers > 0; }
bool has_key_column(const Stage& stage) { return stage.kind != Stage::Kind::kTotals; }

Oid find_table(const Stage& stage) { return catalog::query("SELECT to_regclass($1)::oid", {stage.table}).at(0).oid(0); }

// The owner may create nothing in the extension's schema, so the table is made for it.
void create_table(const catalog::ContinuousQuery& query, const Plan& plan, const Stage& stage) {
  std::vector<std::string> columns;
  if (has_key_column(stage)) columns.push_back(std::string(kKeyColumn) + " bigint");
  for (const Column& column : stage.stored) columns.push_back(column + " " + type_sql(plan.types.at(column)));
  // Room on its page lets a group's totals change without new index entries.
  catalog::execute("CREATE TABLE " + stage.table + " (" + list(columns) + ")" +
                   (stage.kind == Stage::Kind::kTotals ? " WITH (fillfactor = 80)" : ""));
  const Oid table = find_table(stage);
  setup::revoke_default_privileges(table);
  catalog::execute("ALTER TABLE " + stage.table + " REPLICA IDENTITY FULL, OWNER TO " + pg::quoted_role(query.owner));
  catalog::depend_on_extension(table);
}

void create_indexes(const Stage& stage) {
  if (has_key_column(stage)) catalog::execute("CREATE INDEX ON " + stage.table + " (" + kKeyColumn + ")");
  for (const std::string& index : stage.indexes) catalog::execute("CREATE INDEX ON " + stage.table + " " + index);
}

std::string describe_stage(const Plan& plan, const Stage& stage) {
  std::string text = std::to_string(static_cast<int>(stage.kind)) + stage.condition + stage.function +
                     list(stage.picks) + list(stage.groups) + more({stage.indexes.begin(), stage.indexes.end()}) +
                     (stage.keeps_left ? "l" : "") + (stage.keeps_right ? "r" : "");
  for (const Column& column : concat(stage.columns, stage.stored))
    text += column + type_sql(plan.types.at(column)) + std::to_string(plan.types.at(column).oid);
  if (stage.kind != Stage::Kind::kInput) {
    for (const Computed& computed : stage.computed) text += computed.sql;
    return text;
  }
  for (const Oid member : stage.input->members) text += " " + std::to_string(member);
  return text + " " +
         std::to_string(pg::call([&] { return get_attnum(stage.input->relation, stage.input->mark.c_str()); }));
}

}  // namespace

void name_state_tables(Plan& plan, catalog::QueryId query) {
  for (Stage& stage : plan.stages) {
    if (is_kept(stage)) stage.table = "mysql_cdc." + table_prefix(query) + std::to_string(stage.number);
  }
}

// A restored database has another signature too: the hash of an enum's label is that of its OID.
std::string signature_of(const catalog::ContinuousQuery& query, const Plan& plan) {
  std::string text =
      catalog::home() + std::to_string(query.target) + " " + std::to_string(query.owner) + list(plan.identity);
  for (const Stage& stage : plan.stages) {
    if (stage.readers > 0) text += "\n" + describe_stage(plan, stage);
  }
  return std::to_string(
      hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()), 0));
}

void fill_state_tables(const catalog::ContinuousQuery& query, const Plan& plan, bool is_new_plan) {
  if (is_new_plan) drop_state_tables(query.id);
  for (const Stage& stage : plan.stages) {
    if (!is_kept(stage)) continue;
    const bool is_new = find_table(stage) == InvalidOid;
    if (is_new) {
      create_table(query, plan, stage);
    } else {
      pg::execute("DELETE FROM " + stage.table);
    }
    pg::execute("INSERT INTO " + stage.table + " SELECT " +
                (has_key_column(stage) ? digest_sql(stage.stored) + ", " : "") + list(stage.stored) + " FROM (" +
                fill_sql(stage) + ") l");
    if (is_new) create_indexes(stage);
    pg::execute("ANALYZE (SKIP_LOCKED) " + stage.table);
  }
}

void drop_state_tables(catalog::QueryId query) {
  for (const pg::Record& row :
       catalog::query("SELECT oid FROM pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r'"
                      " AND relname ~ ('^' || $1 || '[0-9]+$')",
                      {table_prefix(query)})) {
    catalog::execute("DROP TABLE " + pg::relation_name(row.oid(0)));
  }
}

}  // namespace cdc::queries
