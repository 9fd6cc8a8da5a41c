// Collated text is matched in two steps: first find the distinct spellings in the lookup that MySQL takes as equal to
// the parent's value (collation.h), then the rows that have one of them.
#include "worker/cascade/lookup.h"

#include <algorithm>
#include <cassert>
#include <numeric>
#include <set>
#include <utility>

#include "worker/cascade/collation.h"
#include "worker/cascade/images.h"
#include "worker/cascade/padding.h"
#include "worker/cascade/plan.h"
#include "worker/pg/owner.h"
#include "worker/pg/transaction.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace cdc::cascade {
namespace {

constexpr std::size_t kSpellingsPerQuery = 2000;

std::string target_column(const dispatch::ActiveMapping& active, const schema::Column& column) {
  return pg::quote_name(std::ranges::find(active.mapping.columns, column.name, &catalog::ColumnPair::source)->target);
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

Lookup::Lookup(const catalog::Source& source, apply::Applier& applier, dispatch::Table& table,
               const dispatch::Reference* reference, std::function<source::Connection&()> connection)
    : applier_(applier),
      table_(table),
      matched_(reference == nullptr ? table.key : reference->child_columns),
      active_(*table.lookup),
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
  }
  for (const std::size_t index : columns_) {
    const values::PgType type = values::natural_type(child.columns[index]);
    types_.push_back(type.oid);
    select_list_ += (select_list_.empty() ? "" : ", ") + target_column(active_, child.columns[index]) +
                    "::" + values::type_sql(type);
  }
  const catalog::Mapping& mapping = active_.mapping;
  live_rows_.sql =
      mapping.deleted_column.empty() ? "true" : "coalesce(" + pg::quote_name(mapping.deleted_column) + "::int, 0) = 0";
  if (mapping.shares_target()) {
    live_rows_.sql += std::string(" AND ") + catalog::kRouteSourceColumn + " = " + live_rows_.bind(source.name);
    live_rows_.sql +=
        std::string(" AND ") + catalog::kRouteTableColumn + " = " + live_rows_.bind(schema::display(mapping.table));
  }
}

void Lookup::for_each_row(const ParentKey& key, const std::function<void(const values::Row&)>& visit) {
  assert(pg::in_transaction() && key.size() == parts_.size());
  const pg::Memory scratch{"mysql_cdc cascade lookup"};
  const pg::InMemory in_scratch(scratch.get());
  const pg::AsOwner owner(active_.mapping.target);

  Condition condition = live_rows_;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Part& part = parts_[i];
    if (part.is_collated) continue;
    if (part.keeps_padding) {
      condition.sql +=
          " AND " + part.sql_name + " = ANY (" + condition.bind(paddings(key[i], *part.column)) + "::text[])";
      continue;
    }
    condition.sql += " AND " + part.sql_name + " = " + condition.bind({part.type, datum_of(part.type, key[i])});
  }
  // The last column of a composite key is usually the one that narrows most.
  for (std::size_t i = parts_.size(); i-- > 0;) {
    if (!parts_[i].is_collated) continue;
    const std::vector<std::string> equal = spellings(parts_[i], key[i], condition);
    if (equal.empty()) return;
    condition.sql += " AND " + parts_[i].sql_name + " = ANY (" + condition.bind(equal) + "::text[])";
  }

  const std::size_t width = table_.definition().columns.size();
  pg::for_each(
      "SELECT " + select_list_ + " FROM " + pg::relation_name(active_.mapping.target) + " WHERE " + condition.sql,
      condition.params, [&](std::span<const Datum> values, std::span<const bool> nulls) {
        const pg::InMemory in_batch(applier_.memory());
        const values::Row child = values::absent_row(width);
        for (std::size_t i = 0; i < columns_.size(); ++i) {
          child.cells[columns_[i]] = nulls[i] ? values::Cell::kNull : values::Cell::kValue;
          if (!nulls[i]) child.values[columns_[i]] = copy_of(types_[i], values[i]);
        }
        visit(child);
      });
}

// The distinct values of the column, among the rows of `condition`, that equal `value` under its collation. The
// candidates are those whose fold matches, and all that have no fold.
std::vector<std::string> Lookup::spellings(const Part& part, const std::string& value, Condition condition) {
  const std::string folded = "(" + fold_sql(part.sql_name) + ")";
  const std::string rows = "SELECT " + part.sql_name + " FROM " + pg::relation_name(active_.mapping.target) +
                           " WHERE " + condition.sql + " AND ";
  const std::optional<std::string> own_fold = fold(value);
  const std::string plain =
      own_fold ? " = " + condition.bind(*own_fold) : " LIKE " + condition.bind(fold_pattern(value));

  std::vector<std::string> equal;
  std::vector<std::string> candidates;
  const auto ask = [&] {
    for (std::string& each : equal_among(part, value, std::exchange(candidates, {}))) {
      equal.push_back(std::move(each));
    }
  };
  pg::for_each(rows + folded + plain + " UNION " + rows + folded + " IS NULL AND " + part.sql_name + " IS NOT NULL",
               condition.params, [&](std::span<const Datum> values, std::span<const bool>) {
                 candidates.push_back(image_of(TEXTOID, values[0]));
                 if (candidates.size() == kSpellingsPerQuery) ask();
               });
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

void Lookup::cache_buffered(const sync::BufferedChunk& buffered) {
  const pg::Memory scratch{"mysql_cdc buffered chunk lookup"};
  const pg::InMemory in_scratch(scratch.get());
  cached_values_.assign(parts_.size(), {});
  for (std::size_t row = 0; row < buffered.chunk().size(); ++row) {
    const values::Row converted = table_.converter().convert(buffered.chunk().row(row), matched_);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const std::size_t column = matched_[i];
      std::optional<BufferedValue>& value = cached_values_[i].emplace_back();
      if (converted.cells[column] != values::Cell::kValue) continue;
      value = BufferedValue{image_of(parts_[i].type, converted.values[column]), std::nullopt};
      if (parts_[i].keeps_padding) value->image = without_padding(std::move(value->image));
      if (parts_[i].is_collated) value->fold = fold(value->image);
    }
  }
}

void Lookup::forget_buffered() {
  if (cached_chunk_.expired()) cached_values_.clear();
}

void Lookup::refetch_buffered(const std::shared_ptr<sync::BufferedChunk>& buffered, const ParentKey& key) {
  assert(buffered->mapping().table == &table_ && key.size() == parts_.size());
  if (cached_chunk_.lock() != buffered) cache_buffered(*buffered);
  cached_chunk_ = buffered;

  std::vector<std::size_t> rows(buffered->chunk().size());
  std::iota(rows.begin(), rows.end(), 0);
  for (std::size_t i = parts_.size(); i-- > 0;) {
    const std::vector<std::optional<BufferedValue>>& values = cached_values_[i];
    std::vector<std::string> equal{key[i]};
    if (parts_[i].is_collated) {
      const std::optional<std::string> own_fold = fold(key[i]);
      std::set<std::string> candidates;
      for (const std::size_t row : rows) {
        const std::optional<BufferedValue>& value = values[row];
        if (value && (!own_fold || !value->fold || value->fold == own_fold)) candidates.insert(value->image);
      }
      equal = equal_spellings(connection_, *parts_[i].column, key[i], {candidates.begin(), candidates.end()});
    }
    std::erase_if(rows, [&](std::size_t row) {
      return !values[row] || std::ranges::find(equal, values[row]->image) == equal.end();
    });
  }
  for (const std::size_t row : rows) buffered->mark_for_refetch(row);
}

}  // namespace cdc::cascade
