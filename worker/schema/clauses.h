// The clauses of CREATE TABLE and ALTER TABLE as they were written, before the table's defaults are filled in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/schema/table.h"

namespace cdc::schema {

struct Literal {
  enum class Kind { kNull, kNumber, kString, kBytes, kExpression };
  Kind kind = Kind::kNull;
  std::string text;
  bool parenthesized = false;
};

// Either part is empty if it was not given.
struct Charset {
  std::string name;
  std::string collation;
  bool operator==(const Charset&) const = default;
};

struct ColumnClause {
  Column column;
  std::optional<Literal> default_value;
  bool binary_collation = false;
  bool sized = false;  // TEXT(n): the length is in characters, and picks one of the four sizes
  bool explicit_null = false;
  bool on_update = false;
  std::optional<std::string> replaces;  // the old name in CHANGE and MODIFY
  std::optional<std::string> after;     // empty for FIRST
  bool conditional = false;             // IF [NOT] EXISTS, here and below
};

struct IndexClause {
  Index index;
  bool conditional = false;
  bool for_foreign_key = false;    // made only if no other index serves
  std::string of_optional_column;  // declared within ADD COLUMN IF NOT EXISTS, and skipped with it
};

struct ForeignKeyClause {
  ForeignKey key;
  bool conditional = false;
};

struct DropClause {
  enum class What { kColumn, kIndex, kForeignKey, kConstraint };
  What what = What::kColumn;
  std::string name;
  bool conditional = false;
};

struct RenameClause {
  std::string from;
  std::string to;
  bool conditional = false;
};

// ALTER COLUMN.
struct AttributeClause {
  std::string column;
  std::optional<bool> invisible;         // if unset, the clause is about the default
  std::optional<Literal> default_value;  // unset for DROP DEFAULT
  bool conditional = false;
};

struct Clauses {
  std::vector<ColumnClause> columns;
  std::vector<IndexClause> indexes;
  std::vector<ForeignKeyClause> foreign_keys;
  std::vector<DropClause> drops;
  std::vector<RenameClause> renamed_columns;
  std::vector<RenameClause> renamed_indexes;
  std::vector<AttributeClause> attributes;
  Charset charset;       // the name "default" stands for the database's
  bool convert = false;  // CONVERT TO CHARACTER SET
  std::string engine;
  std::optional<Remark> comment;  // the table's; it does not count for empty()

  bool empty() const {
    return columns.empty() && indexes.empty() && foreign_keys.empty() && drops.empty() && renamed_columns.empty() &&
           renamed_indexes.empty() && attributes.empty() && charset == Charset{} && engine.empty();
  }
};

}  // namespace cdc::schema
