// Maps one source table: creates its target or checks an existing one, and stores the mapping. A target is fed by one
// table, or only by routes.
#pragma once

#include <string>

#include "worker/catalog/mappings.h"
#include "worker/catalog/rules.h"
#include "worker/setup/relation.h"

namespace cdc::setup {

// What add_table, or a rule, asks for one table.
struct Request {
  catalog::MappingKind kind = catalog::MappingKind::kTable;
  catalog::RuleId rule = 0;
  Oid owner = 0;
  RelationName target;
  bool named_after_table = false;  // the name is not the user's choice, so another may be chosen; see names.h
  std::string query;
  catalog::MappingOptions options;
};

// Creates the target or checks the one that exists, gives it marks and history, and stores the mapping. The table must
// be tracked, and the caller asks for the copy.
catalog::Mapping map_table(const catalog::Source& source, const Request& request, const schema::Table& table);

// Raises unless the relation is a logged table outside the schemas of PostgreSQL and of the extension.
void require_plain_table(Oid relation);

// Raises unless the request's owner may map into this existing table. Returns the routes' mappings that it has.
std::vector<catalog::Mapping> require_usable_target(const Request& request, Oid target);

// Creates the table, with its key and indexes, as the mapping's owner, and fills in its target and columns.
void create_target(catalog::Mapping& mapping, const RelationName& name, const schema::Table& table);

}  // namespace cdc::setup
