// Which layout of the extension's tables is installed in this database. A package update replaces the library at the
// next restart, and the tables only at ALTER EXTENSION UPDATE, so the library must expect another catalog than its own.
//
// The views, pause(), REASSIGN OWNED and the drop trigger work with every catalog: their SQL names only tables and
// columns of the first release, which are never dropped. Everything else calls require_supported_catalog().
#pragma once

#include <optional>

#include "worker/pg/error.h"

namespace cdc::catalog {

// Why this library cannot work with the installed catalog, and what to do about it. Nothing if it can.
std::optional<pg::Error> catalog_mismatch();
void require_supported_catalog();

}  // namespace cdc::catalog
