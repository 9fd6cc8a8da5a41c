// The items that come from expressions and attributes of columns: defaults, NOT NULL, checks and generated columns.
#include <algorithm>

#include "worker/cutover/plan.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/source/tables.h"

namespace cdc::cutover {
namespace {

using DefaultKind = schema::Default::Kind;

constexpr const char* kClausesHidden =
    "The MySQL account has grants by column only, so the server hides the table's checks, its ON UPDATE clauses and "
    "the "
    "expressions of its defaults and generated columns. Grant it SELECT on the table to have them carried over.";

std::string mysql_has(const std::string& expression) { return "MySQL has: " + expression; }

translate::Translation translate_default(Plan& plan, const Table& table, const schema::Column& column, Item& item) {
  const translate::Context context = plan.context_for_ddl(table);
  const schema::Default& value = column.default_value;
  if (value.kind != DefaultKind::kExpression) {
    // Even a strict sql_mode gives an ENUM that is NOT NULL its first label.
    const std::string& constant = value.kind == DefaultKind::kConstant ? value.text : column.labels.at(0);
    if (constant.find(source::kUnknownLabel) != std::string::npos)
      throw schema::Error("the server does not reveal a label");
    return translate::constant_for_column(constant, column, context);
  }
  const auto clause = table.clauses.defaults.find(column.name);
  if (clause == table.clauses.defaults.end()) throw schema::Error("it is hidden from the account");
  const std::string& expression = clause->second;
  item.detail = mysql_has(expression);
  if (expression.starts_with('\'') && expression.find('?') != std::string::npos) {
    throw schema::Error("the server prints a question mark for some characters, and does not reveal which it has here");
  }
  translate::Translation translation = translate::for_column(expression, column, context);
  item.detail.clear();
  return translation;
}

// PostgreSQL's defaults cannot read other columns, so a trigger fills the column in where the INSERT left it NULL.
void default_by_trigger(Plan& plan, Item& item, const schema::Column& column, const std::string& expression) {
  const Table& table = *item.table;
  item.detail = mysql_has(expression);
  if (column.nullable) throw schema::Error("it reads other columns, and a trigger could not tell a NULL from no value");
  translate::Context context = plan.context_for_query(table, "NEW");
  context.fold = [](const std::string&, const std::string&) -> std::string { throw schema::Error("it compares text"); };
  const std::string& name = item.column->sql();
  const std::string value = translate::for_column(expression, column, context).sql;
  const std::string function =
      add_trigger_function(plan, item, "_default", "BEGIN NEW." + name + " := " + value + "; RETURN NEW; END");
  item.statements.push_back("CREATE OR REPLACE TRIGGER mysql_as_default_" + std::to_string(item.column->number) +
                            " BEFORE INSERT ON " + table.name + " FOR EACH ROW WHEN (NEW." + name +
                            " IS NULL) EXECUTE FUNCTION " + function + "()");
  item.detail = "It reads other columns, so a trigger sets it, also in place of an explicit NULL.";
}

bool reads_columns(Plan& plan, const Table& table, const schema::Column& column) {
  const auto clause = table.clauses.defaults.find(column.name);
  if (column.default_value.kind != DefaultKind::kExpression || clause == table.clauses.defaults.end()) return false;
  bool reads = false;
  translate::Context context = plan.context_for_ddl(table);
  context.column = [&, find = context.column](const schema::Column& read) {
    reads = true;
    return find(read);
  };
  try {
    translate::value(clause->second, context);
  } catch (const schema::Error&) {
    return false;  // translate_default() gives the reason
  }
  return reads;
}

void add_default(Plan& plan, const Table& table, const schema::Column& column) {
  const DefaultKind kind = column.default_value.kind;
  const bool has_first_label = column.type == schema::Type::kEnum && !column.nullable;
  if (column.auto_increment || column.generated != schema::Generated::kNo) return;
  if (kind != DefaultKind::kConstant && kind != DefaultKind::kExpression && !has_first_label) return;
  plan.add(table, Kind::kDefault, column_item_name(table, column.name, "default"), [&](Item& item) {
    item.column = &table.column(column.name);
    if (item.column->has_default) {
      item.status = Status::kDone;
      item.detail = "The target has a default of its own, which stays.";
    } else if (reads_columns(plan, table, column)) {
      default_by_trigger(plan, item, column, table.clauses.defaults.at(column.name));
    } else {
      item.expression = translate_default(plan, table, column, item).sql;
      item.action = "ALTER " + item.column->sql() + " SET DEFAULT " + item.expression;
      if (item.expression.starts_with("'-infinity'")) item.detail = "A zero date is -infinity in PostgreSQL.";
    }
  });
}

void add_not_null(Plan& plan, const Table& table, const schema::Column& column) {
  if (column.nullable) return;
  plan.add(table, Kind::kNotNull, column_item_name(table, column.name, "not_null"), [&](Item& item) {
    item.column = &table.column(column.name);
    if (item.column->is_not_null) {
      item.status = Status::kDone;
      return;
    }
    item.action = "ALTER " + item.column->sql() + " SET NOT NULL";
    item.checks = {plan.check_rows(table, "t." + item.column->sql() + " IS NULL")};
    item.offence = "NULL in " + item.column->sql();
    if (column.type >= schema::Type::kDate && column.type <= schema::Type::kTimestamp) {
      item.offence += ", which may be a zero date in MySQL";
      if (table.has_zero_dates) item.detail = "The table has had zero dates, which this column holds as -infinity.";
    }
  });
}

// PostgreSQL's generated columns cannot read each other, so the other's expression takes its place.
translate::Context with_generated_inlined(const Table& table, translate::Context context) {
  context.column = [&table, plain = context](const schema::Column& column) {
    std::optional<translate::TargetColumn> stored = plain.column(column);
    const auto clause = table.clauses.generated.find(column.name);
    if (!stored || clause == table.clauses.generated.end()) return stored;
    translate::Context inner = with_generated_inlined(table, plain);
    // The column is asked for again as the place to store the value in.
    inner.column = [&, others = inner.column](const schema::Column& one) {
      return &one == &column ? stored : others(one);
    };
    const translate::Translation value = translate::for_column(clause->second, column, inner);
    if (!value.immutable) throw schema::Error("its value depends on the session's time zone");
    stored->sql = "(" + value.sql + ")::" + stored->type_sql;
    return stored;
  };
  return context;
}

void add_generated(Plan& plan, const Table& table, const schema::Column& column) {
  if (column.generated == schema::Generated::kNo) return;
  plan.add(table, Kind::kGenerated, column_item_name(table, column.name, "generated"), [&](Item& item) {
    item.column = &table.column(column.name);
    if (item.column->is_generated) {
      item.status = Status::kDone;
      return;
    }
    const auto clause = table.clauses.generated.find(column.name);
    if (clause == table.clauses.generated.end()) throw schema::Error("it is hidden from the account");
    item.detail = mysql_has(clause->second);
    if (table.has_children || table.has_parent)
      throw schema::Error("a column cannot become generated in place where there are partitions or inheritance");
    if (item.column->feeds_generated) throw schema::Error("a generated column of the target reads it");
    const auto value_in = [&](const translate::Context& context) {
      return with_generated_inlined(table, context).column(column).value().sql;
    };
    item.expression = value_in(plan.context_for_ddl(table));
    item.action = "ALTER " + item.column->sql() + " /* in place, without a rewrite: */ GENERATED ALWAYS AS (" +
                  item.expression + ") STORED";
    item.detail.clear();

    // The two servers may round the last bit of a floating-point number differently.
    const std::string stored = "t." + item.column->sql();
    const std::string value = value_in(plan.context_for_query(table, "t"));
    const bool is_float = column.type == schema::Type::kFloat || column.type == schema::Type::kDouble;
    item.checks = {plan.check_rows(table, is_float ? "(" + stored + " IS NULL) <> (" + value + " IS NULL)"
                                                   : stored + "::text IS DISTINCT FROM " + value + "::text")};
    item.offence = "another value in " + item.column->sql() + " than PostgreSQL computes";
    item.shown = {item.column->sql()};
  });
}

void add_check(Plan& plan, const Table& table, const Clauses::Check& check) {
  plan.add(table, Kind::kCheck, check.name, [&](Item& item) {
    item.detail = mysql_has(check.expression);
    if (!check.is_enforced) throw schema::Error("MySQL does not enforce it either");
    translate::Context context = plan.context_for_ddl(table);
    context.column = [&, find = context.column](const schema::Column& column) {
      std::optional<translate::TargetColumn> stored = find(column);
      if (stored && std::ranges::count(item.shown, stored->sql) == 0) item.shown.push_back(stored->sql);
      return stored;
    };
    const std::string condition = translate::condition(check.expression, context).sql;
    item.detail.clear();
    if (condition == "(true)") {
      item.status = Status::kDone;
      item.detail = "The column's type sees to it.";
      return;
    }
    item.constraint = plan.new_constraint_name(table, check.name);
    item.action = "ADD CONSTRAINT " + pg::quote_name(item.constraint) + " CHECK (" + condition + ")";
    item.checks = {plan.check_rows(
        table, "NOT " + translate::condition(check.expression, plan.context_for_query(table, "t")).sql)};
    item.offence = "values that fail " + schema::as_text(check.expression);
  });
}

}  // namespace

void add_column_items(Plan& plan, const Table& table) {
  for (const schema::Column& column : table.source.columns) {
    add_default(plan, table, column);
    add_not_null(plan, table, column);
    add_generated(plan, table, column);
  }
  for (const Clauses::Check& check : table.clauses.checks) add_check(plan, table, check);
  if (table.hides_clauses()) plan.add_manual(&table, Kind::kCheck, table.relation.name + "_hidden", kClausesHidden);
}

}  // namespace cdc::cutover
