// An index is on record from the moment that its job is added, so each record has an index or a job, or is stale.
#include "worker/upkeep/copied_indexes.h"

#include <algorithm>
#include <map>

#include "worker/catalog/jobs.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/setup/indexes.h"
#include "worker/setup/owned_indexes.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/upkeep/index_plan.h"
#include "worker/upkeep/index_statement.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_class.h>
#include <commands/defrem.h>
#include <utils/lsyscache.h>
}

namespace cdc::upkeep {
namespace {

using catalog::OwnedIndex;

std::map<std::string, Oid> valid_indexes(Oid table) {
  std::map<std::string, Oid> indexes;
  for (const pg::Record& row :
       pg::query("SELECT (SELECT relname FROM pg_class WHERE oid = indexrelid), indexrelid FROM pg_index"
                 " WHERE indrelid = $1 AND indisvalid",
                 {table})) {
    indexes.emplace(row.text(0), row.oid(1));
  }
  return indexes;
}

const IndexStmt& parse_definition(Oid table, const std::string& definition) {
  const pg::AsRole owner(pg::relation_owner(table));
  return *parse_index(table, create_index_sql(table, "", definition));
}

// CREATE INDEX on a partitioned table would take such an index over, and DROP INDEX would later drop it.
std::optional<std::string> same_index_on_partition(Oid target, const std::string& definition) {
  if (pg::call([&] { return get_rel_relkind(target); }) != RELKIND_PARTITIONED_TABLE) return std::nullopt;
  for (const pg::Record& row : pg::query(R"(
      SELECT indrelid, indexrelid FROM pg_partition_tree($1::oid) JOIN pg_index ON indrelid = relid
      WHERE level > 0 AND NOT indisunique AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = indexrelid))",
                                         {target})) {
    if (is_built_as(row.oid(1), parse_definition(row.oid(0), definition))) return pg::relation_name(row.oid(1));
  }
  return std::nullopt;
}

class IndexFollower {
 public:
  // The builder may finish a job at any moment. Jobs are read first, so that it is then seen twice, and not missed.
  IndexFollower(catalog::SourceId source, const std::vector<MappedTable>& tables, std::vector<OwnedIndex> owned)
      : source_(source),
        tables_(tables),
        mapping_(tables.front().mapping),
        target_(mapping_.target),
        unclaimed_(std::move(owned)),
        jobs_(catalog::target_jobs(target_)),
        present_(valid_indexes(target_)),
        others_(present_) {
    for (const OwnedIndex& index : unclaimed_) others_.erase(index.name);
  }

  // Dropping comes first, since it frees names.
  void follow(IndexPlan& plan, bool may_build) {
    std::vector<std::pair<OwnedIndex, const PlannedIndex*>> kept;
    std::vector<const PlannedIndex*> missing;
    for (const PlannedIndex& planned : plan.indexes) {
      const IndexStmt& statement = parse_definition(target_, planned.definition);
      if (std::optional<OwnedIndex> index = claim(planned, statement)) {
        kept.emplace_back(std::move(*index), &planned);
      } else if (std::ranges::none_of(others_,
                                      [&](const auto& other) { return is_built_as(other.second, statement); })) {
        missing.push_back(&planned);
      }
    }
    drop_unclaimed();
    for (const auto& [index, planned] : kept) follow_name(index, *planned);
    if (may_build) build(missing, plan.omissions);
  }

 private:
  static bool serves(const PlannedIndex& planned, const OwnedIndex& index) {
    return std::ranges::count(planned.source_indexes, index.source_index) != 0;
  }

  // Takes the extension's index that is, or will be, the planned one out of unclaimed_.
  std::optional<OwnedIndex> claim(const PlannedIndex& planned, const IndexStmt& statement) {
    const auto found = std::ranges::find_if(unclaimed_, [&](const OwnedIndex& index) {
      if (const auto job = std::ranges::find(jobs_, index.name, &catalog::Job::name); job != jobs_.end()) {
        return job->failure.empty() && serves(planned, index) &&
               (job->definition == planned.definition || job->definition == planned.fallback);
      }
      const auto built = present_.find(index.name);
      if (built == present_.end()) return false;
      return is_built_as(built->second, statement) ||
             (has_fallen_back(built->second, planned) && serves(planned, index));
    });
    if (found == unclaimed_.end()) return std::nullopt;
    OwnedIndex index = std::move(*found);
    unclaimed_.erase(found);
    return index;
  }

