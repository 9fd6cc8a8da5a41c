// Watches the statements that concern workers without being calls of the extension.
#pragma once

namespace cdc::extension {

void install_utility_hook();

}  // namespace cdc::extension
