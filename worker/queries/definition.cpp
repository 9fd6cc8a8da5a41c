// A row that goes is found by computing it again, so every expression must give the same value for as long as its
// columns do.
#include "worker/queries/definition.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <set>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/queries/block.h"
#include "worker/queries/names.h"
#include "worker/setup/auto_mapping.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/dependency.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <parser/analyze.h>
#include <parser/parse_coerce.h>
#include <parser/parser.h>
#include <utils/lsyscache.h>
#include <utils/ruleutils.h>
}

namespace cdc::queries {
namespace {

constexpr auto kScopeSettings = std::to_array<std::pair<const char*, const char*>>({
    {"datestyle", "ISO, MDY"},
    {"intervalstyle", "postgres"},
    {"extra_float_digits", "1"},
    {"bytea_output", "hex"},
    {"standard_conforming_strings", "on"},
    {"transform_null_equals", "off"},
    {"quote_all_identifiers", "off"},
    {"jit", "off"},
    // The planner must be free to begin any chain of joins at the changed rows, and to go on by index.
    {"from_collapse_limit", "16"},
    {"join_collapse_limit", "16"},
    {"random_page_cost", "1.1"},
    {"enable_bitmapscan", "off"},
});

// Built-in functions that are not immutable only because they read a setting that QueryScope fixes, or print a value.
constexpr auto kSteadyFunctions =
    std::to_array<std::string_view>({"anytextcat",    "array_to_json",  "array_to_string",
                                     "concat",        "concat_ws",      "convert",
                                     "convert_from",  "convert_to",     "date",
                                     "extract",       "format",         "generate_series",
                                     "in_range",      "length",         "make_timestamptz",
                                     "money",         "numeric",        "overlaps",
                                     "quote_literal", "quote_nullable", "row_to_json",
                                     "textanycat",    "time",           "timestamp",
                                     "timestamptz",   "timetz",         "timezone",
                                     "to_char",       "to_date",        "to_json",
                                     "to_jsonb",      "to_number",      "to_timestamp"});
constexpr auto kSteadyPrefixes =
    std::to_array<std::string_view>({"date_", "interval_", "json_", "jsonb_", "timestamp_", "timestamptz_"});

[[noreturn]] void refuse_moving(const std::string& what) {
  refuse(what, "Keep the column that it is compared with in the result, and apply it when you read that, as in a view.",
         "Its value can change while no row does.");
}

bool check_function(Oid function, void* /*context*/) {
  pg::entry([&] {
    const char volatility = pg::call([&] { return func_volatile(function); });
    if (volatility == PROVOLATILE_IMMUTABLE) return;
    const std::string name = builtin_function_name(function);
    const bool is_steady =
        std::ranges::count(kSteadyFunctions, name) > 0 || name.ends_with("_in") || name.ends_with("_out") ||
        std::ranges::any_of(kSteadyPrefixes, [&](std::string_view start) { return name.starts_with(start); });
    if (volatility == PROVOLATILE_STABLE && is_steady) return;
    const std::string what = std::string(volatility == PROVOLATILE_STABLE ? "the stable" : "the volatile") +
                             " function " + pg::call([&] { return get_func_name(function); }) + "()";
    if (!name.empty()) refuse_moving(what);
    refuse(what,
           "Declare it IMMUTABLE if its value depends on nothing but its arguments. Join the tables that it reads.");
  });
  return false;
}

void require_repeatable(Query* query) {
  walk(as_node(query), [](Node* node) {
    if (IsA(node, SQLValueFunction))
      refuse_moving("a function such as current_date, current_timestamp or current_user");
    pg::call([&] { check_functions_in_node(node, check_function, nullptr); });
    return true;
  });
}

// 'today' becomes a constant when it is parsed, which is not what its author means.
void require_fixed_dates(Query* query, std::string_view folded) {
  walk(as_node(query), [&](Node* node) {
    Node* literal = IsA(node, CoerceViaIO) ? as_node(castNode(CoerceViaIO, node)->arg) : node;
    if (!IsA(literal, Const) || castNode(Const, literal)->location < 0) return true;
    if (pg::call([&] { return TypeCategory(exprType(node)); }) != TYPCATEGORY_DATETIME) return true;
    const std::size_t start = folded.find('\'', castNode(Const, literal)->location);
    if (castNode(Const, literal)->constisnull || start == std::string_view::npos) return true;
    const std::string_view text = folded.substr(start, folded.find('\'', start + 1) - start);
    for (const char* word : {"now", "today", "tomorrow", "yesterday"}) {
      if (text.find(word) != std::string_view::npos) refuse_moving("a date such as 'now' or 'today'");
    }
    return true;
  });
}

// `*` over a soft target means what it means over its live view, and a result has bookkeeping columns of its own.
void hide_bookkeeping(Query* query, const std::string& folded) {
  if (query->setOperations != nullptr) return;
  for (TargetEntry* entry : items_of<TargetEntry>(query->targetList)) {
    if (entry->resjunk || entry->resorigtbl == InvalidOid || entry->resorigcol < 1) continue;
    if (folded.find(boost::to_lower_copy(std::string(entry->resname))) != std::string::npos) continue;
    entry->resjunk = std::ranges::count(describe_input(table_behind(entry->resorigtbl)).hidden, entry->resname) > 0;
  }
}

// Two targets with marks, or two results, have columns in common that their user does not think of as theirs.
void refuse_natural_joins_on_bookkeeping(Query* query) {
  std::vector<std::string> compared;
  std::vector<Oid> tables;
  walk(as_node(query), [&](Node* node) {
    if (IsA(node, JoinExpr) && castNode(JoinExpr, node)->isNatural) {
      for (Node* name : items_of<Node>(castNode(JoinExpr, node)->usingClause)) compared.emplace_back(strVal(name));
    } else if (IsA(node, Query)) {
      for (const RangeTblEntry* entry : items_of<RangeTblEntry>(castNode(Query, node)->rtable)) {
        if (entry->rtekind == RTE_RELATION) tables.push_back(entry->relid);
      }
    }
    return true;
  });
  if (compared.empty()) return;
  for (const Oid table : tables) {
    for (const std::string& column : describe_input(table_behind(table)).hidden) {
      if (std::ranges::count(compared, column) == 0) continue;
      refuse("a NATURAL JOIN that would compare the column " + pg::quote_name(column), "Name the columns with USING.");
    }
  }
}

Query* analyze(const std::string& sql) {
  const pg::InternalQuery parsing(sql);
  List* statements = pg::call([&] { return raw_parser(sql.c_str(), RAW_PARSE_DEFAULT); });
  Query* query = nullptr;
  if (list_length(statements) == 1 && IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt)) {
    query = pg::call([&] {
      return parse_analyze_fixedparams(linitial_node(RawStmt, statements), sql.c_str(), nullptr, 0, nullptr);
    });
  }
  if (query == nullptr || query->commandType != CMD_SELECT) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "a continuous query must be one SELECT statement", {},
                    "For example: SELECT status, count(*) AS orders FROM shop.orders GROUP BY status");
  }
  return query;
}

