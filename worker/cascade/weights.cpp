// WEIGHT_STRING gives equal texts the same bytes, but for trailing spaces. Only the first level is used, at which the
// weights of a text are those of its units, one after the other. Further levels tell accents and case apart, so leaving
// them out only makes the fold coarser.
#include "worker/cascade/weights.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/cascade/collation.h"
#include "worker/schema/charsets.h"
#include "worker/source/fields.h"

namespace cdc::cascade {
namespace {

constexpr std::size_t kMostWeighedAtOnce = 500;
constexpr std::size_t kMostWeighedBytes = std::size_t{256} << 10;
constexpr char kWeightsFollow = '\x01';  // in no plain text

std::vector<std::string> characters(char first, char last) {
  std::vector<std::string> all;
  for (char each = first; each <= last; ++each) all.emplace_back(1, each);
  return all;
}

std::vector<std::string> letter_pairs() {
  std::vector<std::string> letters = characters('a', 'z');
  for (const std::string& capital : characters('A', 'Z')) letters.push_back(capital);
  std::vector<std::string> pairs;
  for (const std::string& first : letters) {
    for (const std::string& second : letters) pairs.push_back(first + second);
  }
  return pairs;
}

}  // namespace

Weights::Weights(source::Connection& connection, schema::Column column) : column_(std::move(column)) {
  const std::vector<std::string> ascii = characters(' ', '~');
  const std::vector<std::string> of_ascii = weigh(connection, ascii);
  const auto weight_of = [&](char character) -> const std::string& { return of_ascii[character - ' ']; };
  space_ = weight_of(' ');
  for (std::size_t i = 0; i < ascii.size(); ++i) add_unit(ascii[i], of_ascii[i]);

  const std::vector<std::string> pairs = letter_pairs();
  const std::vector<std::string> of_pairs = weigh(connection, pairs);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (of_pairs[i] != weight_of(pairs[i][0]) + weight_of(pairs[i][1])) add_unit(pairs[i], of_pairs[i]);
  }

  if (schema::bytes_per_character(column_.charset) > 1) {
    const std::vector<std::string> chinese = plain_chinese_characters();
    const std::vector<std::string> of_chinese = weigh(connection, chinese);
    for (std::size_t i = 0; i < chinese.size(); ++i) {
      // One that the character set lacks has become a question mark.
      if (of_chinese[i] != weight_of('?')) add_unit(chinese[i], of_chinese[i]);
    }
  }

  // Hungarian has units of three letters.
  std::string sample = "dzs ccs ";
  for (const std::string& each : ascii) sample += each;
  is_usable_ = is_usable_ && plain_fold(weigh(connection, {&sample, 1}).at(0)) == fold(sample);
}

void Weights::add_unit(const std::string& text, const std::string& weights) {
  const std::string folded = fold(text).value();
  is_usable_ = is_usable_ && !weights.empty() && units_.emplace(weights, folded).first->second == folded;
  longest_unit_ = std::max(longest_unit_, weights.size());
}

std::vector<std::string> Weights::weigh(source::Connection& connection, std::span<const std::string> texts) const {
  // MySQL 8 has no LEVEL clause. Its collations with several levels end each with a weight of 0.
  const bool can_choose_level = connection.flavor() == schema::Flavor::kMariaDb || connection.version() < 80000;
  const bool has_separators = !can_choose_level && column_.collation.find("_0900_") != std::string::npos;
  std::vector<std::string> all;
  while (all.size() < texts.size()) {
    std::string list;
    for (std::size_t i = all.size(); i < std::min(texts.size(), all.size() + kMostWeighedAtOnce); ++i) {
      list += (list.empty() ? "SELECT " : ", ") + ("WEIGHT_STRING(" + source::collated(column_, texts[i])) +
              (can_choose_level ? " LEVEL 1) AS w" : ") AS w");
      if (list.size() > kMostWeighedBytes) break;
    }
    source::Rows result = connection.query(list);
    for (std::optional<std::string>& field : result.at(0)) {
      if (!field) throw source::Error(source::Error::Kind::kRefused, "MySQL gave no weights for a key");
      std::string& weights = all.emplace_back(std::move(*field));
      for (std::size_t i = 0; has_separators && i + 1 < weights.size(); i += 2) {
        if (weights[i] == 0 && weights[i + 1] == 0) weights.resize(i);
      }
    }
  }
  return all;
}

std::optional<std::string> Weights::plain_fold(std::string_view weights) const {
  std::string folded;
  while (!weights.empty()) {
    auto unit = units_.end();
    for (std::size_t size = std::min(longest_unit_, weights.size()); size > 0 && unit == units_.end(); --size) {
      unit = units_.find(std::string(weights.substr(0, size)));
    }
    if (unit == units_.end()) return std::nullopt;
    folded += unit->second;
    weights.remove_prefix(unit->first.size());
  }
  return folded;
}

std::vector<std::string> Weights::folds(source::Connection& connection, std::span<const std::string> texts) const {
  assert(is_usable_);
  std::vector<std::string> all = weigh(connection, texts);
  for (std::string& each : all) {
    if (std::optional<std::string> folded = plain_fold(each)) {
      each = std::move(*folded);
      continue;
    }
    while (each.ends_with(space_)) each.resize(each.size() - space_.size());
    each.insert(0, 1, kWeightsFollow);
  }
  return all;
}

bool Weights::is_plain_fold(std::string_view fold) { return !fold.starts_with(kWeightsFollow); }

}  // namespace cdc::cascade
