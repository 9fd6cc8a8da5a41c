// The fold drops case and spaces. It also merges the letters that some languages' collations take as one: i, j and y,
// and u, v and w (Latin, Lithuanian, Swedish), and drops h, since Lithuanian's ch is c.
#include "worker/cascade/collation.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/locale/utf.hpp>
#include <iterator>

#include "worker/schema/text.h"
#include "worker/source/chunks.h"

namespace cdc::cascade {
namespace {

constexpr std::string_view kMerged = "jyvwh ";
constexpr std::string_view kMergedInto = "iiuu";  // the rest are dropped
constexpr std::string_view kFirstChinese = "\u4e00";
constexpr std::string_view kLastChinese = "\u9fa5";

// Calls `visit` with the fold of each plain character, and with std::nullopt for each byte of any other.
template <typename Visit>
void fold_characters(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const std::string_view three = text.substr(0, 3);
    const char first =
        text.front() >= 'A' && text.front() <= 'Z' ? static_cast<char>(text.front() + 'a' - 'A') : text.front();
    const bool is_chinese = three >= kFirstChinese && three <= kLastChinese;
    if (is_chinese) {
      visit(three);
    } else if (first < ' ' || first > '~') {
      visit(std::nullopt);
    } else if (const std::size_t merged = kMerged.find(first); merged != std::string_view::npos) {
      visit(kMergedInto.substr(std::min(merged, kMergedInto.size()), 1));
    } else {
      visit(std::string_view(&first, 1));
    }
    text.remove_prefix(is_chinese ? 3 : 1);
  }
}

// In MySQL 8's Hungarian, a double digraph has a short and a long spelling, as ccs and cscs, and their folds differ.
// For a text with one, this is the length of the start that all its spellings share.
std::optional<std::size_t> hungarian_prefix(const schema::Column& column, std::string_view text) {
  if (column.collation.find("_hu_0900_") == std::string::npos) return std::nullopt;
  const std::string lower = boost::algorithm::to_lower_copy(std::string(text), std::locale::classic());
  std::size_t first = lower.size();
  bool has_double = false;
  for (const std::string digraph : {"cs", "dz", "dzs", "gy", "ly", "ny", "sz", "ty", "zs"}) {
    first = std::min(first, lower.find(digraph));
    has_double = has_double || lower.find(digraph.front() + digraph) != std::string::npos ||
                 lower.find(digraph + digraph) != std::string::npos;
  }
  if (!has_double) return std::nullopt;
  return first > 0 && lower[first - 1] == lower[first] ? first - 1 : first;
}

}  // namespace

bool is_collated(const schema::Column& column) {
  const bool is_text = column.type == schema::Type::kChar || column.type == schema::Type::kVarChar;
  const bool is_exact = column.collation.ends_with("_0900_bin") || column.collation.ends_with("_nopad_bin");
  return is_text && !is_exact;
}

std::optional<std::string> fold(std::string_view text) {
  std::string folded;
  bool is_plain = true;
  fold_characters(text, [&](std::optional<std::string_view> part) {
    is_plain = is_plain && part.has_value();
    folded += part.value_or("");
  });
  return is_plain ? std::optional(folded) : std::nullopt;
}

std::string fold_sql(const std::string& expression) {
  const std::string text = expression + " COLLATE \"C\"";
  return "CASE WHEN " + text + " ~ '^[ -~" + std::string(kFirstChinese) + "-" + std::string(kLastChinese) +
         "]*$' THEN translate(lower(" + text + "), '" + std::string(kMerged) + "', '" + std::string(kMergedInto) +
         "') END";
}

std::vector<std::string> plain_chinese_characters() {
  using Utf8 = boost::locale::utf::utf_traits<char>;
  std::vector<std::string> all;
  for (char32_t code = schema::code_points(kFirstChinese).at(0); all.empty() || all.back() != kLastChinese; ++code) {
    Utf8::encode(code, std::back_inserter(all.emplace_back()));
  }
  return all;
}

std::optional<std::string> shared_fold(const schema::Column& column, std::string_view text) {
  return hungarian_prefix(column, text) ? std::nullopt : fold(text);
}

std::string fold_pattern(const schema::Column& column, std::string_view text) {
  const std::optional<std::size_t> prefix = hungarian_prefix(column, text);
  std::string pattern;
  bool ends_open = false;
  fold_characters(text.substr(0, prefix.value_or(text.size())), [&](std::optional<std::string_view> part) {
    if (part && (*part == "%" || *part == "_" || *part == "\\")) pattern += '\\';
    pattern += part.value_or(ends_open ? "" : "%");
    ends_open = !part;
  });
  return prefix ? pattern + "%" : pattern;
}

std::vector<std::string> equal_spellings(const std::function<source::Connection&()>& connection,
                                         const schema::Column& column, const std::string& value,
                                         std::vector<std::string> candidates) {
  std::vector<std::string> equal;
  if (std::erase(candidates, value) != 0) equal.push_back(value);
  if (candidates.empty()) return equal;
  for (const std::size_t index : source::equal_by_collation(connection(), column, value, candidates)) {
    equal.push_back(std::move(candidates[index]));
  }
  return equal;
}

}  // namespace cdc::cascade
