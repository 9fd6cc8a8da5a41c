// The marks of soft delete: two columns of the target that say whether and when a row was deleted, by default
// is_deleted and deleted_at. A mark is never a column that the source writes.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// The names of the marks where the source has columns of the usual ones.
inline constexpr const char* kOtherDeleted = "_cdc_deleted";
inline constexpr const char* kOtherDeletedAt = "_cdc_deleted_at";

struct MarkNames {
  std::string deleted;  // empty: as it is, or the default
  std::string deleted_at;
};

// Gives the target its marks and its view, or renames the marks that it has, and notes their names in `mapping`.
// `written` are the target's columns that its mappings write.
void ensure_marks(catalog::Mapping& mapping, const MarkNames& wanted, const std::vector<std::string>& written);

// A rule's names for the marks also apply to tables that did not exist when it was made. This clears each name that the
// mapping's table has as a column, so that the default is used instead.
MarkNames usable_marks(const catalog::Mapping& mapping, MarkNames wanted);

// The marks that an earlier mapping left on the target. Both names are empty if there are none.
MarkNames leftover_marks(Oid target, const std::vector<std::string>& written);

// The condition that a row is marked. It means the same under any search_path.
std::string is_marked_sql(const catalog::Mapping& mapping);
// The condition that a row of the target came from the mapping's table, and that it also is not marked.
std::string own_rows_sql(const catalog::Mapping& mapping);
std::string live_rows_sql(const catalog::Mapping& mapping);

}  // namespace cdc::setup
