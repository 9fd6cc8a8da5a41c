// Turns a plan into index jobs and stored checks for each target. It must add nothing that can refuse a row.
#include "worker/cutover/prepare.h"

#include <algorithm>

#include "worker/catalog/connection_options.h"
#include "worker/catalog/jobs.h"
#include "worker/cutover/indexes.h"
#include "worker/cutover/marks.h"
#include "worker/cutover/plan.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/precheck/change_log.h"
#include "worker/precheck/checks.h"

namespace cdc::cutover {
namespace {

using catalog::RowCheck;

// What the plan needs of one target.
struct Needs {
  std::vector<RowCheck> checks;
  std::vector<std::string> indexes;  // their definitions
  std::set<std::string> referenced;
};

std::map<Oid, Needs> needs_of(const Plan& plan) {
  std::map<Oid, Needs> needs;
  const auto can_prepare = [&](Oid target) { return std::ranges::find(plan.tables, target, &Table::oid)->can_prepare; };
  for (const Table& table : plan.tables) {
    if (table.can_prepare && !table.is_marked.empty()) needs[table.oid()].checks.push_back(marks_check(table));
  }
  for (const Item& item : plan.items) {
    if (!item.is_wanted() || item.table == nullptr || !item.table->can_prepare ||
        std::ranges::any_of(item.indexes, &Index::may_raise))
      continue;
    for (const RowCheck& check : item.checks) {
      if (check.parent != 0 && !can_prepare(check.parent)) continue;
      needs[check.target].checks.push_back(check);
      if (check.parent != 0) needs[check.parent].referenced.insert(item.referenced.begin(), item.referenced.end());
    }
    for (const Index& index : item.indexes) {
      std::vector<std::string>& indexes = needs[item.table->oid()].indexes;
      if (std::ranges::count(indexes, index.definition) == 0) indexes.push_back(index.definition);
    }
  }
  return needs;
}

// Returns whether it has added a job.
bool request_indexes(Plan& plan, const Table& table, const Needs& needs, catalog::Preparation& preparation) {
  const std::vector<catalog::Job> jobs = catalog::target_jobs(table.oid());
  bool has_added = false;
  for (const std::string& definition : needs.indexes) {
    if (find_index(plan, table, definition).oid != 0) continue;
    const auto job = std::ranges::find(jobs, definition, &catalog::Job::definition);
    if (job != jobs.end() && job->failure.empty()) continue;
    // The number tells apart tables whose long names are cut alike, also from indexes that are not built yet.
    std::string name;
    do {
      name = plan.new_schema_name(table, table.relation.name, "_cdc_cutover_" + std::to_string(table.mapping.id));
    } while (std::ranges::count(preparation.indexes, name) > 0);
    preparation.indexes.push_back(name);
    catalog::add_job({.source = plan.source.id,
                      .target = table.oid(),
                      .kind = catalog::JobKind::kIndex,
                      .name = name,
                      .definition = definition});
    has_added = true;
  }
  return has_added;
}

// Returns whether any of them lacks a proof.
bool store_checks(Oid target, std::vector<RowCheck> wanted) {
  precheck::Proofs proofs;
  std::vector<RowCheck> kept;
  for (const RowCheck& stored : catalog::checks_of(target)) {
    const bool is_wanted = std::ranges::any_of(wanted, [&](const RowCheck& one) { return one.asks_the_same(stored); });
    if (is_wanted && proofs.holds(stored)) {
      kept.push_back(stored);
    } else {
      catalog::delete_check(stored);
    }
  }
  const std::size_t proven = kept.size();
  for (RowCheck& check : wanted) {
    if (std::ranges::any_of(kept, [&](const RowCheck& one) { return one.asks_the_same(check); })) continue;
    catalog::insert_check(check);
    kept.push_back(std::move(check));
  }
  return kept.size() > proven;
}

}  // namespace

void prepare(const std::string& source_name) {
  source::Connection connection(catalog::connection_options(catalog::require_source(source_name)),
                                pg::check_interrupts);
  const catalog::Source source = catalog::configure_source(source_name);
  const pg::AsRole caller(pg::current_role());
  Plan plan(source, connection);
  plan.create_folds();
  const std::map<Oid, Needs> needs = needs_of(plan);

  // All triggers come first, since a check's proof rests on its parent's too.
  for (const Table& table : plan.tables) {
    const auto own = needs.find(table.oid());
    if (own == needs.end()) continue;
    precheck::start_logging(table.oid(), table.is_marked.empty() ? "" : table.mapping.deleted_column,
                            {own->second.referenced.begin(), own->second.referenced.end()});
  }
  for (const Table& table : plan.tables) {
    const auto own = needs.find(table.oid());
    if (own == needs.end()) continue;
    catalog::remove_job(table.oid(), catalog::kCheckJob);
    catalog::Preparation preparation =
        catalog::find_preparation(table.oid()).value_or(catalog::Preparation{table.oid(), source.id});
    const bool builds = request_indexes(plan, table, own->second, preparation);
    catalog::store_preparation(preparation);
    // The worker checks no rows while a scan is due, and so none before the indexes that it needs for that are built.
    if (store_checks(table.oid(), own->second.checks) || builds) precheck::request_scan(source.id, table.oid());
  }
}

}  // namespace cdc::cutover
