// Classifies a statement by its first words, and hands it to the parser for its kind.
#include "worker/schema/statement.h"

#include <algorithm>
#include <set>
#include <utility>

#include "worker/schema/grammar.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

using Kind = Token::Kind;

// What CREATE, ALTER and DROP can name besides tables, indexes and databases. The last three open a view or a routine.
bool at_other_object(Tokens& in) {
  return in.at_any({"USER",       "ROLE",  "VIEW",    "TRIGGER",   "PROCEDURE",   "FUNCTION",
                    "AGGREGATE",  "EVENT", "PACKAGE", "LIBRARY",   "SEQUENCE",    "SERVER",
                    "TABLESPACE", "UNDO",  "LOGFILE", "INSTANCE",  "RESOURCE",    "SPATIAL REFERENCE",
                    "TEMPORARY",  "JSON",  "DEFINER", "ALGORITHM", "SQL SECURITY"});
}

Statement parse_xa(Tokens& in) {
  Xa xa;
  if (in.accept("END")) {
    xa.verb = Xa::Verb::kEnd;
  } else if (in.accept("PREPARE")) {
    xa.verb = Xa::Verb::kPrepare;
  } else if (in.accept("COMMIT")) {
    xa.verb = Xa::Verb::kCommit;
  } else if (in.accept("ROLLBACK")) {
    xa.verb = Xa::Verb::kRollback;
  } else if (!in.accept("BEGIN")) {
    in.expect("START");
  }
  const auto part = [&] {
    if (in.peek().kind != Kind::kString && in.peek().kind != Kind::kBytes) in.fail("a transaction's id");
    return hex(in.take().text);
  };
  const std::string global = part();
  const std::string branch = in.accept(",") ? part() : "";
  const std::string format = in.accept(",") ? in.take().text : "1";
  xa.xid = "X'" + global + "',X'" + branch + "'," + format;
  xa.one_phase = in.accept("ONE PHASE");
  return xa;
}

Charset parse_database_options(Tokens& in) {
  Charset charset;
  while (!in.at_end()) {
    if (!accept_charset(in, charset)) in.skip();
  }
  return charset;
}

AlterTable parse_create_index(Tokens& in, bool or_replace) {
  IndexClause clause;
  if (in.accept("UNIQUE")) clause.index.kind = Index::Kind::kUnique;
  if (in.accept("FULLTEXT")) clause.index.kind = Index::Kind::kFullText;
  if (in.accept_any({"SPATIAL", "VECTOR"})) clause.index.kind = Index::Kind::kSpatial;
  in.expect("INDEX");
  clause.conditional = in.accept("IF NOT EXISTS");
  clause.index.name = in.name();
  if (in.accept_any({"USING", "TYPE"})) {
    clause.index.hashed = in.take().is("HASH");
  }
  in.expect("ON");
  AlterTable alter;
  alter.name = in.table_name();
  parse_index_parts(in, clause.index);
  if (or_replace) alter.clauses.drops.push_back({DropClause::What::kIndex, clause.index.name, true});
  alter.clauses.indexes.push_back(std::move(clause));
  return alter;
}

Statement after_create(Tokens& in) {
  const bool or_replace = in.accept("OR REPLACE");
  if (in.accept("TABLE")) {
    CreateTable create = parse_create(in);
    create.or_replace = or_replace;
    return create;
  }
  if (in.accept_any({"DATABASE", "SCHEMA"})) {
    CreateDatabase create;
    create.or_replace = or_replace;
    create.if_not_exists = in.accept("IF NOT EXISTS");
    create.name = in.database_name();
    create.charset = parse_database_options(in);
    return create;
  }
  if (at_other_object(in)) return Harmless{};
  return parse_create_index(in, or_replace);
}