  bool has_fallen_back(Oid index, const PlannedIndex& planned) const {
    return !planned.fallback.empty() && is_built_as(index, parse_definition(target_, planned.fallback));
  }

  bool is_needed_for_cascades(const std::string& name) const {
    return std::ranges::any_of(tables_, [&](const MappedTable& mapped) {
      return setup::is_cascade_index(mapped.mapping, mapped.table, name);
    });
  }

  void drop_unclaimed() {
    bool has_dropped = false;
    for (const OwnedIndex& index : unclaimed_) {
      catalog::remove_job(target_, index.name);
      if (is_needed_for_cascades(index.name)) {
        if (!index.source_index.empty()) catalog::record_index(target_, {index.name, ""});
      } else {
        setup::drop_owned_index(mapping_, index.name);
        has_dropped = true;
      }
    }
    if (!has_dropped) return;
    // The worker's own look-ups may have relied on an index that began with their columns.
    for (const MappedTable& mapped : tables_) setup::ensure_indexes(mapped.mapping, mapped.table);
  }

  void follow_name(OwnedIndex index, const PlannedIndex& planned) {
    if (serves(planned, index)) return;
    // One that was made for cascades, or by version 0.1.0, keeps its name.
    if (!index.source_index.empty()) {
      const std::string old_name = std::exchange(index.name, free_name(planned));
      setup::require_may_alter(mapping_);
      catalog::forget_index(target_, old_name);
      const pg::AsRole owner(pg::relation_owner(target_));
      pg::execute("ALTER INDEX " + pg::relation_name(present_.at(old_name)) + " RENAME TO " +
                  pg::quote_name(index.name));
    }
    catalog::record_index(target_, {index.name, planned.source_indexes.front()});
  }

  // MySQL's index names are unique in a table, and PostgreSQL's in a schema.
  std::string free_name(const PlannedIndex& planned) const {
    const setup::RelationName table = setup::name_of(target_);
    const std::string middle =
        mapping_.lowercase ? schema::fold_case(planned.source_indexes.front()) : planned.source_indexes.front();
    for (int number = 0;; ++number) {
      const std::string label = planned.label + (number == 0 ? "" : std::to_string(number));
      std::string name = pg::call([&] { return makeObjectName(table.name.c_str(), middle.c_str(), label.c_str()); });
      if (setup::find_relation({table.schema, name}) == InvalidOid && !catalog::is_index_name_reserved(target_, name)) {
        return name;
      }
    }
  }

  void build(const std::vector<const PlannedIndex*>& missing, std::vector<std::string>& omissions) {
    bool has_expressions = false;
    for (const PlannedIndex* planned : missing) {
      if (const auto same = same_index_on_partition(target_, planned->definition)) {
        omissions.push_back("index " + schema::quote(planned->source_indexes.front()) +
                            " is not copied: a partition has it already, as " + *same);
        continue;
      }
      setup::require_may_alter(mapping_);
      const std::string name = free_name(*planned);
      catalog::record_index(target_, {name, planned->source_indexes.front()});
      catalog::add_job({source_, target_, catalog::JobKind::kIndex, name, planned->definition, planned->fallback});
      has_expressions = has_expressions || planned->has_expressions;
    }
    if (has_expressions) catalog::add_job({source_, target_, catalog::JobKind::kAnalyze});
  }

  catalog::SourceId source_;
  const std::vector<MappedTable>& tables_;
  const catalog::Mapping& mapping_;
  Oid target_;
  std::vector<OwnedIndex> unclaimed_;  // the extension's indexes that no planned one has been found for
  std::vector<catalog::Job> jobs_;
  std::map<std::string, Oid> present_;
  std::map<std::string, Oid> others_;  // the key, and users' indexes
};

}  // namespace

std::vector<std::string> follow_indexes(catalog::SourceId source, const std::vector<MappedTable>& tables,
                                        bool may_build) {
  IndexPlan plan = plan_indexes(tables);
  std::vector<OwnedIndex> owned = catalog::owned_indexes(tables.at(0).mapping.target);
  if (!owned.empty() || (may_build && !plan.indexes.empty())) {
    IndexFollower(source, tables, std::move(owned)).follow(plan, may_build);
  }
  return std::move(plan.omissions);
}

}  // namespace cdc::upkeep
