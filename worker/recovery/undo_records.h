// Reads a transaction's records back into MySQL's values, and refuses any that is not exact.
#pragma once

#include <functional>

#include "worker/recovery/undo_tables.h"

namespace cdc::recovery {

// Visits the changes of all tables in the order in which they happened: a cascade follows the change that caused it.
// They are sorted in temporary files.
void for_each_change(const UndoTables& tables, const std::function<void(const RowChange&)>& visit);

// Such as "shop.orders (`id` = 7)", for errors.
std::string describe_row(const ChangedTable& table, const Image& image);

}  // namespace cdc::recovery
