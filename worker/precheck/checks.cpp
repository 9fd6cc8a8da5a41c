// Builds the SQL that finds a check's violations, and stores the proof of a full scan with the tables' fingerprint.
#include "worker/precheck/checks.h"

#include <algorithm>

#include "worker/catalog/jobs.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/precheck/change_log.h"
#include "worker/precheck/parking.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_class.h>
#include <storage/itemptr.h>
#include <utils/lsyscache.h>
}

namespace cdc::precheck {
namespace {

using catalog::RowCheck;
using Tids = std::vector<std::string>;

constexpr const char* kAmongTids = "t.ctid = ANY ($1::tid[]) AND ";

bool looks_at_one_row(const RowCheck& check) { return check.parent == 0 && check.scan.empty() && !check.is_marks; }

void for_each_found(const std::string& sql, const std::vector<pg::Param>& params,
                    const std::function<void(const Tids&)>& some) {
  Tids tids;
  pg::for_each(sql, params, [&](std::span<const Datum> values, std::span<const bool>) {
    const auto* tid = reinterpret_cast<const ItemPointerData*>(DatumGetPointer(values[1]));
    tids.push_back("(" + std::to_string(ItemPointerGetBlockNumberNoCheck(tid)) + "," +
                   std::to_string(ItemPointerGetOffsetNumberNoCheck(tid)) + ")");
    if (tids.size() < catalog::kRowsPerEntry) return;
    some(tids);
    tids.clear();
  });
  if (!tids.empty()) some(tids);
}

}  // namespace

const std::string& Proofs::fingerprint_of(const RowCheck& check) {
  const auto [place, is_new] = fingerprints_.try_emplace({check.target, check.parent});
  if (is_new) place->second = fingerprint(check.target, check.parent);
  return place->second;
}

bool Proofs::holds(const RowCheck& check) {
  return !check.has_failed && !check.fingerprint.empty() && check.fingerprint == fingerprint_of(check);
}

std::string rows_of(Oid target) {
  const bool is_partitioned = pg::call([&] { return get_rel_relkind(target); }) == RELKIND_PARTITIONED_TABLE;
  return (is_partitioned ? "" : "ONLY ") + pg::relation_name(target);
}

std::optional<pg::Error> attempt_as_owner(Oid table, const std::function<void()>& body, Reading reading) {
  try {
    pg::subtransaction([&] {
      const pg::AsOwner owner(table);
      // JIT would compile long conditions for longer than they run.
      pg::set_scoped("jit", "off");
      pg::set_scoped(reading == Reading::kFewRows ? "enable_seqscan" : "enable_nestloop", "off");
      body();
    });
    return std::nullopt;
  } catch (const pg::Error& error) {
    if (pg::is_transient(error) || error.sqlstate == ERRCODE_QUERY_CANCELED) throw;
    return error;
  }
}

std::vector<bool> clear_together(const std::vector<RowCheck>& checks, const std::optional<std::string>& tids,
                                 const std::string& with) {
  std::vector<bool> cleared(checks.size());
  if (std::ranges::count_if(checks, looks_at_one_row) < 2) return cleared;
  std::string any;
  for (const RowCheck& check : checks) {
    if (looks_at_one_row(check)) any += (any.empty() ? "(" : " OR (") + check.condition + ")";
  }
  const Oid target = checks.front().target;
  bool is_clean = false;
  const auto search = [&] {
    const std::string rows = " FROM " + rows_of(target) + " t WHERE " + (tids ? kAmongTids : "") + "(" + any + ")";
    is_clean = (tids ? pg::query("SELECT" + rows, {*tids}) : pg::query(with + "SELECT" + rows + " LIMIT 1")).empty();
  };
  attempt_as_owner(target, search, tids ? Reading::kFewRows : Reading::kAllRows);
  for (std::size_t i = 0; i < checks.size(); ++i) cleared[i] = is_clean && looks_at_one_row(checks[i]);
  return cleared;
}

std::string all_violations_sql(const RowCheck& check) {
  if (!check.scan.empty()) return check.scan;
  return "SELECT t.tableoid, t.ctid FROM " + rows_of(check.target) + " t WHERE " + check.condition;
}

Tids violations_among(const RowCheck& check, const std::string& tids) {
  Tids found;
  for (const pg::Record& row :
       pg::query("SELECT t.ctid FROM " + rows_of(check.target) + " t WHERE " + kAmongTids + "(" + check.condition + ")",
                 {tids})) {
    found.push_back(row.text(0));
  }
  return found;
}

void for_each_orphan(const RowCheck& check, const std::string& lost_keys,
                     const std::function<void(const Tids&)>& some) {
  for_each_found(check.orphans, {lost_keys}, some);
}

void for_each_suspects(Oid target, std::int64_t check, const std::function<bool(const catalog::Suspects&)>& visit) {
  for (std::int64_t after = 0;;) {
    const std::optional<catalog::Suspects> suspects = catalog::read_suspects(target, check, after);
    if (!suspects || !visit(*suspects)) return;
    after = suspects->last_id;
  }
}

void request_scan(catalog::SourceId source, Oid target) {
  catalog::remove_job(target, catalog::kCheckJob);
  catalog::add_job(
      {.source = source, .target = target, .kind = catalog::JobKind::kCheckRows, .name = catalog::kCheckJob});
}

void scan_target(Oid target) {
  std::optional<catalog::Preparation> preparation = catalog::find_preparation(target);
  if (!preparation) return;
  // The fingerprints are taken first, so that a change of a table during the scan spoils the proof.
  Proofs proofs;
  std::vector<RowCheck> checks = catalog::checks_of(target);
  std::erase_if(checks, [&](const RowCheck& check) { return proofs.fingerprint_of(check) == check.fingerprint; });
  if (std::ranges::any_of(checks, &RowCheck::is_marks)) {
    attempt_as_owner(target, [&] { create_parking(*preparation); });
  }

  const std::vector<bool> cleared = clear_together(checks, std::nullopt);
  for (std::size_t i = 0; i < checks.size(); ++i) {
    RowCheck& check = checks[i];
    check.fingerprint = proofs.fingerprint_of(check);
    check.has_failed = false;
    catalog::clear_suspects(check);
    if (cleared[i]) continue;
    // The worker parks the marked rows among those that it has yet to check.
    const std::int64_t list = check.is_marks && preparation->parking != 0 ? catalog::kUnchecked : check.id;
    const auto log_all = [&] {
      for_each_found(all_violations_sql(check), {},
                     [&](const Tids& tids) { catalog::add_suspects(target, list, tids); });
    };
    check.has_failed = attempt_as_owner(target, log_all, Reading::kAllRows).has_value();
  }
  for (const RowCheck& check : checks) catalog::update_check(check);
}

}  // namespace cdc::precheck
