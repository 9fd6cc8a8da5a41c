// IMPORT FOREIGN SCHEMA: a foreign table for each table and view of a MySQL database.
#pragma once

struct FdwRoutine;

namespace cdc::foreign {

void set_import_callback(FdwRoutine& routine);

}  // namespace cdc::foreign
