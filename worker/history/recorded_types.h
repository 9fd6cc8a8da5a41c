// The types of recorded values, and the SQL that reads a value back in another type. Layouts name a type by its text,
// which survives a dump. All functions expect a safe search_path.
#pragma once

#include <string>

#include "worker/values/types.h"

namespace cdc::history {

std::string recorded_type(values::PgType type);  // of a domain, its base type

bool is_instant(const std::string& type);  // timestamptz

// Whether a value that both types hold has the same JSON in both.
bool is_recorded_alike(const std::string& a, const std::string& b);

struct ReadValue {
  std::string value;
  std::string is_lossy;  // a condition; empty if the wanted type holds every value of the recorded one
};
// `text` is an SQL expression for the text of a value of the type `recorded`.
ReadValue read_value(const std::string& text, const std::string& recorded, const std::string& wanted);

}  // namespace cdc::history
