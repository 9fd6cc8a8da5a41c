// Conversion goes character by character, so that a bad one spoils no other. A code page's short codes are looked up
// in a table that iconv fills once for the process.
#include "worker/binlog/charset.h"

#include <iconv.h>

#include <boost/locale/utf.hpp>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "worker/binlog/code_pages.h"
#include "worker/binlog/cursor.h"

// PostgreSQL's include path may hold GNU libiconv's header, which redirects the calls. The code pages need glibc's.
#ifdef _LIBICONV_VERSION
#undef iconv_open
#undef iconv
#undef iconv_close
extern "C" decltype(libiconv_open) iconv_open;
extern "C" decltype(libiconv) iconv;
extern "C" decltype(libiconv_close) iconv_close;
#endif

namespace cdc::binlog {
namespace {

using Utf8Form = boost::locale::utf::utf_traits<char>;

constexpr char32_t kInvalid = 0xfffffffe;
constexpr char32_t kReplacement = 0xfffd;

// Whether all bytes are from 1 to 127.
bool is_plain_ascii(std::string_view bytes) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t seen = 0;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    seen |= word | (word - kOnes);
  }
  for (const char c : bytes) seen |= c == 0 ? 0x80 : static_cast<unsigned char>(c);
  return (seen & kOnes << 7) == 0;
}

// Each of the decoders takes one character, or at least one byte, off input that is not empty.
char32_t next_utf8(Cursor& in) {
  const char* const start = in.rest().data();
  const char* stop = start;
  const char32_t character = Utf8Form::decode(stop, start + in.size());
  const bool valid = boost::locale::utf::is_valid_codepoint(character);
  in.skip(valid ? stop - start : 1);
  return valid ? character : kInvalid;
}

char32_t next_unit(Cursor& in, std::size_t width, bool little_endian) {
  if (in.size() >= width) return static_cast<char32_t>(little_endian ? in.little(width) : in.big(width));
  in.skip(in.size());
  return kInvalid;
}

char32_t next_utf16(Cursor& in, bool little_endian) {
  const char32_t high = next_unit(in, 2, little_endian);
  if (high >> 10 != 0xd800 >> 10) return high;
  Cursor ahead = in;
  const char32_t low = next_unit(ahead, 2, little_endian);
  if (low >> 10 != 0xdc00 >> 10) return kInvalid;
  in = ahead;
  return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

char32_t next_utf32(Cursor& in) {
  const char32_t character = next_unit(in, 4, false);
  return character == kUnassigned ? kInvalid : character;
}

// The first pass finds the size, so that a large value takes no more room than it needs.
template <typename Next>
Converted transcode(std::string_view bytes, Arena& arena, Next next) {
  bool replaced = false;
  const auto checked = [&](Cursor& in) {
    const char32_t character = next(in);
    if (character != 0 && boost::locale::utf::is_valid_codepoint(character)) return character;
    replaced = true;
    return character == kUnassigned ? U'?' : kReplacement;
  };
  std::size_t size = 0;
  for (Cursor in(bytes, "text"); !in.empty();) size += Utf8Form::width(checked(in));
  char* const text = static_cast<char*>(arena.allocate(size + 1, 1));
  char* out = text;
  for (Cursor in(bytes, "text"); !in.empty();) out = Utf8Form::encode(checked(in), out);
  return {{text, size}, replaced};
}

class CodePageDecoder {
 public:
  explicit CodePageDecoder(const CodePage& page) : page_(page), iconv_(iconv_open("UTF-32BE", page.iconv_name)) {
    if (reinterpret_cast<std::intptr_t>(iconv_) == -1) {
      throw Error("this system's iconv lacks " + std::string(page.iconv_name) + ", which the character set " +
                  std::string(page.charset) + " needs; install the C library's gconv modules");
    }
    short_codes_.resize(page.form == CodePage::Form::kSingleByte ? 0x100 : 0x10000, kUnassigned);
    for (std::uint32_t code = 0; code < short_codes_.size(); code = code == 0xff ? 0x8100 : code + 1) {
      short_codes_[code] = look_up(code);
    }
    for (char32_t code = 0; code < 0x80; ++code) extends_ascii_ = extends_ascii_ && short_codes_[code] == code;
  }
  CodePageDecoder(const CodePageDecoder&) = delete;
  CodePageDecoder& operator=(const CodePageDecoder&) = delete;
  ~CodePageDecoder() { iconv_close(iconv_); }

  static const CodePageDecoder& of(const CodePage& page) {
    static std::mutex mutex;
    static std::map<const CodePage*, CodePageDecoder> decoders;
    const std::scoped_lock lock(mutex);
    return decoders.try_emplace(&page, page).first->second;
  }

  bool extends_ascii() const { return extends_ascii_; }

  char32_t next(Cursor& in) const {
    const std::size_t size = code_size(in);
    if (size == 0 || size > in.size()) {
      in.skip(1);
      return kInvalid;
    }
    const auto code = static_cast<std::uint32_t>(in.big(size));
    return code < short_codes_.size() ? short_codes_[code] : look_up(code);
  }

 private:
  // 0 if no character starts so.
  std::size_t code_size(Cursor in) const {
    using enum CodePage::Form;
    const std::uint8_t first = in.u8();
    if (first < 0x80 || page_.form == kSingleByte) return 1;
    if (page_.form == kShiftJis && first >= 0xa1 && first <= 0xdf) return 1;
    if (first == 0x80 || first == 0xff || in.empty()) return 0;
    const std::uint8_t second = in.u8();
    if (page_.form == kEucJp) return second < 0xa1 ? 0 : first == 0x8f ? 3 : 2;
    if (page_.form == kUpToFourBytes && second >= '0' && second <= '9') return 4;
    return second < 0x40 ? 0 : 2;
  }

  char32_t look_up(std::uint32_t code) const {
    for (const auto& [first, last, character] : page_.differences) {
      if (code >= first && code <= last) return character == kUnassigned ? character : character + (code - first);
    }
    std::string bytes(1, static_cast<char>(code));
    while ((code >>= 8) != 0) bytes.insert(0, 1, static_cast<char>(code));
    char unit[4];
    char* in = bytes.data();
    char* out = unit;
    std::size_t in_left = bytes.size();
    std::size_t out_left = sizeof unit;
    const std::scoped_lock lock(iconv_mutex_);
    iconv(iconv_, &in, &in_left, &out, &out_left);
    if (in_left != 0 || out_left != 0) return kUnassigned;
    return static_cast<char32_t>(Cursor({unit, sizeof unit}, "text").big(sizeof unit));
  }

  const CodePage& page_;
  iconv_t iconv_;
  mutable std::mutex iconv_mutex_;
  std::vector<char32_t> short_codes_;
  bool extends_ascii_ = true;
};

}  // namespace

