// Reads the definitions of indexes, foreign keys and checks.
#include <utility>

#include "worker/schema/grammar.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

void parse_index_options(Tokens& in, Index& index) {
  for (;;) {
    if (in.accept_any({"USING", "TYPE"})) {
      index.hashed = in.take().is("HASH");
    } else if (in.accept_any(
                   {"KEY_BLOCK_SIZE", "COMMENT", "WITH PARSER", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"})) {
      in.accept("=");
      in.skip();
    } else if (in.peek().is_name() && in.peek(1).is("=")) {
      in.take();
      in.take();
      in.skip();
    } else if (!in.accept_any({"VISIBLE", "INVISIBLE", "IGNORED", "NOT IGNORED"})) {
      return;
    }
  }
}

std::vector<std::string> parse_names(Tokens& in) {
  std::vector<std::string> names;
  in.expect("(");
  do {
    names.push_back(in.name());
  } while (in.accept(","));
  in.expect(")");
  return names;
}

Action parse_action(Tokens& in) {
  if (in.accept("CASCADE")) return Action::kCascade;
  if (in.accept("SET NULL")) return Action::kSetNull;
  // InnoDB treats SET DEFAULT as RESTRICT.
  if (!in.accept_any({"RESTRICT", "NO ACTION", "SET DEFAULT"})) in.fail("a foreign key's action");
  return Action::kRestrict;
}

void parse_foreign_key(Tokens& in, const TableName& table, const std::string& constraint, Clauses& clauses) {
  ForeignKeyClause foreign;
  foreign.conditional = in.accept("IF NOT EXISTS");
  const std::string index_name = in.at("(") ? "" : in.name();
  // MariaDB names the constraint after its index, and MySQL does not. Before 8.0.16 it depends on the algorithm.
  if (constraint.empty() && !index_name.empty() && !in.mariadb() && in.dialect().version < 80016) {
    throw Error("the name of a foreign key is not certain");
  }
  foreign.key.name = constraint.empty() && in.mariadb() ? index_name : constraint;
  foreign.key.columns = parse_names(in);
  parse_references(in, table, foreign.key);
  foreign.key.unreliable = in.accept("UNRELIABLE");  // only in the stored form

  IndexClause& index = clauses.indexes.emplace_back();
  index.index.name = constraint.empty() ? index_name : constraint;
  index.conditional = foreign.conditional;
  index.for_foreign_key = true;
  for (const std::string& column : foreign.key.columns) index.index.parts.push_back({.column = column});
  clauses.foreign_keys.push_back(std::move(foreign));
}

std::optional<Index::Kind> accept_index_kind(Tokens& in) {
  if (in.accept("PRIMARY KEY")) return Index::Kind::kPrimary;
  if (in.accept_any({"KEY", "INDEX"})) return Index::Kind::kPlain;
  if (in.accept_any({"UNIQUE KEY", "UNIQUE INDEX", "UNIQUE"})) return Index::Kind::kUnique;
  if (in.accept_any({"FULLTEXT KEY", "FULLTEXT INDEX", "FULLTEXT"})) return Index::Kind::kFullText;
  if (in.accept_any({"SPATIAL KEY", "SPATIAL INDEX", "SPATIAL", "VECTOR KEY", "VECTOR INDEX"})) {
    return Index::Kind::kSpatial;
  }
  return std::nullopt;
}

}  // namespace

void parse_index_parts(Tokens& in, Index& index) {
  parse_index_options(in, index);
  in.expect("(");
  do {
    IndexPart& part = index.parts.emplace_back();
    if (in.at("(") && index.kind != Index::Kind::kPrimary) {
      const std::size_t begin = in.peek().begin;
      in.skip();
      part.expression.text = as_text(in.text_since(begin));
    } else {
      part.column = in.name();
      if (in.accept("(")) {
        part.prefix = in.number();
        in.expect(")");
      }
    }
    // Older servers read DESC and then ignore it.
    part.descending = in.at("DESC") && in.dialect().version >= (in.mariadb() ? 100800 : 80000);
    in.accept_any({"ASC", "DESC"});
    if (in.at("WITHOUT OVERLAPS")) throw Error("keys WITHOUT OVERLAPS are not supported");
  } while (in.accept(","));
  in.expect(")");
  parse_index_options(in, index);
}

void parse_references(Tokens& in, const TableName& table, ForeignKey& key) {
  in.expect("REFERENCES");
  key.parent = in.table_name(table.database);
  if (!in.at("(")) throw Error("a foreign key does not name the columns of its parent");
  key.parent_columns = parse_names(in);
  if (key.parent_columns.size() != key.columns.size()) throw Error("a foreign key's lists of columns differ in length");
  // Some servers ignore the actions of such a key.
  if (in.at("MATCH")) throw Error("a foreign key has a MATCH clause");
  for (;;) {
    if (in.accept("ON DELETE")) {
      key.on_delete = parse_action(in);
    } else if (in.accept("ON UPDATE")) {
      key.on_update = parse_action(in);
    } else {
      return;
    }
  }
}

bool accept_key(Tokens& in, const TableName& table, Clauses& clauses) {
  if (in.at("PERIOD FOR SYSTEM_TIME")) refuse_versioning();
  if (in.accept_any({"PERIOD FOR", "PERIOD IF NOT EXISTS FOR"})) {
    in.name();
    in.skip();
    return true;
  }
  std::string constraint;
  const bool named = in.accept_any({"CONSTRAINT IF NOT EXISTS", "CONSTRAINT"});
  if (named && !in.at_any({"PRIMARY", "UNIQUE", "FOREIGN", "CHECK"})) constraint = in.name();

  if (in.accept("CHECK")) {
    in.skip();
    in.accept_any({"ENFORCED", "NOT ENFORCED"});
  } else if (in.accept("FOREIGN KEY")) {
    parse_foreign_key(in, table, constraint, clauses);
  } else if (const auto kind = accept_index_kind(in)) {
    IndexClause& clause = clauses.indexes.emplace_back();
    clause.conditional = in.accept("IF NOT EXISTS");
    clause.index.kind = *kind;
    clause.index.name = in.at_any({"(", "USING"}) ? constraint : in.name();
    parse_index_parts(in, clause.index);
  } else {
    if (named) in.fail("a constraint");
    return false;
  }
  return true;
}

}  // namespace cdc::schema
