// An unchecked entry is deleted in the transaction that logs its violations, so none is lost in a crash.
#include "worker/precheck/rechecker.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/precheck/change_log.h"
#include "worker/precheck/checks.h"
#include "worker/precheck/parking.h"

namespace cdc::precheck {
namespace {

using namespace std::chrono_literals;
using catalog::RowCheck;
using Tids = std::vector<std::string>;

constexpr auto kBusyInterval = 50ms;
constexpr auto kIdleInterval = 500ms;  // users' own writes give the worker no hint
constexpr auto kLongestRecheck = 400ms;
constexpr auto kPruneInterval = 200ms;

// Drops the checks that have no proof. Those that have lost it, as by VACUUM FULL, get another scan.
std::vector<RowCheck> keep_proven(std::vector<RowCheck> checks, catalog::SourceId source, Proofs& proofs) {
  for (RowCheck& check : checks) {
    const std::string& present = proofs.fingerprint_of(check);
    if (check.fingerprint.empty() || check.fingerprint == present) continue;
    check.fingerprint.clear();  // it misses changes from now on, even if the tables become as they were
    catalog::update_check(check);
    if (!present.empty()) request_scan(source, check.target);
  }
  std::erase_if(checks, [&](const RowCheck& check) { return !proofs.holds(check); });
  return checks;
}

void run_or_fail(RowCheck check, const std::function<void()>& body) {
  check.has_failed = attempt_as_owner(check.target, body).has_value();
  if (check.has_failed) catalog::update_check(check);
}

void log_violations(const RowCheck& check, const std::string& tids) {
  run_or_fail(check, [&] {
    if (const Tids found = violations_among(check, tids); !found.empty())
      catalog::add_suspects(check.target, check.id, found);
  });
}

// Returns whether the target had unchecked entries.
bool recheck_some(Oid target) {
  const std::optional<catalog::Preparation> preparation = catalog::find_preparation(target);
  const auto suspects = preparation ? catalog::read_suspects(target, catalog::kUnchecked, 0) : std::nullopt;
  if (!suspects) return false;
  Proofs proofs;
  const std::vector<RowCheck> checks = keep_proven(catalog::checks_of(target), preparation->source, proofs);
  const auto marks = std::ranges::find_if(checks, &RowCheck::is_marks);
  if (marks != checks.end() && preparation->parking != 0 && can_park(target)) {
    // Rows that cannot be moved are logged below, and the cut-over moves them.
    attempt_as_owner(target, [&] { park_rows(*preparation, *marks, suspects->tids); });
  }
  const std::vector<bool> cleared = clear_together(checks, suspects->tids);
  for (std::size_t i = 0; i < checks.size(); ++i) {
    if (!cleared[i]) log_violations(checks[i], suspects->tids);
  }
  if (!suspects->lost_keys.empty()) {
    for (const RowCheck& child : keep_proven(catalog::checks_with_parent(target), preparation->source, proofs)) {
      run_or_fail(child, [&] {
        for_each_orphan(child, suspects->lost_keys,
                        [&](const Tids& tids) { catalog::add_suspects(child.target, child.id, tids); });
      });
    }
  }
  catalog::delete_suspects(target, catalog::kUnchecked, *suspects);
  return true;
}

}  // namespace

void Rechecker::work() {
  assert(!pg::in_transaction());
  if (!is_prepared_) return;
  if (take_logged_hint()) next_turn_ = std::min(next_turn_, last_turn_ + kBusyInterval);
  if (Clock::now() < next_turn_) return;
  Clock::duration pause = kIdleInterval;
  try {
    pause = take_turn();
  } catch (const pg::Error& error) {
    pg::rollback();
    if (!pg::is_transient(error)) pg::log("mysql_cdc cannot check rows for the cut-over: " + pg::describe(error));
  }
  last_turn_ = Clock::now();
  next_turn_ = last_turn_ + pause;
}

std::optional<Rechecker::Clock::time_point> Rechecker::next_chance() const {
  return is_prepared_ ? std::optional(next_turn_) : std::nullopt;
}

// Returns the time until the next turn.
Rechecker::Clock::duration Rechecker::take_turn() {
  const Clock::time_point deadline = Clock::now() + kLongestRecheck;
  begin_();
  is_prepared_ = !catalog::prepared_targets(source_).empty();
  if (is_prepared_ && targets_.empty()) {
    const std::vector<Oid> targets = catalog::targets_with_suspects(source_, true);
    targets_.assign(targets.begin(), targets.end());
  }
  // A scan does not see the changes that commit while it runs, so their entries must wait for its checks.
  const auto is_scanning = [&] { return is_prepared_ && catalog::has_open_check_job(source_); };
  bool must_wait = is_scanning();
  while (!must_wait && !targets_.empty() && Clock::now() < deadline) {
    const Oid target = targets_.front();
    targets_.pop_front();
    if (!recheck_some(target)) continue;
    needs_pruning_ = true;
    pg::commit();
    pg::check_interrupts();
    begin_();
    must_wait = is_scanning();
    for (const Oid busy : targets_.empty() ? catalog::targets_with_suspects(source_, true) : std::vector<Oid>()) {
      targets_.push_back(busy);
    }
  }
  if (is_prepared_ && !must_wait) prune();
  pg::commit();
  if (must_wait) return kBusyInterval;
  if (!targets_.empty()) return 0ms;
  return to_prune_.empty() && !needs_pruning_ ? kIdleInterval : kPruneInterval;
}

// Forgets rows that no longer break their check, a slice at a time. A pass begins only if something has changed.
void Rechecker::prune() {
  if (to_prune_.empty() && std::exchange(needs_pruning_, false)) {
    for (const Oid target : catalog::targets_with_suspects(source_, false)) {
      for (RowCheck& check : catalog::checks_of(target)) to_prune_.push_back({std::move(check)});
    }
  }
  const Clock::time_point deadline = Clock::now() + kBusyInterval / 5;
  while (!to_prune_.empty() && Clock::now() < deadline) {
    const RowCheck& check = to_prune_.front().check;
    std::int64_t& after = to_prune_.front().after;
    const auto suspects = catalog::read_suspects(check.target, check.id, after);
    if (!suspects) {
      to_prune_.pop_front();
      continue;
    }
    after = suspects->last_id;
    attempt_as_owner(check.target, [&] {
      const Tids found = violations_among(check, suspects->tids);
      if (std::cmp_equal(found.size(), std::ranges::count(suspects->tids, '('))) return;
      catalog::delete_suspects(check.target, check.id, *suspects);
      if (!found.empty()) catalog::add_suspects(check.target, check.id, found);
    });
  }
}

}  // namespace cdc::precheck
