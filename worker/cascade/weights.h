// Extends the fold (collation.h) to all text, under one collation, by asking MySQL for the text's sort weights. A text
// that has the weights of some plain text gets that one's fold, so 'Straße' may get the fold of 'strasse'. Any other
// gets its weights as its fold. So two texts can be equal only if their folds are, whatever their characters.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::cascade {

class Weights {
 public:
  Weights(source::Connection& connection, schema::Column column);

  // False for the few collations whose weights cannot be read back as plain text. They give no folds.
  bool is_usable() const { return is_usable_; }
  std::vector<std::string> folds(source::Connection& connection, std::span<const std::string> texts) const;
  static bool is_plain_fold(std::string_view fold);  // whether a plain text can have it

 private:
  std::vector<std::string> weigh(source::Connection& connection, std::span<const std::string> texts) const;
  void add_unit(const std::string& text, const std::string& weights);
  std::optional<std::string> plain_fold(std::string_view weights) const;

  const schema::Column column_;
  // By its weights, the fold of each plain character, and of each pair of letters that is weighed as one, such as ch.
  std::unordered_map<std::string, std::string> units_;
  std::size_t longest_unit_ = 0;
  std::string space_;  // its weight
  bool is_usable_ = true;
};

}  // namespace cdc::cascade
