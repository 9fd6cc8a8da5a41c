// The validator of the foreign-data wrapper. The wrapper has no handler: sources only use its servers and user mappings
// to store addresses and credentials.
#pragma once

#include "worker/pg/types.h"
#include "worker/source/options.h"

namespace cdc::setup {

// `object` is the OID of the system catalog that is to hold the options, such as pg_foreign_server.
void validate_options(const source::OptionList& list, Oid object);

}  // namespace cdc::setup
