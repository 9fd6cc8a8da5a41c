// Which source tables a rule covers. Patterns are PostgreSQL's regular expressions, and match the whole name.
#pragma once

#include <string>

#include "worker/binlog/position.h"
#include "worker/catalog/rules.h"

namespace cdc::setup {

// Raises, naming the argument, unless the pattern is empty or valid.
void require_pattern(const std::string& pattern, const std::string& argument);

bool covers(const catalog::Rule& rule, const schema::TableName& name);

// The names that gh-ost and pt-online-schema-change give the tables they work in.
bool is_helper_table(const std::string& table);

// Whether any of the source's rules would map a table of that name. Helper tables of gh-ost and
// pt-online-schema-change are left out.
bool rules_cover(catalog::SourceId source, const schema::TableName& name);
// Whether every rule that covers the name has listed the source's tables at or after that position. If a table was
// created before then and is not tracked, the listing missed it: it has been dropped again, or its CREATE was logged
// but not yet visible. Only the source can tell which.
bool rules_listed_since(catalog::SourceId source, const schema::TableName& name, const binlog::Position& position,
                        const std::string& server);

}  // namespace cdc::setup
