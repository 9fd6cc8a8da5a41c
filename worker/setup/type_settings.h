// Checks the arguments `types`, `casts` and `time_zone`, and acts on a change of them.
#pragma once

#include <vector>

#include "worker/catalog/rules.h"

namespace cdc::setup {

// The rules as they are stored. Call it under the caller's own search_path, by which it finds the PostgreSQL types.
// Those outside pg_catalog get their schema, since the worker has no search_path.
catalog::Casts checked_casts(const catalog::Casts& casts);

// Also under the caller's search_path. If that lacks citext's schema, = on citext silently compares as text.
void warn_if_citext_is_hidden();

// Raises unless each column's rule names a column of one of these mappings' tables, and can cast it. A route's rule may
// name the target in place of a table.
void require_cast_columns(const catalog::Casts& casts, const std::vector<catalog::Mapping>& mappings);

// Raises unless a further route into the shard's target chooses the same types.
void require_same_types(const catalog::TargetSettings& settings, const catalog::Mapping& shard);

// For a rule, whose later tables may need what its present ones do not: creates citext.
void prepare_types(const catalog::TargetSettings& settings, Oid role);

// For a new mapping into a table that exists: raises where a column's rule contradicts it, and names the columns that
// keep another type than the settings would choose.
void check_existing_types(const catalog::Mapping& mapping, const schema::Table& table);

// Converts the target's columns, once its mappings, as they were in `before`, have been stored with new settings.
// `all_columns` also converts those that are plain although the old settings chose otherwise.
void change_types(const std::vector<catalog::Mapping>& before, const std::vector<catalog::Mapping>& after, Oid caller,
                  bool all_columns);

}  // namespace cdc::setup
