// Adding, changing and removing continuous queries, for the SQL functions and for cut-over. catalog/queries.h lists
// them. But for the first two, these expect a safe search_path.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "worker/catalog/queries.h"
#include "worker/setup/marks.h"
#include "worker/setup/relation.h"

namespace cdc::queries {

// Call it under the user's own settings. Returns the result, which the worker fills.
Oid add_query(const setup::RelationName& target, const std::string& text, catalog::OnDelete on_delete);

// For a target or a result. No query reads marked rows, so none is rebuilt for this.
std::uint64_t purge_deleted(Oid target, Datum before);

// The query whose result this is, if any, with its source locked for configuration. Raises unless the caller may manage
// that source.
std::optional<catalog::ContinuousQuery> lock_query(Oid target);

// The rest needs that lock.

// Drops the query's state tables, and its triggers and indexes on the inputs. The result stays as a plain table.
void remove_query(const catalog::ContinuousQuery& query);
void remove_source_queries(catalog::SourceId source);
// Runs `removal`, and raises if it has removed a mapping or query whose table another query reads.
void keeping_inputs(const std::function<void()>& removal);
[[noreturn]] void refuse_removal(const std::string& input, const std::string& result);

void resync(const catalog::ContinuousQuery& query);
void set_delete_mode(catalog::ContinuousQuery query, catalog::OnDelete mode, const setup::MarkNames& marks);

}  // namespace cdc::queries
