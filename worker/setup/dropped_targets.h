// Removes the mappings of targets that a user has dropped. The sql_drop event trigger runs this for every DROP in the
// database, by any role, so it must not fail where the extension is not concerned. It must also work before ALTER
// EXTENSION UPDATE (catalog/version.h), and so reads no catalog::Mapping.
#pragma once

namespace cdc::setup {

void follow_drops();  // only from that event trigger

}  // namespace cdc::setup