// The worker reads changed rows as they are stored, where such a column is NULL.
void require_stored_columns(const Plan& plan) {
  for (const Stage& stage : plan.stages) {
    if (stage.kind != Stage::Kind::kInput || stage.readers == 0) continue;
    for (const Computed& column : stage.computed) {
      const Oid table = stage.input->relation;
      if (pg::call([&] { return get_attgenerated(table, get_attnum(table, column.sql.c_str())); }) != 'v') continue;
      refuse("the virtual generated column " + pg::quote_name(column.sql), "Write its expression, or make it STORED.");
    }
  }
}

// Whether each function is PostgreSQL's, an extension's, or in the old definition. Whoever may create one in a schema
// on the search_path must not get the query's owner to call it.
bool calls_known_functions(Query* query, const std::string& definition) {
  std::vector<Oid> functions;
  walk(as_node(query), [&](Node* node) {
    const check_function_callback note = [](Oid function, void* all) {
      pg::entry([&] { static_cast<std::vector<Oid>*>(all)->push_back(function); });
      return false;
    };
    pg::call([&] { check_functions_in_node(node, note, &functions); });
    return true;
  });
  return std::ranges::all_of(functions, [&](Oid function) {
    return !builtin_function_name(function).empty() ||
           pg::call([&] { return getExtensionOfObject(ProcedureRelationId, function); }) != InvalidOid ||
           definition.find(function_sql(function) + "(") != std::string::npos;
  });
}

