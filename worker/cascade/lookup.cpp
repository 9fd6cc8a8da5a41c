// Collated text is matched in two steps: first find the distinct spellings in the lookup that MySQL takes as equal to
// the parent's value (collation.h), then the rows that have one of them.
#include "worker/cascade/lookup.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cassert>
#include <set>
#include <utility>

#include "worker/cascade/collation.h"
#include "worker/cascade/images.h"
#include "worker/cascade/padding.h"
#include "worker/cascade/plan.h"
#include "worker/pg/owner.h"
#include "worker/pg/transaction.h"
#include "worker/values/allocator.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <storage/lmgr.h>
}

namespace cdc::cascade {
namespace {

constexpr std::size_t kSpellingsPerQuery = 2000;

const std::string& target_column(const dispatch::ActiveMapping& active, const schema::Column& column) {
  return std::ranges::find(active.mapping.columns, column.name, &catalog::ColumnPair::source)->target;
}

// The text with each number of trailing spaces that the column has room for. An index can find these, unlike rtrim().
std::vector<std::string> paddings(const std::string& text, const schema::Column& column) {
  // No CHAR is stored in more bytes.
  constexpr std::uint64_t kMostSpaces = std::uint64_t{255} * 4;
  std::vector<std::string> all;
  for (std::uint64_t spaces = 0; spaces <= std::min(column.length, kMostSpaces); ++spaces)
    all.push_back(text + std::string(spaces, ' '));
  return all;
}

}  // namespace

std::string Lookup::Condition::bind(pg::Param value) {
  params.push_back(std::move(value));
  return "$" + std::to_string(params.size());
}

Lookup::Lookup(const catalog::Source& source, dispatch::Dispatcher& dispatcher, dispatch::Table& table,
               const dispatch::Reference* reference, Spellings& spellings,
               std::function<source::Connection&()> connection)
    : dispatcher_(dispatcher),
      table_(table),
      matched_(reference == nullptr ? table.key : reference->child_columns),
      active_(*table.lookup),
      spellings_(spellings),
      connection_(std::move(connection)),
      columns_(lookup_columns(table)) {
  assert(reference == nullptr || reference->child == &table);
  const schema::Table& child = table.definition();
  for (std::size_t i = 0; i < matched_.size(); ++i) {
    const schema::Column& column = child.columns[matched_[i]];
    const bool is_padded = reference != nullptr &&
                           keeps_padding(reference->parent->definition().columns[reference->parent_columns[i]], column);
    parts_.push_back({&column, values::natural_type(column).oid, target_column(active_, column),
                      reference != nullptr && is_collated(column), is_padded});
    layout_.matched.push_back({parts_.back().name, values::natural_type(column)});
  }
  for (const std::size_t index : columns_) {
    const values::PgType type = values::natural_type(child.columns[index]);
    types_.push_back(type.oid);
    layout_.selected.push_back({target_column(active_, child.columns[index]), type});
    select_list_ += (select_list_.empty() ? "" : ", ") + pg::quote_name(layout_.selected.back().name) +
                    "::" + values::type_sql(type);
  }
  const catalog::Mapping& mapping = active_.mapping;
  live_rows_.sql =
      mapping.deleted_column.empty() ? "true" : "coalesce(" + pg::quote_name(mapping.deleted_column) + "::int, 0) = 0";
  if (mapping.shares_target()) constants_ = {source.name, schema::display(mapping.table)};
  for (std::size_t i = 0; i < constants_.size(); ++i) {
    live_rows_.sql += std::string(" AND ") + catalog::kRouteColumns.at(i) + " = " + live_rows_.bind(constants_[i]);
    layout_.matched.push_back({catalog::kRouteColumns.at(i), {TEXTOID}});
  }
  layout_.table = mapping.target;
  layout_.deleted_column = mapping.deleted_column;
  layout_.by_fold = std::ranges::any_of(parts_, &Part::is_collated);
  assert(!layout_.by_fold || mapping.is_internal());  // Spellings relies on seeing every write
}

Lookup::Search Lookup::prepare(const ParentKey& key) {
  assert(pg::in_transaction() && key.size() == parts_.size());
  Search search{key, {}, 0};
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Part& part = parts_[i];
    std::optional<Spellings::Candidates>& candidates = search.candidates.emplace_back();
    if (part.is_collated) {
      const auto read = [&](const Spellings::Visit& visit) { read_other_keys(i, visit); };
      candidates = spellings_.find({layout_.table, part.name, *part.column, read}, key[i]);
    }
    // Two images of a floating-point number, 0 and -0, can be equal.
    if ((part.is_collated && !candidates) || part.type == FLOAT4OID || part.type == FLOAT8OID) search.hash.reset();
    if (!search.hash) continue;
    boost::hash_combine(*search.hash, candidates ? candidates->fold : without_padding(key[i]));
  }
  apply::TableWriter& writer = dispatcher_.writer(active_);
  const Removals& own = removals();
  if (!search.hash || writer.waiting() != own.count || own.parents.contains(*search.hash)) writer.flush();
  return search;
}

