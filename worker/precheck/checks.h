// Runs checks (catalog::RowCheck) on all rows of a target, or on logged ones, as the target's owner. README.md says why
// the logged ones are enough once a check has a proof.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/preparation.h"
#include "worker/pg/error.h"

namespace cdc::precheck {

// Tells which checks have a proof. It remembers fingerprints, so it must not outlive a change of the tables.
class Proofs {
 public:
  const std::string& fingerprint_of(const catalog::RowCheck& check);
  bool holds(const catalog::RowCheck& check);

 private:
  std::map<std::pair<Oid, Oid>, std::string> fingerprints_;
};

std::string rows_of(Oid target);  // what follows FROM, without the parking table

// Statistics may be missing or old, and a wrong plan for either kind of query takes quadratic time.
enum class Reading { kFewRows, kAllRows };

// Runs `body` as the table's owner in a subtransaction. Returns an error that the rows or the SQL have caused, and
// throws one that says nothing about them, such as a cancel.
std::optional<pg::Error> attempt_as_owner(Oid table, const std::function<void()>& body,
                                          Reading reading = Reading::kFewRows);

// Most checks look at one row only, and one query can clear all of those. Returns for each check whether it is
// cleared: on the rows `tids`, or on all. `with` is a WITH clause that the conditions need, or empty.
std::vector<bool> clear_together(const std::vector<catalog::RowCheck>& checks, const std::optional<std::string>& tids,
                                 const std::string& with = "");

std::string all_violations_sql(const catalog::RowCheck& check);
// These return ctids. Call them as the target's owner.
std::vector<std::string> violations_among(const catalog::RowCheck& check, const std::string& tids);
void for_each_orphan(const catalog::RowCheck& check, const std::string& lost_keys,
                     const std::function<void(const std::vector<std::string>&)>& some);

// Passes on the entries for that check, or kUnchecked, a few thousand rows at a time, until `visit` returns false.
void for_each_suspects(Oid target, std::int64_t check, const std::function<bool(const catalog::Suspects&)>& visit);

// Has the target's checks that lack a proof run on all its rows, after its other jobs.
void request_scan(catalog::SourceId source, Oid target);
void scan_target(Oid target);  // that job

}  // namespace cdc::precheck
