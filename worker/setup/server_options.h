// Validates the options of the wrapper's servers and user mappings. Those of its tables are in foreign/options.h.
#pragma once

#include "worker/pg/types.h"
#include "worker/source/options.h"

namespace cdc::setup {

// `object` is the OID of the system catalog that is to hold the options, such as pg_foreign_server.
void validate_options(const source::OptionList& list, Oid object);

}  // namespace cdc::setup