Lookup::Removals& Lookup::removals() {
  const std::uint64_t flushes = dispatcher_.writer(active_).flushes();
  if (removals_.flushes != flushes) removals_ = {flushes, 0, {}};
  return removals_;
}

void Lookup::note_removal(const Search& search) {
  Removals& own = removals();
  // If another change waits too, or this one has been written already, the counts differ until the next flush.
  if (!search.hash || dispatcher_.writer(active_).waiting() != own.count + 1) return;
  ++own.count;
  own.parents.insert(*search.hash);
}

void Lookup::for_each_row(const Search& search, const Visit& visit) {
  const pg::Memory scratch{"mysql_cdc cascade lookup"};
  const pg::InMemory in_scratch(scratch.get());
  const std::size_t width = table_.definition().columns.size();
  const DirectSearch::Visit visit_copy = [&](std::span<const Datum> values, std::span<const bool> nulls) {
    const pg::InMemory in_batch(dispatcher_.applier().memory());
    const values::Row child = values::absent_row(width);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      child.cells[columns_[i]] = nulls[i] ? values::Cell::kNull : values::Cell::kValue;
      if (!nulls[i]) child.values[columns_[i]] = copy_of(types_[i], values[i]);
    }
    visit(child);
  };
  std::shared_ptr<const SearchPath> path = search_path();
  if (path != nullptr && (!layout_.by_fold || search.candidates[0])) {
    search_directly(std::move(path), search, visit_copy);
  } else {
    search_by_sql(search, visit_copy);
  }
}

// Null if the search takes SQL, as it does where the planner must choose which of several columns to start from.
std::shared_ptr<const SearchPath> Lookup::search_path() {
  const auto needs_list = [](const Part& part) { return part.keeps_padding && !part.is_collated; };
  if ((layout_.by_fold && parts_.size() > 1) || std::ranges::any_of(parts_, needs_list)) return nullptr;
  pg::call([&] { LockRelationOid(layout_.table, AccessShareLock); });  // this also takes in invalidations
  if (watch_ == nullptr || watch_->fired()) {
    watch_ = std::make_unique<store::RelcacheWatch>();
    watch_->add(layout_.table);
    const pg::AsOwner owner(layout_.table);
    path_ = dispatcher_.writer(active_).writes_by_sql() ? nullptr : find_search_path(layout_);
  }
  return path_;
}

void Lookup::search_directly(std::shared_ptr<const SearchPath> path, const Search& search,
                             const DirectSearch::Visit& visit) {
  DirectSearch direct(std::move(path));
  if (!layout_.by_fold) {
    std::vector<Datum> matched;
    for (std::size_t i = 0; i < parts_.size(); ++i) matched.push_back(datum_of(parts_[i].type, search.key[i]));
    for (const std::string& constant : constants_) matched.push_back(datum_of(TEXTOID, constant));
    direct.by_values(matched, visit);
    return direct.close();
  }

  // Most children are spelled as their parent is, and are visited at once. MySQL is asked about the other spellings.
  const std::string& value = search.key[0];
  const Spellings::Candidates& candidates = *search.candidates[0];
  std::set<std::string> unasked(candidates.others.begin(), candidates.others.end());
  std::set<std::string> equal;
  const auto ask = [&] {
    const std::set<std::string> asked = std::exchange(unasked, {});
    for (std::string& each : equal_among(parts_[0], value, {asked.begin(), asked.end()})) equal.insert(std::move(each));
  };
  if (Weights::is_plain_fold(candidates.fold)) {
    const std::size_t place = place_of(0);
    direct.by_fold(datum_of(TEXTOID, candidates.fold), [&](std::span<const Datum> values, std::span<const bool> nulls) {
      const std::string_view spelling = values::varlena_bytes(values[place]);
      if (spelling == value) return visit(values, nulls);
      unasked.emplace(spelling);
      if (unasked.size() >= kSpellingsPerQuery) ask();
    });
  }
  ask();
  for (const std::string& spelling : equal) {
    const Datum matched = datum_of(TEXTOID, spelling);
    direct.by_values({&matched, 1}, visit);
  }
  direct.close();
}

