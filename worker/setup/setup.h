// Making mappings and their targets. SQL functions call this with the caller as owner, and the worker calls it when a
// table joins by a rule. DDL on a target runs as its owner, and a target is created as the mapping's owner.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/catalog/mappings.h"
#include "worker/catalog/tracked.h"
#include "worker/pg/error.h"
#include "worker/source/connection.h"

namespace cdc::setup {

// Reads and stores the definitions of the table's ancestors by cascading foreign keys that are not tracked yet.
void track_ancestors(const catalog::Source& source, source::Connection& connection, const schema::Table& table);
// Forgets the definitions that no mapping needs any more, as its table or as an ancestor.
void forget_unused(catalog::SourceId source);

// Whether any of the source's rules would map a table of that name. Helper tables of gh-ost and
// pt-online-schema-change are left out.
bool rules_cover(catalog::SourceId source, const schema::TableName& name);
// Whether every rule that covers the name has listed the source's tables since that position. A table that was created
// before then and is not tracked may be gone again, or its CREATE was logged but not yet visible: ask the source.
bool rules_listed_since(catalog::SourceId source, const schema::TableName& name, const binlog::Position& position,
                        const std::string& server);

enum class Rows { kCopy, kStartsEmpty };
// Tracks the table and maps it under each rule that covers it and has no mapping for it yet. Where that cannot be
// done, the mapping is stored as failed, with the reason, and the transaction goes on.
void map_by_rules(const catalog::Source& source, const catalog::Tracked& tracked, Rows rows);
// The same for a table whose definition cannot be read: each such mapping is stored as failed.
void fail_by_rules(catalog::SourceId source, const schema::TableName& name, const pg::Error& error);

// One transaction can create only so many tables before the cluster's lock table is full. The other mappings of a rule
// wait with no target and no failure, and with their copy asked for. The worker calls this, in a transaction of its
// own, whenever it loads its mappings, and again for as long as it returns true: it has then made a batch of targets.
bool make_waiting_targets(const catalog::Source& source);

// Raises unless the mapping's owner has the rights of the target's owner. Call it before any DDL on a target: who may
// only write a table must not alter it by way of MySQL.
void require_may_alter(const catalog::Mapping& mapping);

// Pairs the table's columns, or the query's, with the target's by name, and checks casts, marks and the unique index.
// Raises with the fix where the target does not fit.
std::vector<catalog::ColumnPair> match_columns(const catalog::Mapping& mapping, const schema::Table& table);
// The same checks, on the pairs that the mapping has.
void check_target(const catalog::Mapping& mapping, const schema::Table& table);

// Gives a target that the extension created the key of the table: its primary key, or with no key the index by which
// equal rows are found. Also indexes the columns of cascading foreign keys. Does nothing where all is in place.
// Live rows must be unique under the new key. If rows have NULL in it, it becomes a unique index, not the primary key.
void ensure_indexes(const catalog::Mapping& mapping, const schema::Table& table);

// Brings `<target>_live` in line with the target's columns, keeping its grants. Does nothing without marks.
void refresh_live_view(const catalog::Mapping& mapping);
// Drops the view for the time of `change`, which may retype or drop columns, and makes it again with its grants.
// Where a user's own view depends on it, the error names that view and the way on.
void without_live_view(const catalog::Mapping& mapping, const std::function<void()>& change);

// Renames the target of a mapping made by add_database, with its view and history, after the table's new name.
void rename_target(const catalog::Mapping& mapping, const schema::TableName& new_name);

// A hidden mapping in `hard` of just these columns, which include the key, and asks for its copy.
catalog::Mapping create_link(const catalog::Source& source, const schema::Table& table,
                             const std::vector<std::string>& columns);
void drop_link(const catalog::Mapping& link);
void drop_links(catalog::SourceId source);  // before the source is removed

}  // namespace cdc::setup
