// UTF-8 text as MySQL compares it in names.
#pragma once

#include <string>
#include <string_view>

namespace cdc::schema {

std::string fold_case(std::string_view text);
bool same_name(std::string_view a, std::string_view b);
bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);
bool is_text(std::string_view bytes);               // UTF-8 without NUL
std::string as_text(std::string_view bytes);        // drops invalid bytes and NULs
std::u32string code_points(std::string_view text);  // without the bytes that are not UTF-8
std::string hex(std::string_view bytes);            // in lower case

}  // namespace cdc::schema
