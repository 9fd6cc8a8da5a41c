// prepare_cutover: starts the log of changes, and asks for the indexes and scans. Nothing that it sets up can refuse a
// row.
#pragma once

#include <string>

namespace cdc::cutover {

// It may be called again, and then adds what a schema change or a failed check has taken away.
void prepare(const std::string& source_name);

}  // namespace cdc::cutover
