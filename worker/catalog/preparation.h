// What prepare_cutover has set up on a target: the tables prepared_target, row_check and suspect_rows.
// worker/precheck/README.md says what they prove.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/sources.h"

namespace cdc::catalog {

inline constexpr const char* kLogTrigger = "mysql_cdc_log_change";
inline constexpr const char* kCheckJob = "_cdc_check_rows";

struct Preparation {
  Oid target = 0;
  SourceId source = 0;
  Oid parking = 0;  // 0: the marked rows are in the target itself
  std::vector<std::string> indexes{};
};
std::optional<Preparation> find_preparation(Oid target);
std::vector<Oid> prepared_targets(SourceId source);
void store_preparation(const Preparation& preparation);
// The target's owner works on both tables, but ALTER TABLE ... OWNER does not reach a child.
void match_parking_owner(const Preparation& preparation);
// For moving marked rows: until the enclosing pg::AsRole ends, ordinary triggers, rules and foreign keys do not act, as
// in the worker.
void write_as_replica();

// Ends the logging and checking of a target's rows, and the checks that read it as a parent. Its indexes and parking
// table stay.
void end_preparation(const Preparation& preparation);
// Makes the target what it was before prepare_cutover, if it is prepared; it may have been dropped.
std::optional<Preparation> undo_preparation(Oid target);
void undo_preparation_of_mapping(int mapping);

// The functions that stand for MySQL's collations (cutover/folds.h).
void record_fold(const std::string& signature);  // as regprocedure takes it
bool is_owned_fold(Oid function);
void rename_schema_of_folds(const std::string& from, const std::string& to);
void drop_unused_folds(Oid target);  // in its schema

// A constraint that is yet to be added. In its SQL the target is named t, and queries return tableoid and ctid.
struct RowCheck {
  Oid target = 0;
  Oid parent = 0;           // of a foreign key
  bool is_marks = false;    // it finds the marked rows
  std::string condition{};  // true for a row that breaks it
  std::string scan{};       // a better query for all those rows than the condition makes, or empty
  std::string orphans{};    // a query for those among the children of the parent's lost keys, which are $1

  std::int64_t id = 0;
  std::string fingerprint{};  // of the tables when all rows were checked; empty if they have not been
  bool has_failed = false;    // a query raised, so nothing is known

  bool asks_the_same(const RowCheck& other) const {
    return target == other.target && parent == other.parent && condition == other.condition && orphans == other.orphans;
  }
};
std::vector<RowCheck> checks_of(Oid target);
std::vector<RowCheck> checks_with_parent(Oid parent);
void insert_check(const RowCheck& check);
void update_check(const RowCheck& check);  // its fingerprint and failure
void delete_check(const RowCheck& check);

inline constexpr std::int64_t kUnchecked = 0;  // in place of a check's id
inline constexpr std::size_t kRowsPerEntry = 2000;

// Some entries of suspect_rows, merged. Each text is the literal of an array.
struct Suspects {
  std::vector<std::string> ids;
  std::int64_t last_id = 0;
  std::string tids;
  std::string lost_keys;  // JSON; empty if there are none
};
// The first few thousand rows after that entry.
std::optional<Suspects> read_suspects(Oid target, std::int64_t check, std::int64_t after);
void add_suspects(Oid target, std::int64_t check, const std::vector<std::string>& tids,
                  const std::string& lost_keys = "[]");
void delete_suspects(Oid target, std::int64_t check, const Suspects& suspects);
void clear_suspects(const RowCheck& check);

// The source's targets that have entries for kUnchecked, or else for checks.
std::vector<Oid> targets_with_suspects(SourceId source, bool unchecked);
// The id of the source's oldest or newest entry for kUnchecked; 0 if there is none.
std::int64_t first_unchecked(SourceId source);
std::int64_t last_unchecked(SourceId source);
bool has_open_check_job(SourceId source);

}  // namespace cdc::catalog
