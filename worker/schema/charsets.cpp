// MySQL's character sets: their widths, their default collations, and which can hold the text of which.
#include "worker/schema/charsets.h"

#include <algorithm>
#include <initializer_list>

#include "worker/schema/alter.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

bool among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool has_all_of_unicode(std::string_view charset) {
  return among(charset, {"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"});
}

}  // namespace

std::string default_collation(const std::string& charset, const Dialect& dialect) {
  if (charset == "binary") return charset;
  if (charset == "utf8mb4" && dialect.flavor == Flavor::kMySql && dialect.version >= 80000) return "utf8mb4_0900_ai_ci";
  if (among(charset, {"latin1", "dec8", "swe7"})) return charset + "_swedish_ci";
  if (among(charset, {"big5", "gb2312", "gbk", "gb18030"})) return charset + "_chinese_ci";
  if (among(charset, {"ujis", "sjis", "cp932", "eucjpms"})) return charset + "_japanese_ci";
  if (charset == "euckr") return "euckr_korean_ci";
  if (charset == "hp8") return "hp8_english_ci";
  if (charset == "latin5") return "latin5_turkish_ci";
  if (charset == "tis620") return "tis620_thai_ci";
  return charset + "_general_ci";
}

unsigned bytes_per_character(std::string_view charset) {
  if (has_all_of_unicode(charset)) return 4;
  if (among(charset, {"utf8mb3", "ujis", "eucjpms"})) return 3;
  return among(charset, {"big5", "cp932", "euckr", "gb2312", "gbk", "sjis", "ucs2"}) ? 2 : 1;
}

Charset resolve_charset(Charset written, const Charset& inherited, const SessionSettings& session) {
  if (written.name.empty() && written.collation.empty()) return inherited;
  if (written.name == "utf8") written.name = "utf8mb3";
  if (written.collation.starts_with("utf8_")) written.collation.insert(4, "mb3");
  // MariaDB has collations that fit any character set.
  const bool generic = written.collation.starts_with("uca1400_") || written.collation == "default";
  if (written.name.empty()) {
    written.name = generic ? inherited.name : written.collation.substr(0, written.collation.find('_'));
  }
  if (written.collation.starts_with("uca1400_")) written.collation.insert(0, written.name + '_');
  if (!written.name.empty() && (written.collation.empty() || written.collation == "default")) {
    const auto chosen = session.default_collation ? session.default_collation(written.name) : std::nullopt;
    written.collation = chosen.value_or(default_collation(written.name, session.dialect));
  }
  return written;
}

bool can_store(std::string_view charset, std::string_view utf8) {
  if (is_ascii(utf8)) return true;
  if (!is_utf8(utf8)) return false;
  const char32_t highest = std::ranges::max(code_points(utf8));
  if (has_all_of_unicode(charset)) return true;
  if (among(charset, {"utf8mb3", "ucs2"})) return highest <= 0xffff;
  if (charset == "latin1") return highest <= 0xff;
  // GBK has all of the basic block of Chinese characters.
  return charset == "gbk" &&
         std::ranges::all_of(code_points(utf8), [](char32_t c) { return c < 0x80 || (c >= 0x4e00 && c <= 0x9fa5); });
}

bool converts_exactly(std::string_view from, std::string_view to) {
  if (from == to) return true;
  // The other sets have bytes with no character, which the server turns into question marks.
  if (from == "latin1" || from == "utf8mb3") return to == "utf8mb3" || has_all_of_unicode(to);
  return false;
}

}  // namespace cdc::schema
