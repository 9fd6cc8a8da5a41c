// Finds any of a row's values in a statement, a message or raw bytes, in one pass over them. Quotes, backslashes and
// letter case are ignored, so it does not matter how a value was escaped.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cdc::recovery {

class ValueFinder {
 public:
  // A value of fewer bytes than `shortest` is not looked for, and a number needs two digits more.
  explicit ValueFinder(std::size_t shortest) : shortest_(shortest) {}

  void add(std::string_view value);  // as history has it in `data`
  bool is_in(std::string_view text) const;

 private:
  void add_pieces(std::string_view text);
  bool has_piece(std::string_view text) const;

  std::size_t shortest_;
  std::set<std::string, std::less<>> pieces_;
  std::vector<std::set<std::size_t>> lengths_ =
      std::vector<std::set<std::size_t>>(256);  // of the pieces, by their first byte
};

}  // namespace cdc::recovery
