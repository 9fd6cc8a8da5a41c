// A mapped table as the cut-over sees it: MySQL's present definition beside the target's present columns.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/cutover/clauses.h"
#include "worker/setup/relation.h"
#include "worker/source/connection.h"
#include "worker/translate/translate.h"

namespace cdc::cutover {

struct Column {
  std::string name;
  translate::TargetColumn stored;
  Oid type = 0;  // a domain's base type
  std::int32_t modifier = -1;
  int number = 0;
  bool is_not_null = false;
  bool has_default = false;
  bool is_generated = false;
  bool feeds_generated = false;  // a generated column of the target reads it
  std::string sequence;          // of an identity or serial column
  std::size_t enum_labels = 0;

  const std::string& sql() const { return stored.sql; }
  bool is_text() const;  // text, varchar or citext
};

struct Table {
  catalog::Mapping mapping;
  schema::Table source;  // with no columns if MySQL has dropped it
  Clauses clauses;
  setup::RelationName relation;
  std::string name;                       // the target's, quoted, with its schema
  std::map<std::string, Column> columns;  // by the source column's name; without those that are not written
  std::string is_marked;                  // the condition on a row of `t`; empty if there are no marks, or they stay

  // Without those that were made for the cut-over or for continuous queries, which may be gone afterwards.
  std::vector<setup::TargetIndex> indexes;
  bool has_zero_dates = false;  // or has had

  std::string unfit;    // why nothing is carried over to this target, as a sentence
  std::string trouble;  // why its rows cannot be judged yet
  bool has_failed = false;
  bool has_other_sources = false;
  bool is_partitioned = false;
  bool has_children = false;  // partitions, or tables that inherit from it, other than its parking table
  bool has_parent = false;
  bool can_prepare = false;  // a plain table that only this mapping writes

  Oid oid() const { return mapping.target; }
  bool hides_clauses() const { return source.column_grants.has_value(); }
  // Throws schema::Error if the target lacks it.
  const Column& column(const std::string& source_name) const;
};

// What holds for the whole server.
struct Server {
  schema::Dialect dialect;
  std::string sql_mode;
  bool takes_null_for_now = false;  // in a TIMESTAMP that is NOT NULL
};
Server read_server(source::Connection& connection);

// One for each of the source's targets, in the order of their mappings.
std::vector<Table> read_mapped_tables(const catalog::Source& source, source::Connection& connection,
                                      const Server& server);

}  // namespace cdc::cutover
