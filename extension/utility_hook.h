// The ProcessUtility hook. worker/process/utility_statements.h says what it is for.
#pragma once

namespace cdc::extension {

void install_utility_hook();

}  // namespace cdc::extension
