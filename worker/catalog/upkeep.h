// The stored state of upkeep, which gives targets their source's indexes and comments (worker/upkeep/README.md): whose
// upkeep is due, and which indexes and comments are the extension's own. Like owned.h, the record of a target outlives
// its mapping.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/sources.h"

namespace cdc::catalog {

// Has the worker compare the mapping's target with its table. A new mapping begins that way.
void request_upkeep(int mapping);
void note_first_copy_ended(int mapping);  // the same, and ANALYZE
// Before a mapping is deleted: removes the jobs of its target, or has them reviewed if other shards stay.
void end_upkeep(int mapping);

// Tells the worker, if this process is one, to look for upkeep and jobs, so that it need not poll for them.
void hint_at_upkeep();
bool take_upkeep_hint();

struct DueUpkeep {
  int mapping = 0;
  Oid target = 0;  // 0: the mapping has none
};
std::optional<DueUpkeep> next_due_upkeep(SourceId source, int after_mapping);
std::vector<int> mappings_with_upkeep_due(SourceId source);
// These are about all of the source's mappings into the target.
void clear_upkeep(SourceId source, const DueUpkeep& due);
bool is_in_first_copy(SourceId source, Oid target);
bool take_analyze_due(SourceId source, Oid target);

// An index that a mapping keeps on its target.
struct OwnedIndex {
  std::string name;
  std::string source_index;  // empty if it only serves cascades
};
std::vector<OwnedIndex> owned_indexes(Oid target);  // including those that a job has yet to build
void record_index(Oid target, const OwnedIndex& index);
void forget_index(Oid target, const std::string& name);
// Whether a job will give this name to an index in the table's schema.
bool is_index_name_reserved(Oid table, const std::string& name);

// The other indexes in owned_index. They are built at once, and upkeep leaves them alone.
enum class IndexPurpose { kQuery, kHistory };
bool is_index_for(IndexPurpose purpose, Oid table, const std::string& name);
void record_index_for(IndexPurpose purpose, Oid table, const std::string& name);
// Call it before the extension renames such an index, which then stays its own.
void record_index_rename(Oid table, const std::string& from, const std::string& to);
// Call it after a relation has lost this name. An index that a user renames becomes the user's.
void forget_renamed_index(const std::string& former_name);

struct TargetNotes {
  std::vector<std::string> comments;   // on the table and its columns, as the extension last wrote them
  std::vector<std::string> omissions;  // the events about indexes that are not copied
  bool operator==(const TargetNotes&) const = default;
};
TargetNotes target_notes(Oid target);
void store_target_notes(Oid target, const TargetNotes& notes);
// The source's created targets that have no notes: version 0.1.0 made them, and kept no record of their indexes.
std::vector<Oid> targets_without_notes(SourceId source);

// Call them from the sql_drop event trigger.
void forget_dropped_indexes();
void forget_upkeep_of_dropped_tables();

}  // namespace cdc::catalog
