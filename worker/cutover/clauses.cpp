// schema/ has accepted the same text, so this only looks for its clauses and skips the rest.
#include "worker/cutover/clauses.h"

#include "worker/schema/grammar.h"

namespace cdc::cutover {
namespace {

using schema::Tokens;

std::string take_group(Tokens& in) {
  const std::size_t begin = in.peek().begin;
  in.skip();
  return in.text_since(begin);
}

std::string take_default(Tokens& in) {
  const std::size_t begin = in.peek().begin;
  schema::parse_default(in);
  return in.text_since(begin);
}

bool at_item_end(Tokens& in) { return in.at_any({",", ")"}); }

void read_check(Tokens& in, const std::string& name, Clauses& clauses) {
  std::string expression = take_group(in);
  clauses.checks.push_back({name, std::move(expression), !in.accept("NOT ENFORCED")});
}

void read_column_clauses(Tokens& in, Clauses& clauses) {
  const std::string name = in.name();
  while (!at_item_end(in)) {
    if (in.accept("DEFAULT")) {
      clauses.defaults[name] = take_default(in);
    } else if (in.accept("ON UPDATE")) {
      clauses.on_update[name] = take_default(in);
    } else if (in.accept("AS")) {
      clauses.generated[name] = take_group(in);
    } else if (in.accept("CHECK")) {
      read_check(in, name, clauses);  // MariaDB names it after the column
    } else {
      in.skip();
    }
  }
}

void read_key_parts(Tokens& in, const std::string& name, Clauses& clauses) {
  while (!in.accept("(")) in.skip();
  do {
    clauses.key_parts[name].push_back(take_group(in));
    while (!at_item_end(in)) in.skip();
  } while (in.accept(","));
  in.expect(")");
}

void read_table_item(Tokens& in, Clauses& clauses) {
  if (in.accept("PRIMARY KEY")) {
    read_key_parts(in, "PRIMARY", clauses);
  } else if (in.accept_any({"UNIQUE KEY", "KEY"})) {
    read_key_parts(in, in.name(), clauses);
  } else if (in.accept("CONSTRAINT")) {
    const std::string name = in.name();
    if (in.accept("CHECK")) read_check(in, name, clauses);
  } else if (in.accept("PERIOD FOR")) {
    const std::string name = in.name();
    in.expect("(");
    const std::string start = schema::quote(in.name());
    in.expect(",");
    clauses.checks.push_back({name, start + " < " + schema::quote(in.name())});
    in.expect(")");
  } else if (in.peek().kind == schema::Token::Kind::kQuoted || !in.at_any({"FULLTEXT", "SPATIAL", "VECTOR"})) {
    read_column_clauses(in, clauses);
  }
  while (!at_item_end(in)) in.skip();
}

}  // namespace

Clauses parse_clauses(std::string_view show_create_text, const schema::Dialect& dialect) {
  Tokens in(show_create_text, dialect);
  Clauses clauses;
  while (!in.accept("(")) in.take();
  do {
    read_table_item(in, clauses);
  } while (in.accept(","));
  in.expect(")");
  while (!in.at_end()) {
    if (in.accept("AUTO_INCREMENT =")) {
      clauses.auto_increment = in.take().text;
    } else {
      in.take();
    }
  }
  if (clauses.auto_increment.find_first_not_of("0123456789") != std::string::npos)
    in.fail("a number after AUTO_INCREMENT");
  return clauses;
}

}  // namespace cdc::cutover