Statement after_alter(Tokens& in) {
  if (in.accept_any({"DATABASE", "SCHEMA"})) {
    const bool unnamed = in.at_any({"DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "READ"});
    std::string name = unnamed ? in.dialect().database : in.database_name();
    return AlterDatabase{std::move(name), parse_database_options(in)};
  }
  if (at_other_object(in)) return Harmless{};
  in.accept("ONLINE");
  // IGNORE drops the rows that break a new unique key.
  const bool ignore = in.accept("IGNORE");
  in.accept("ONLINE");
  in.expect("TABLE");
  AlterTable alter = parse_alter(in);
  alter.changes_rows |= ignore;
  return alter;
}

Statement after_drop(Tokens& in) {
  if (in.accept_any({"TABLE", "TABLES"})) {
    DropTables drop;
    in.accept("IF EXISTS");
    do {
      drop.names.push_back(in.table_name());
    } while (in.accept(","));
    skip_wait(in);
    in.accept_any({"RESTRICT", "CASCADE"});
    in.expect_end();
    return drop;
  }
  if (in.accept_any({"DATABASE", "SCHEMA"})) {
    in.accept("IF EXISTS");
    return DropDatabase{in.database_name()};
  }
  if (at_other_object(in)) return Harmless{};
  in.expect("INDEX");
  AlterTable alter;
  const bool conditional = in.accept("IF EXISTS");
  alter.clauses.drops.push_back({DropClause::What::kIndex, in.name(), conditional});
  in.expect("ON");
  alter.name = in.table_name();
  return alter;
}

Statement after_rename(Tokens& in) {
  if (in.at("USER")) return Harmless{};
  if (!in.accept("TABLES")) in.expect("TABLE");
  in.accept("IF EXISTS");
  RenameTables rename;
  do {
    TableName from = in.table_name();
    skip_wait(in);
    in.expect("TO");
    rename.steps.push_back({std::move(from), in.table_name()});
  } while (in.accept(","));
  in.expect_end();
  return rename;
}

Statement after_truncate(Tokens& in) {
  in.accept("TABLE");
  TruncateTable truncate{in.table_name()};
  skip_wait(in);
  in.expect_end();
  return truncate;
}

Statement after_rollback(Tokens& in) {
  in.accept("WORK");
  if (!in.accept("TO")) return Rollback{};
  if (in.peek(1).is_name()) in.expect("SAVEPOINT");
  return RollbackTo{fold_case(in.take().text)};
}

Statement classify(Tokens& in) {
  while (in.accept("SET STATEMENT")) {
    while (!in.accept("FOR")) {
      // The event then carries the inner mode, and the text was read under the outer one.
      if (in.at("sql_mode")) throw Error("the statement sets its own sql_mode");
      in.skip();
    }
  }
  if (in.at_end()) return Harmless{};
  if (in.accept("XA")) return parse_xa(in);
  if (in.accept("SAVEPOINT")) return Savepoint{fold_case(in.take().text)};
  if (in.accept("ROLLBACK")) return after_rollback(in);
  if (in.accept("CREATE")) return after_create(in);
  if (in.accept("ALTER")) return after_alter(in);
  if (in.accept("DROP")) return after_drop(in);
  if (in.accept("RENAME")) return after_rename(in);
  if (in.accept("TRUNCATE")) return after_truncate(in);
  if (in.at_any({"INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "SELECT", "DO", "CALL", "WITH", "(", "BEGIN NOT",
                 "ANALYZE INSERT", "ANALYZE UPDATE", "ANALYZE DELETE", "ANALYZE REPLACE", "ANALYZE FORMAT"})) {
    return Write{};
  }
  if (in.at_any({"BEGIN", "START TRANSACTION"})) return Begin{};
  if (in.at("COMMIT")) return Commit{};
  if (in.at_any({"GRANT", "REVOKE", "SET PASSWORD", "SET DEFAULT ROLE", "FLUSH", "ANALYZE", "OPTIMIZE", "INSTALL",
                 "UNINSTALL", "RELEASE"})) {
    return Harmless{};
  }
  if (in.at("REPAIR")) throw Error("a repair may remove rows");
  in.fail("a known statement");
}

// Strings in double quotes count too, in case the statement was read under another sql_mode.
std::vector<TableName> possible_tables(std::string_view sql, const Dialect& dialect) {
  const auto fold = [&](const std::string& name) { return dialect.lower_case_table_names ? fold_case(name) : name; };
  std::set<TableName> tables;
  Lexer lexer(sql, dialect);
  std::string previous;
  bool dotted = false;
  for (Token token = lexer.next(); token.kind != Kind::kEnd; token = lexer.next()) {
    if (token.is_name() || (token.kind == Kind::kString && sql[token.begin] == '"')) {
      std::string name = fold(token.text);
      tables.insert({dotted ? previous : fold(dialect.database), name});
      previous = std::move(name);
    }
    dotted = token.is(".");
  }
  return {tables.begin(), tables.end()};
}

}  // namespace

Statement parse_statement(std::string_view utf8_sql, const Dialect& dialect) {
  if (utf8_sql == "BEGIN") return Begin{};
  if (utf8_sql == "COMMIT") return Commit{};
  try {
    Tokens in(utf8_sql, dialect);
    return classify(in);
  } catch (const Error& error) {
    return Unreadable{error.what(), possible_tables(utf8_sql, dialect)};
  }
}

}  // namespace cdc::schema
