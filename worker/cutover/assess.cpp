// Runs the checks of a plan's items, and marks an item as blocked where one finds a row.
#include "worker/cutover/assess.h"

#include <algorithm>
#include <set>
#include <span>

#include "worker/cutover/indexes.h"
#include "worker/cutover/system_catalogs.h"
#include "worker/pg/spi.h"
#include "worker/precheck/checks.h"
#include "worker/schema/text.h"

namespace cdc::cutover {
namespace {

using catalog::RowCheck;

constexpr std::size_t kMostCounted = 1000;  // of the logged rows

// What one check of an item has found.
struct Finding {
  Item* item = nullptr;
  RowCheck check;
  std::set<std::string> tids{};  // of a scan, only one
  Oid relation = 0;              // the target, or the partition of that one
  std::int64_t count = 0;        // of a scan
  std::optional<pg::Error> error{};

  bool is_settled() const { return error || tids.size() > kMostCounted; }
  void add(const std::vector<std::string>& found) {
    for (std::size_t i = 0; i < found.size() && !is_settled(); ++i) tids.insert(found[i]);
  }
  void attempt(const std::function<void()>& body) {
    if (!is_settled()) error = precheck::attempt_as_owner(check.target, body);
  }
};
using Findings = std::vector<Finding>;

std::vector<RowCheck> checks_in(const Findings& findings) {
  std::vector<RowCheck> checks;
  for (const Finding& finding : findings) checks.push_back(finding.check);
  return checks;
}

void search_all_rows(const Plan& plan, Findings& findings) {
  std::string conditions;
  for (const Finding& finding : findings) conditions += finding.check.condition;
  const std::vector<bool> cleared =
      precheck::clear_together(checks_in(findings), std::nullopt, plan.folds.with_clause(conditions));
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (cleared[i]) continue;
    Finding& finding = findings[i];
    const auto count = [&] {
      const std::string sql = precheck::all_violations_sql(finding.check);
      const pg::Record row = pg::query(plan.folds.with_clause(sql) +
                                       "SELECT count, first[1], first[2] FROM"
                                       " (SELECT count(*), min(ARRAY[relation::text, place::text]) FROM (" +
                                       sql + ") found (relation, place)) counted (count, first)")[0];
      finding.count = row.integer(0);
      finding.relation = row.oid(1);
      if (finding.count > 0) finding.tids = {row.text(2)};
    };
    finding.error = precheck::attempt_as_owner(finding.check.target, count, precheck::Reading::kAllRows);
  }
}

// The worker may be moving entries from the unchecked ones to those of a check, so they are read in that order.
void search_logged_rows(Oid target, Findings& findings, const std::set<Oid>& with_unchecked, bool has_violations) {
  if (findings.empty()) return;
  const std::vector<RowCheck> checks = checks_in(findings);
  const auto search = [](Finding& finding, const catalog::Suspects& some) {
    finding.attempt([&] { finding.add(precheck::violations_among(finding.check, some.tids)); });
    return !finding.is_settled();
  };
  if (with_unchecked.contains(target)) {
    precheck::for_each_suspects(target, catalog::kUnchecked, [&](const catalog::Suspects& some) {
      const std::vector<bool> cleared = precheck::clear_together(checks, some.tids);
      for (std::size_t i = 0; i < findings.size(); ++i) {
        if (!cleared[i]) search(findings[i], some);
      }
      return true;
    });
  }
  for (Finding& finding : findings) {
    if (with_unchecked.contains(finding.check.parent)) {
      precheck::for_each_suspects(finding.check.parent, catalog::kUnchecked, [&](const catalog::Suspects& some) {
        if (some.lost_keys.empty()) return true;
        finding.attempt([&] {
          precheck::for_each_orphan(finding.check, some.lost_keys, [&](const auto& tids) { finding.add(tids); });
        });
        return !finding.is_settled();
      });
    }
    if (!has_violations && with_unchecked.empty()) continue;
    precheck::for_each_suspects(target, finding.check.id,
                                [&](const catalog::Suspects& some) { return search(finding, some); });
  }
}

// Such as ", as in (id, email)=(7,a@example.com)".
std::string example_of(const Finding& finding) {
  const Table& table = *finding.item->table;
  std::vector<std::string> columns;
  for (const std::size_t place : schema::key_columns(table.source)) {
    const auto column = table.columns.find(table.source.columns[place].name);
    if (column != table.columns.end()) columns.push_back(column->second.sql());
  }
  columns.insert(columns.end(), finding.item->shown.begin(), finding.item->shown.end());
  std::string list;
  for (auto column = columns.begin(); column != columns.end(); ++column) {
    if (std::find(columns.begin(), column, *column) == column) list += (list.empty() ? "" : ", ") + *column;
  }
  std::string example;
  precheck::attempt_as_owner(table.oid(), [&] {
    const auto rows = pg::query("SELECT left(ROW(" + list + ")::text, 200) FROM " + precheck::rows_of(table.oid()) +
                                    " WHERE ctid = $1::tid AND tableoid = $2",
                                {*finding.tids.begin(), finding.relation});
    if (!rows.empty() && !list.empty()) example = ", as in (" + list + ")=" + rows[0].text(0);
  });
  return example;
}

void block(Item& item, const std::string& reason) {
  if (item.status == Status::kBlocked) return;
  item.status = Status::kBlocked;
  item.detail = schema::as_text(reason + (item.detail.empty() ? "" : " ") + item.detail);
}

void report(const Finding& finding) {
  Item& item = *finding.item;
  if (finding.error) return block(item, "Checking the rows raised an error: " + finding.error->message + ".");
  if (finding.tids.empty()) return;
  const std::int64_t count = std::max(finding.count, static_cast<std::int64_t>(finding.tids.size()));
  const std::string rows = count == 1             ? "1 row has "
                           : finding.is_settled() ? "Over " + std::to_string(kMostCounted) + " rows have "
                                                  : std::to_string(count) + " rows have ";
  block(item, rows + item.offence + example_of(finding) + ".");
}

// A default may not fit a type that the user has chosen.
void try_defaults(const Table& table, const std::vector<Item*>& items) {
  const auto evaluate = [&](std::span<Item* const> some) {
    std::string list;
    for (const Item* item : some)
      list += (list.empty() ? "(" : ", (") + item->expression + ")::" + item->column->stored.type_sql;
    return precheck::attempt_as_owner(table.oid(), [&] { pg::execute("SELECT " + list); });
  };
  if (items.empty() || !evaluate(items)) return;
  for (Item* const& item : items) {
    if (const auto error = evaluate({&item, 1})) block(*item, "The column's type refuses it: " + error->message + ".");
  }
}

// A generated column may not have every expression that a query may.
void try_generation(const Plan& plan, Item& item) {
  if (item.expression.empty() || !plan.folds.is_usable(item.expression)) return;
  const Oid target = item.table->oid();
  const auto error =
      precheck::attempt_as_owner(target, [&] { try_generated(target, item.column->number, item.expression); });
  if (error) block(item, "PostgreSQL refuses the expression: " + error->message + ".");
}

// Returns whether the item's rows cannot be judged now.
bool notes_trouble(const Plan& plan, Item& item) {
  for (const Table& table : plan.tables) {
    const auto reads_it = [&](const RowCheck& check) {
      return check.target == table.oid() || check.parent == table.oid();
    };
    if (table.trouble.empty() || std::ranges::none_of(item.checks, reads_it)) continue;
    item.detail = table.trouble;
    if (table.has_failed) item.status = Status::kBlocked;
    return true;
  }
  return false;
}

void assess_table(Plan& plan, const Table& table, const std::set<Oid>& with_unchecked, bool has_violations) {
  const std::vector<RowCheck> stored = catalog::checks_of(table.oid());
  precheck::Proofs proofs;
  Findings proven, unproven;
  std::vector<Item*> defaults, prepared;
  for (Item& item : plan.items) {
    if (item.table != &table || !item.is_wanted() || notes_trouble(plan, item)) continue;
    if (item.kind == Kind::kDefault && !item.expression.empty()) defaults.push_back(&item);
    if (item.kind == Kind::kGenerated) try_generation(plan, item);
    const std::size_t before = unproven.size();
    for (const RowCheck& check : item.checks) {
      const auto own = std::ranges::find_if(
          stored, [&](const RowCheck& one) { return one.asks_the_same(check) && proofs.holds(one); });
      (own == stored.end() ? unproven : proven)
          .push_back({.item = &item, .check = own == stored.end() ? check : *own, .relation = table.oid()});
    }
    const bool has_slow_part = !item.checks.empty() || (item.kind == Kind::kIndex && !item.indexes.empty());
    if (has_slow_part && unproven.size() == before) prepared.push_back(&item);
  }
  try_defaults(table, defaults);
  search_all_rows(plan, unproven);
  search_logged_rows(table.oid(), proven, with_unchecked, has_violations);
  for (const Findings* findings : {&unproven, &proven}) std::ranges::for_each(*findings, report);

  for (Item* item : prepared) {
    const auto is_built = [&](const Index& index) {
      return index.name.empty() || find_index(plan, table, index.definition).oid != 0;
    };
    if (item->status != Status::kTodo || !std::ranges::all_of(item->indexes, is_built)) continue;
    item->status = Status::kDone;
    item->detail = "Prepared: it takes effect at the cut-over." + (item->detail.empty() ? "" : " " + item->detail);
  }
}

}  // namespace

void assess(Plan& plan) {
  const auto as_set = [](const std::vector<Oid>& targets) { return std::set<Oid>(targets.begin(), targets.end()); };
  const std::set<Oid> with_unchecked = as_set(catalog::targets_with_suspects(plan.source.id, true));
  const std::set<Oid> with_violations = as_set(catalog::targets_with_suspects(plan.source.id, false));
  for (const Table& table : plan.tables) {
    pg::check_interrupts();
    assess_table(plan, table, with_unchecked, with_violations.contains(table.oid()));
  }
}

}  // namespace cdc::cutover
