// Reads CREATE TABLE and ALTER TABLE. A clause is skipped only if it is known to change nothing that is tracked.
#include <utility>

#include "worker/schema/grammar.h"

namespace cdc::schema {
namespace {

using What = DropClause::What;

bool accept_table_option(Tokens& in, Clauses& clauses) {
  if (in.at("WITH SYSTEM VERSIONING")) refuse_versioning();
  if (accept_charset(in, clauses.charset)) return true;
  if (in.accept("ENGINE")) {
    clauses.engine = in.setting();
    if (clauses.engine == "heap") clauses.engine = "memory";
    if (clauses.engine == "innobase") clauses.engine = "innodb";
    return true;
  }
  if (in.accept("COMMENT")) {
    clauses.comment = parse_comment(in);
    return true;
  }
  if (in.accept("SEQUENCE")) {
    in.accept("=");
    if (in.take().text == "1") throw Error("a sequence is not a table");
    return true;
  }
  // Engines add options of their own, and those always have the equals sign.
  if (in.peek().is_name() && in.peek(1).is("=")) {
    in.take();
  } else if (!in.accept_any({"ALGORITHM",
                             "LOCK",
                             "AUTO_INCREMENT",
                             "AUTOEXTEND_SIZE",
                             "AVG_ROW_LENGTH",
                             "CHECKSUM",
                             "TABLE_CHECKSUM",
                             "COMPRESSION",
                             "CONNECTION",
                             "DATA DIRECTORY",
                             "INDEX DIRECTORY",
                             "DELAY_KEY_WRITE",
                             "ENCRYPTION",
                             "ENGINE_ATTRIBUTE",
                             "INSERT_METHOD",
                             "KEY_BLOCK_SIZE",
                             "MAX_ROWS",
                             "MIN_ROWS",
                             "PACK_KEYS",
                             "PAGE_CHECKSUM",
                             "PASSWORD",
                             "ROW_FORMAT",
                             "SECONDARY_ENGINE",
                             "SECONDARY_ENGINE_ATTRIBUTE",
                             "STATS_AUTO_RECALC",
                             "STATS_PERSISTENT",
                             "STATS_SAMPLE_PAGES",
                             "STORAGE",
                             "TABLESPACE",
                             "TRANSACTIONAL",
                             "UNION"})) {
    return false;
  }
  in.accept("=");
  in.skip();
  return true;
}

void add_column(Tokens& in, const TableName& table, ColumnClause column, Clauses& clauses) {
  if (column.column.name.empty()) column.column.name = in.name();
  parse_column(in, table, column, clauses);
  if (in.accept("FIRST")) {
    column.after = "";
  } else if (in.accept("AFTER")) {
    column.after = in.name();
  }
  clauses.columns.push_back(std::move(column));
}

// After the opening parenthesis.
void parse_elements(Tokens& in, const TableName& table, const ColumnClause& blank, Clauses& clauses) {
  do {
    if (!accept_key(in, table, clauses)) add_column(in, table, blank, clauses);
  } while (in.accept(","));
  in.expect(")");
}

bool at_query(Tokens& in) {
  return in.at_any({"SELECT", "AS", "IGNORE", "REPLACE", "TABLE", "VALUES", "( SELECT", "( WITH", "( (", "( VALUES",
                    "( TABLE"}) ||
         (in.at("WITH") && !in.at("WITH SYSTEM VERSIONING"));
}

void parse_add(Tokens& in, AlterTable& alter) {
  if (in.at("SYSTEM VERSIONING")) refuse_versioning();
  if (!in.accept("COLUMN") && accept_key(in, alter.name, alter.clauses)) return;
  ColumnClause column;
  column.conditional = in.accept("IF NOT EXISTS");
  if (in.accept("(")) {
    parse_elements(in, alter.name, column, alter.clauses);
  } else {
    add_column(in, alter.name, column, alter.clauses);
  }
}

void parse_change(Tokens& in, AlterTable& alter) {
  const bool renames = in.take().is("CHANGE");
  in.accept("COLUMN");
  ColumnClause column;
  column.conditional = in.accept("IF EXISTS");
  column.replaces = in.name();
  if (!renames) column.column.name = *column.replaces;
  add_column(in, alter.name, std::move(column), alter.clauses);
}

void parse_drop(Tokens& in, Clauses& clauses) {
  if (in.at("SYSTEM VERSIONING")) refuse_versioning();
  if (in.accept("PRIMARY KEY")) return clauses.drops.push_back({What::kIndex, "PRIMARY"});
  if (in.accept_any({"CHECK", "PERIOD FOR", "PERIOD IF EXISTS FOR"})) return in.skip();
  DropClause& drop = clauses.drops.emplace_back();
  if (in.accept_any({"INDEX", "KEY"})) {
    drop.what = What::kIndex;
  } else if (in.accept("FOREIGN KEY")) {
    drop.what = What::kForeignKey;
  } else if (in.accept("CONSTRAINT")) {
    drop.what = What::kConstraint;
  } else {
    in.accept("COLUMN");
  }
  drop.conditional = in.accept("IF EXISTS");
  drop.name = in.name();
  in.accept_any({"RESTRICT", "CASCADE"});
}

void parse_attribute(Tokens& in, Clauses& clauses) {
  if (in.accept_any({"INDEX", "KEY", "CHECK", "CONSTRAINT"})) {
    in.accept("IF EXISTS");
    in.name();
    in.accept("NOT");
    if (!in.accept_any({"VISIBLE", "INVISIBLE", "IGNORED", "ENFORCED"})) in.fail("VISIBLE, IGNORED or ENFORCED");
    return;
  }
  in.accept("COLUMN");
  AttributeClause& clause = clauses.attributes.emplace_back();
  clause.conditional = in.accept("IF EXISTS");
  clause.column = in.name();
  if (in.accept("SET DEFAULT")) {
    clause.default_value = parse_default(in);
  } else if (in.accept("SET VISIBLE")) {
    clause.invisible = false;
  } else if (in.accept("SET INVISIBLE")) {
    clause.invisible = true;
  } else {
    in.expect("DROP DEFAULT");
  }
}

void parse_rename(Tokens& in, AlterTable& alter) {
  const bool column = in.accept("COLUMN");
  if (!column && !in.accept_any({"INDEX", "KEY"})) {
    in.accept_any({"TO", "AS", "="});
    alter.new_name = in.table_name();
    return;
  }
  RenameClause& clause = (column ? alter.clauses.renamed_columns : alter.clauses.renamed_indexes).emplace_back();
  clause.conditional = in.accept("IF EXISTS");
  clause.from = in.name();
  in.expect("TO");
  clause.to = in.name();
}

// Each of these ends the statement.
bool accept_partitioning(Tokens& in, AlterTable& alter) {
  const bool reorganizes = in.at("REORGANIZE PARTITION");
  if (in.accept_any({"EXCHANGE PARTITION", "CONVERT PARTITION"})) {
    in.name();
    if (!in.accept("TO TABLE")) in.expect("WITH TABLE");
    alter.other = in.table_name();
    alter.changes_rows = true;
  } else if (in.accept("CONVERT TABLE")) {
    alter.other = in.table_name();
    alter.changes_rows = true;
  } else if (in.at_any({"DROP PARTITION", "TRUNCATE PARTITION", "REPAIR PARTITION", "IMPORT", "DISCARD"})) {
    alter.changes_rows = true;
  } else if (!reorganizes && !in.at_any({"PARTITION BY", "REMOVE PARTITIONING", "ADD PARTITION", "COALESCE PARTITION",
                                         "ANALYZE PARTITION", "CHECK PARTITION", "OPTIMIZE PARTITION",
                                         "REBUILD PARTITION", "UPGRADE PARTITIONING"})) {
    return false;
  }
  for (; !in.at_end(); in.take()) {
    // Rows whose value is in none of the new lists are lost without an error.
    if (reorganizes && in.at("VALUES IN")) alter.changes_rows = true;
  }
  return true;
}

void parse_alteration(Tokens& in, AlterTable& alter) {
  if (accept_partitioning(in, alter)) return;
  if (in.accept("ADD")) return parse_add(in, alter);
  if (in.at_any({"CHANGE", "MODIFY"})) return parse_change(in, alter);
  if (in.accept("DROP")) return parse_drop(in, alter.clauses);
  if (in.accept("ALTER")) return parse_attribute(in, alter.clauses);
  if (in.accept("RENAME")) return parse_rename(in, alter);
  if (in.accept("CONVERT TO")) {
    alter.clauses.convert = true;
    if (!accept_charset(in, alter.clauses.charset)) in.fail("CHARACTER SET");
  } else if (in.accept("ORDER BY")) {
    do {
      in.name();
      in.accept_any({"ASC", "DESC"});
    } while (in.accept(","));
  } else if (!in.accept_any({"FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION",
                             "SECONDARY_LOAD", "SECONDARY_UNLOAD"}) &&
             !accept_table_option(in, alter.clauses)) {
    in.fail("a clause of ALTER TABLE");
  }
}

}  // namespace

bool accept_charset(Tokens& in, Charset& charset) {
  if (in.accept_any(
          {"DEFAULT CHARACTER SET", "DEFAULT CHAR SET", "DEFAULT CHARSET", "CHARACTER SET", "CHAR SET", "CHARSET"})) {
    charset.name = in.setting();
  } else if (in.accept_any({"DEFAULT COLLATE", "COLLATE"})) {
    charset.collation = in.setting();
  } else {
    return false;
  }
  return true;
}

void skip_wait(Tokens& in) {
  if (in.accept("WAIT")) in.skip();
  in.accept("NOWAIT");
}

CreateTable parse_create(Tokens& in) {
  CreateTable create;
  create.if_not_exists = in.accept("IF NOT EXISTS");
  create.name = in.table_name();
  if (in.accept_any({"LIKE", "( LIKE"})) {
    create.like = in.table_name();
    in.accept(")");
    in.expect_end();
    return create;
  }
  if (!at_query(in) && in.accept("(")) parse_elements(in, create.name, {}, create.clauses);

  bool in_partitions = false;
  while (!in.at_end()) {
    if (in.accept("START TRANSACTION")) {
      create.starts_transaction = true;
    } else if (at_query(in)) {
      create.as_select = true;
      break;
    } else if (in_partitions || in.at("PARTITION BY")) {
      in_partitions = true;
      in.skip();
    } else if (!in.accept(",") && !accept_table_option(in, create.clauses)) {
      in.fail("a table option");
    }
  }
  return create;
}

AlterTable parse_alter(Tokens& in) {
  AlterTable alter;
  in.accept("IF EXISTS");
  alter.name = in.table_name();
  skip_wait(in);
  int count = 0;
  for (; !in.at_end(); ++count) {
    if (in.at_any({"ALGORITHM = COPY", "ALGORITHM COPY"})) alter.method = AlterTable::Method::kCopy;
    parse_alteration(in, alter);
    in.accept(",");  // table options and partitioning follow without one
  }
  if (count == 1 && alter.new_name) alter.method = AlterTable::Method::kRenameOnly;
  return alter;
}

}  // namespace cdc::schema
