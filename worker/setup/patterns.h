// Which source tables a rule covers. Patterns are PostgreSQL's regular expressions, and match the whole name.
#pragma once

#include <string>

#include "worker/catalog/rules.h"

namespace cdc::setup {

// Raises, naming the argument, unless the pattern is empty or valid.
void require_pattern(const std::string& pattern, const std::string& argument);

bool covers(const catalog::Rule& rule, const schema::TableName& name);

// The names that gh-ost and pt-online-schema-change give the tables they work in.
bool is_helper_table(const std::string& table);

// The pattern, which may be empty, widened to match this name too.
std::string pattern_with(const std::string& pattern, const std::string& name);

}  // namespace cdc::setup