struct CharsetConverter::State {
  enum class Form { kUtf8, kAscii, kUcs2, kUtf16, kUtf16Le, kUtf32, kCodePage };
  Form form = Form::kCodePage;
  const CodePageDecoder* code_page = nullptr;
};

CharsetConverter::CharsetConverter(std::string_view charset) : state_(std::make_unique<State>()) {
  using enum State::Form;
  static constexpr std::pair<std::string_view, State::Form> kForms[] = {
      {"utf8mb4", kUtf8}, {"utf8mb3", kUtf8}, {"utf8", kUtf8},       {"binary", kUtf8}, {"ascii", kAscii},
      {"ucs2", kUcs2},    {"utf16", kUtf16},  {"utf16le", kUtf16Le}, {"utf32", kUtf32}};
  for (const auto& [name, form] : kForms) {
    if (name == charset) state_->form = form;
  }
  if (state_->form != kCodePage) return;
  const CodePage* page = find_code_page(charset);
  if (page == nullptr) throw Error("the character set \"" + std::string(charset) + "\" is not supported");
  state_->code_page = &CodePageDecoder::of(*page);
}

CharsetConverter::CharsetConverter(CharsetConverter&& other) noexcept = default;
CharsetConverter& CharsetConverter::operator=(CharsetConverter&& other) noexcept = default;
CharsetConverter::~CharsetConverter() = default;

Converted CharsetConverter::to_utf8(std::string_view bytes, Arena& arena) const {
  using enum State::Form;
  switch (state_->form) {
    case kUtf8:
      return clean_utf8(bytes, arena);
    case kAscii:
      if (is_plain_ascii(bytes)) return {bytes};
      return transcode(bytes, arena, [](Cursor& in) {
        const char32_t code = in.u8();
        return code < 0x80 ? code : kInvalid;
      });
    case kUcs2:
      return transcode(bytes, arena, [](Cursor& in) { return next_unit(in, 2, false); });
    case kUtf16:
    case kUtf16Le:
      return transcode(bytes, arena, [&](Cursor& in) { return next_utf16(in, state_->form == kUtf16Le); });
    case kUtf32:
      return transcode(bytes, arena, next_utf32);
    case kCodePage:
      break;
  }
  const CodePageDecoder& decoder = *state_->code_page;
  if (decoder.extends_ascii() && is_plain_ascii(bytes)) return {bytes};
  return transcode(bytes, arena, [&](Cursor& in) { return decoder.next(in); });
}

Converted clean_utf8(std::string_view bytes, Arena& arena) {
  if (is_plain_ascii(bytes)) return {bytes};
  const char* const end = bytes.data() + bytes.size();
  for (const char* next = bytes.data(); next != end;) {
    const char32_t character = Utf8Form::decode(next, end);
    if (character == 0 || !boost::locale::utf::is_valid_codepoint(character)) return transcode(bytes, arena, next_utf8);
  }
  return {bytes};
}

}  // namespace cdc::binlog
