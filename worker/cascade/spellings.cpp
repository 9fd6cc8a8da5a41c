// A write only notes its key. MySQL is asked at the next cascade, for many keys at once.
#include "worker/cascade/spellings.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "worker/cascade/collation.h"
#include "worker/pg/error.h"
#include "worker/values/allocator.h"

namespace cdc::cascade {
namespace {

constexpr std::size_t kKeysPerRound = 2000;
// Children repeat their parent's key, so the keys that were met lately are remembered, up to about this many bytes.
constexpr std::size_t kRecentBytes = std::size_t{8} << 20;
constexpr std::size_t kBytesPerRecentKey = 80;
// Keys are never removed. When the files have grown by this much beyond twice what was read, all is read again.
constexpr std::uint64_t kMostGrowth = std::uint64_t{256} << 20;

enum class By : char { kKey, kFold };

std::string entry_key(By by, std::uint32_t column, std::string_view text) {
  return std::string(reinterpret_cast<const char*>(&column), sizeof column)
      .append(1, static_cast<char>(by))
      .append(text);
}

class RecentKeys {
 public:
  bool is_new(std::string_view key) {
    if (bytes_ > kRecentBytes) *this = {};
    if (!keys_.emplace(key).second) return false;
    bytes_ += key.size() + kBytesPerRecentKey;
    return true;
  }

 private:
  std::unordered_set<std::string> keys_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::optional<Spellings::Candidates> Spellings::find(const Column& column, const std::string& value) {
  const Number number = number_of(column);
  weigh_noted();
  const Known& known = columns_[number];
  if (!known.is_complete) return std::nullopt;
  std::optional<std::string> folded = shared_fold(column.definition, value);
  if (!folded) {
    const std::vector<std::string> stored = map_.find(entry_key(By::kKey, number, value));
    folded = stored.empty() ? folds(column.definition, {&value, 1}).at(0) : stored.front();
  }
  if (!folded) return std::nullopt;
  return Candidates{*folded,
                    known.has_others ? map_.find(entry_key(By::kFold, number, *folded)) : std::vector<std::string>()};
}

std::vector<std::optional<std::string>> Spellings::folds(const schema::Column& definition,
                                                         std::span<const std::string> texts) {
  std::vector<std::optional<std::string>> all;
  std::vector<std::string> others;
  for (const std::string& text : texts) {
    if (!all.emplace_back(shared_fold(definition, text))) others.push_back(text);
  }
  if (others.empty()) return all;
  const Weights& weights =
      weights_.try_emplace(definition.charset + " " + definition.collation, connection_(), definition).first->second;
  if (!weights.is_usable()) return all;
  std::vector<std::string> weighed = weights.folds(connection_(), others);
  auto next = weighed.begin();
  for (std::optional<std::string>& each : all) {
    if (!each) each = std::move(*next++);
  }
  return all;
}

Spellings::Number Spellings::number_of(const Column& column) {
  auto& of_table = numbers_[column.table];
  const auto found = of_table.find(column.name);
  if (found != of_table.end() && columns_[found->second].definition.collation == column.definition.collation) {
    return found->second;
  }
  const auto number = static_cast<Number>(columns_.size());
  columns_.push_back({column.definition});
  of_table[column.name] = number;

  const std::uint64_t size_before = map_.size();
  RecentKeys recent;
  std::vector<std::string> texts;
  column.read([&](std::string_view text) {
    if (recent.is_new(text)) texts.emplace_back(text);
    if (texts.size() == kKeysPerRound) add(number, std::exchange(texts, {}));
  });
  add(number, std::move(texts));
  read_bytes_ += map_.size() - size_before;
  return number;
}

void Spellings::note_write(const store::TargetInfo& target, const values::Row& row) {
  const auto of_table = numbers_.find(target.relation);
  if (of_table == numbers_.end()) return;
  for (std::size_t entry = 0; entry < target.columns.size(); ++entry) {
    const auto column = of_table->second.find(target.columns[entry].name);
    if (column == of_table->second.end() || row.cells[entry] != values::Cell::kValue) continue;
    note(column->second, values::varlena_bytes(row.values[entry]));
  }
  if (noted_.size() + map_.size() > 2 * read_bytes_ + kMostGrowth) forget_all();
}

void Spellings::note(Number number, std::string_view text) {
  Known& known = columns_[number];
  if (!known.is_complete || text == known.last_noted || fold(text)) return;
  known.last_noted = text;
  noted_.append(std::string(reinterpret_cast<const char*>(&number), sizeof number).append(text));
}

void Spellings::weigh_noted() {
  if (noted_.empty()) return;
  RecentKeys recent;
  std::map<Number, std::vector<std::string>> texts;
  std::size_t count = 0;
  const auto add_all = [&] {
    for (auto& [number, each] : std::exchange(texts, {})) add(number, std::move(each));
  };
  noted_.for_each([&](std::string_view record) {
    pg::check_interrupts();
    if (!recent.is_new(record)) return;
    Number number = 0;
    std::memcpy(&number, record.data(), sizeof number);
    texts[number].emplace_back(record.substr(sizeof number));
    if (++count % kKeysPerRound == 0) add_all();
  });
  add_all();
  noted_.truncate(0);
}

void Spellings::add(Number number, std::vector<std::string> texts) {
  Known& known = columns_[number];
  if (!known.is_complete) return;
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  std::erase_if(texts, [&](const std::string& text) { return !map_.find(entry_key(By::kKey, number, text)).empty(); });
  const std::vector<std::optional<std::string>> folded = folds(known.definition, texts);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    known.has_others = true;
    known.is_complete = known.is_complete && folded[i];
    if (!known.is_complete) return;
    map_.add(entry_key(By::kKey, number, texts[i]), *folded[i]);
    map_.add(entry_key(By::kFold, number, *folded[i]), texts[i]);
  }
}

void Spellings::forget_all() {
  numbers_.clear();
  columns_.clear();
  noted_.truncate(0);
  map_.clear();
  read_bytes_ = 0;
}

}  // namespace cdc::cascade
