// The part of Lookup that finds a parent's children in a buffered chunk, by their own foreign-key values.
#include <algorithm>
#include <cassert>
#include <numeric>
#include <set>
#include <utility>

#include "worker/cascade/collation.h"
#include "worker/cascade/images.h"
#include "worker/cascade/lookup.h"
#include "worker/cascade/padding.h"
#include "worker/pg/transaction.h"

namespace cdc::cascade {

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
    }
  }
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (parts_[i].is_collated) fold_buffered(*parts_[i].column, cached_values_[i]);
  }
}

void Lookup::fold_buffered(const schema::Column& column, std::vector<std::optional<BufferedValue>>& values) {
  std::set<std::string> distinct;
  for (const std::optional<BufferedValue>& value : values) {
    if (value) distinct.insert(value->image);
  }
  const std::vector<std::string> texts(distinct.begin(), distinct.end());
  const std::vector<std::optional<std::string>> folds = spellings_.folds(column, texts);
  for (std::optional<BufferedValue>& value : values) {
    if (value) value->fold = folds[std::ranges::lower_bound(texts, value->image) - texts.begin()];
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
      const std::optional<std::string> own_fold = spellings_.folds(*parts_[i].column, {&key[i], 1}).at(0);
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
