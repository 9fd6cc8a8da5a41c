// Properties of MySQL's character sets and collations, by name, and the rules by which DDL chooses them.
#pragma once

#include <string_view>

#include "worker/schema/clauses.h"
#include "worker/schema/dialect.h"

namespace cdc::schema {

struct SessionSettings;

unsigned bytes_per_character(std::string_view charset);  // the maximum, mbmaxlen in MySQL

// The character set and collation that a clause means, where `inherited` holds if it names no character set.
Charset resolve_charset(Charset written, const Charset& inherited, const SessionSettings& session);

// The collation that SHOW CREATE TABLE leaves out, and that a character set has unless a session chooses another.
std::string default_collation(const std::string& charset, const Dialect& dialect);

// Whether the text survives in a column of that character set. It may say no where the server would manage.
bool can_store(std::string_view charset, std::string_view utf8);

// Whether every text of one character set is the same text after conversion to the other.
bool converts_exactly(std::string_view from, std::string_view to);

}  // namespace cdc::schema