void Lookup::search_by_sql(const Search& search, const DirectSearch::Visit& visit) {
  const pg::AsOwner owner(layout_.table);
  Condition condition = live_rows_;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Part& part = parts_[i];
    if (part.is_collated) continue;
    condition.sql += " AND " + pg::quote_name(part.name);
    condition.sql += part.keeps_padding
                         ? " = ANY (" + condition.bind(paddings(search.key[i], *part.column)) + "::text[])"
                         : " = " + condition.bind({part.type, datum_of(part.type, search.key[i])});
  }
  // The last column of a composite key is usually the one that narrows most.
  for (std::size_t i = parts_.size(); i-- > 0;) {
    if (!parts_[i].is_collated) continue;
    const std::vector<std::string> equal = spellings(i, search, condition);
    if (equal.empty()) return;
    condition.sql += " AND " + pg::quote_name(parts_[i].name) + " = ANY (" + condition.bind(equal) + "::text[])";
  }
  pg::for_each("SELECT " + select_list_ + " FROM " + pg::relation_name(layout_.table) + " WHERE " + condition.sql,
               condition.params, visit);
}

std::size_t Lookup::place_of(std::size_t part) const {
  return std::ranges::find(columns_, matched_[part]) - columns_.begin();
}

// The values of the column that are not plain text.
void Lookup::read_other_keys(std::size_t part, const Spellings::Visit& visit) {
  dispatcher_.writer(active_).flush();
  const pg::Memory scratch{"mysql_cdc cascade spellings"};
  const pg::InMemory in_scratch(scratch.get());
  if (std::shared_ptr<const SearchPath> path = search_path()) {
    const std::size_t place = place_of(part);
    pg::Memory detoasted{"mysql_cdc cascade spelling"};
    DirectSearch direct(std::move(path));
    direct.by_fold(std::nullopt, [&](std::span<const Datum> values, std::span<const bool> nulls) {
      const pg::InMemory in_detoasted(detoasted.get());
      if (!nulls[place]) visit(values::varlena_bytes(values[place]));
      detoasted.reset();
    });
    return direct.close();
  }
  const pg::AsOwner owner(layout_.table);
  const std::string name = pg::quote_name(parts_[part].name);
  pg::for_each("SELECT " + name + " || '' FROM " + pg::relation_name(layout_.table) + " WHERE (" + fold_sql(name) +
                   ") IS NULL AND " + name + " IS NOT NULL",
               {},
               [&](std::span<const Datum> values, std::span<const bool>) { visit(values::varlena_bytes(values[0])); });
}

// The distinct values of the column that equal the parent's under its collation, with all that the rows of `condition`
// have. Without the help of Spellings, the candidates include every key that is not plain.
std::vector<std::string> Lookup::spellings(std::size_t part, const Search& search, Condition condition) {
  const std::string& value = search.key[part];
  const schema::Column& column = *parts_[part].column;
  const std::optional<Spellings::Candidates>& known = search.candidates[part];
  std::vector<std::string> equal;
  std::vector<std::string> candidates = known ? known->others : std::vector<std::string>();
  const auto ask = [&] {
    for (std::string& each : equal_among(parts_[part], value, std::exchange(candidates, {}))) {
      equal.push_back(std::move(each));
    }
  };
  if (!known || Weights::is_plain_fold(known->fold)) {
    const std::string name = pg::quote_name(parts_[part].name);
    const std::string rows = name + " FROM " + pg::relation_name(layout_.table) + " WHERE " + condition.sql + " AND (" +
                             fold_sql(name) + ")";
    const std::optional<std::string> own_fold = known ? known->fold : shared_fold(column, value);
    std::string sql =
        "SELECT DISTINCT " + rows +
        (own_fold ? " = " + condition.bind(*own_fold) : " LIKE " + condition.bind(fold_pattern(column, value)));
    if (!known) sql += " UNION SELECT " + rows + " IS NULL AND " + name + " IS NOT NULL";
    pg::for_each(sql, condition.params, [&](std::span<const Datum> values, std::span<const bool>) {
      candidates.push_back(image_of(TEXTOID, values[0]));
      if (candidates.size() >= kSpellingsPerQuery) ask();
    });
  }
  ask();
  return equal;
}

std::vector<std::string> Lookup::equal_among(const Part& part, const std::string& value,
                                             std::vector<std::string> candidates) {
  if (!part.keeps_padding) return equal_spellings(connection_, *part.column, value, std::move(candidates));
  std::set<std::string> bare;
  for (const std::string& each : candidates) bare.insert(without_padding(each));
  const std::vector<std::string> equal = equal_spellings(connection_, *part.column, value, {bare.begin(), bare.end()});
  std::erase_if(candidates,
                [&](const std::string& each) { return std::ranges::count(equal, without_padding(each)) == 0; });
  return candidates;
}

}  // namespace cdc::cascade
