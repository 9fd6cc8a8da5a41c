// The enum types of `types => 'native'`: one for each ENUM column of a target, named <table>_<column>_enum.
//
// A type has MySQL's labels in MySQL's order. Besides, it keeps a label that MySQL has dropped while a row, a history
// record or a user's view may need it, and it gets the empty label, first as in MySQL, once a row has that value.
#pragma once

#include <string>
#include <vector>

#include "worker/pg/error.h"
#include "worker/setup/columns.h"
#include "worker/setup/relation.h"

namespace cdc::setup {

using Labels = std::vector<std::string>;

Labels labels_for(const TargetColumns::Column& column);  // of a column for which kOwnEnum was chosen
// `labels`, with each of `others` that it lacks placed after its neighbour there.
Labels merge_labels(Labels labels, const Labels& others);
// Those, and the values of `expression`, a text, in the target's rows.
Labels with_labels_in_use(const catalog::Mapping& mapping, Labels labels, const std::string& expression);

RelationName enum_type_name(const RelationName& table, const std::string& column);  // one that is free
Oid create_enum_type(const RelationName& name, Oid owner, const Labels& labels);
// Creates a type under the name of this one, which is renamed.
Oid replace_enum_type(Oid type, Oid owner, const Labels& labels);

// PostgreSQL refuses a value of a label that was added in the same transaction. kAtOnce replaces the type instead,
// which rewrites the table.
enum class LabelUse { kAfterCommit, kAtOnce };

// These two do nothing unless the target's column has the extension's own enum type. The caller calls ensure_indexes.
// The first only adds labels. The second also removes and reorders them, if all shards agree.
void extend_enum_type(const catalog::Mapping& mapping, const std::string& column, const TargetColumns::Column& wanted,
                      LabelUse use);
void fit_enum_type(const catalog::Mapping& mapping, const std::string& column, const TargetColumns::Column& wanted);

// For an error of which transform::lacks_empty_label() holds. False if the type is a user's.
bool add_empty_label(const catalog::Mapping& mapping, const pg::Error& error);

}  // namespace cdc::setup