// The query with the definition that its text comes to now, unless that means something else.
std::optional<catalog::ContinuousQuery> redefine_from_text(catalog::ContinuousQuery query) {
  const std::string old = query.definition;
  Query* analyzed = nullptr;
  {
    const pg::AsRole same(pg::current_role());  // which restores the settings
    pg::set_scoped("search_path", query.search_path.c_str());
    pg::set_scoped("datestyle", query.date_style.c_str());
    analyzed = analyze_typed(query.text);
  }
  // As in a view, `*` stands for the columns that were there at first.
  const std::vector<std::string> selected = names_selected(old);
  for (TargetEntry* entry : items_of<TargetEntry>(analyzed->targetList)) {
    if (entry->resjunk || selected.empty() || !IsA(entry->expr, Var)) continue;
    entry->resjunk = std::ranges::count(selected, entry->resname) == 0;
  }
  set_definition(query, analyzed);
  if (query.definition == old) return query;
  if (names_used(query.definition) != names_used(old) || !calls_known_functions(analyzed, old)) return std::nullopt;
  plan_query(query);
  return query;
}

// Nothing, too, if the text no longer parses or cannot be maintained.
std::optional<catalog::ContinuousQuery> try_redefine_from_text(const catalog::ContinuousQuery& query) {
  std::optional<catalog::ContinuousQuery> fresh;
  setup::attempt([&] { fresh = redefine_from_text(query); });
  return fresh;
}

}  // namespace

QueryScope::QueryScope(const catalog::ContinuousQuery& query) : role_(query.owner) {
  for (const auto& [name, value] : kScopeSettings) pg::set_scoped(name, value);
  pg::set_scoped("timezone", query.time_zone.c_str());
}

Query* analyze_typed(const std::string& text) {
  Query* query = analyze(text);
  const pg::AsRole caller(pg::current_role());
  const std::string folded = boost::to_lower_copy(text, std::locale::classic());
  require_fixed_dates(query, folded);
  refuse_natural_joins_on_bookkeeping(query);
  hide_bookkeeping(query, folded);
  return query;
}

std::string present_search_path() {
  const pg::Record row = pg::query("SELECT pg_catalog.current_schemas(false)::pg_catalog.text[]").at(0);
  std::string path;
  for (const std::string& schema : row.texts(0)) {
    if (!schema.starts_with("pg_temp")) path += pg::quote_name(schema) + ", ";
  }
  return path + "pg_temp";
}

Query* analyze_stored(const catalog::ContinuousQuery& query, const std::string& sql) {
  const pg::AsRole same(pg::current_role());  // which restores the search_path
  pg::set_scoped("search_path", query.operator_path.c_str());
  return analyze(sql);
}

void set_definition(catalog::ContinuousQuery& query, Query* analyzed) {
  std::set<std::string> schemas;
  walk(as_node(analyzed), [&](Node* node) {
    if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) {
      schemas.insert(operator_schema_sql(reinterpret_cast<OpExpr*>(node)->opno));
    }
    return true;
  });
  schemas.erase("pg_catalog");
  query.operator_path = "pg_catalog" + more({schemas.begin(), schemas.end()}) + ", pg_temp";
  query.definition = pg::call([&] { return pg_get_querydef(analyzed, false); });
  query.definition.erase(0, query.definition.find_first_not_of(' '));
}

std::unique_ptr<Plan> plan_query(const catalog::ContinuousQuery& query) {
  const pg::Memory memory{"mysql_cdc query tree"};
  const pg::InMemory in_memory(memory.get());
  Query* analyzed = analyze_stored(query, query.definition);
  require_repeatable(analyzed);
  auto plan = std::make_unique<Plan>();
  compile(*plan, analyzed);
  require_stored_columns(*plan);
  for (const auto& [relation, input] : plan->inputs) {
    if (input.source == (query.source != 0 ? query.source : plan->inputs.begin()->second.source)) continue;
    refuse("inputs from several sources", "Make a query for each source, and combine their results in a view.",
           input.name + " is written by another worker than the rest, and in other transactions.");
  }
  return plan;
}

void check_text(catalog::ContinuousQuery& query) {
  const std::optional<catalog::ContinuousQuery> fresh = try_redefine_from_text(query);
  if (!fresh || fresh->definition != query.definition) query.text = query.definition;
}

void refresh_definition(catalog::ContinuousQuery& query) {
  const std::optional<catalog::ContinuousQuery> fresh = try_redefine_from_text(query);
  if (fresh && fresh->definition == query.definition) return;
  if (fresh) {
    query = *fresh;
  } else {
    query.text = query.definition;
  }
  catalog::store_definition(query);
}

}  // namespace cdc::queries
