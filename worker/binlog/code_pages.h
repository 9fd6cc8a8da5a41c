// MySQL's character sets that are not forms of Unicode, as iconv's nearest one and the codes at which MySQL differs.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace cdc::binlog {

inline constexpr char32_t kUnassigned = 0xffffffff;

// The codes from `first` to `last` are the characters from `character` on, or all unassigned.
struct Difference {
  std::uint32_t first;
  std::uint32_t last;
  char32_t character;
};

struct CodePage {
  // How the first bytes of a character tell its length.
  enum class Form { kSingleByte, kDoubleByte, kShiftJis, kEucJp, kUpToFourBytes };
  std::string_view charset;
  const char* iconv_name;
  Form form = Form::kSingleByte;
  std::span<const Difference> differences = {};
};

const CodePage* find_code_page(std::string_view charset);  // null if there is none

}  // namespace cdc::binlog
