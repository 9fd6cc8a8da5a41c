// Writes a value of each MySQL type as a literal. The text must be ASCII, with no backslash.
#include "worker/recovery/mysql_values.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/locale/utf.hpp>
#include <map>
#include <unordered_map>

#include "worker/binlog/charset.h"
#include "worker/binlog/code_pages.h"
#include "worker/pg/error.h"
#include "worker/recovery/mysql_json.h"
#include "worker/schema/text.h"
#include "worker/source/connection.h"
#include "worker/source/fields.h"
#include "worker/values/allocator.h"
#include "worker/values/labels.h"
#include "worker/values/to_value.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/array.h>
#include <utils/date.h>
#include <utils/fmgrprotos.h>
#include <utils/timestamp.h>
}

namespace cdc::recovery {
namespace {

using schema::Type;

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";
// A statement would otherwise hold a long value twice, and max_allowed_packet limits its size.
constexpr std::size_t kLongestCompared = 1024;

bool has_labels(const schema::Column& column) { return column.type == Type::kEnum || column.type == Type::kSet; }

// gb18030 has one code for each character, as the forms of Unicode do, and too many to list.
const binlog::CodePage* code_page_of(const schema::Column& column) {
  const binlog::CodePage* page = has_labels(column) ? nullptr : binlog::find_code_page(column.charset);
  return page != nullptr && page->form != binlog::CodePage::Form::kUpToFourBytes ? page : nullptr;
}

// From each character, in UTF-8, to its code. That is empty where the character has several, as in cp932.
const std::unordered_map<std::string, std::string>& codes_of(const binlog::CodePage& page) {
  static auto& known = *new std::map<const binlog::CodePage*, std::unordered_map<std::string, std::string>>;
  if (known.contains(&page)) return known.at(&page);
  std::unordered_map<std::string, std::string> codes;
  const binlog::CharsetConverter converter(page.charset);
  const auto add = [&](const std::string& code) {
    binlog::Arena arena;
    const binlog::Converted character = converter.to_utf8(code, arena);
    if (character.replaced) return;
    const auto width = boost::locale::utf::utf_traits<char>::trail_length(character.text.front()) + 1;
    if (std::cmp_not_equal(width, character.text.size())) return;
    if (const auto [entry, is_new] = codes.try_emplace(std::string(character.text), code); !is_new)
      entry->second.clear();
  };
  for (int first = 1; first < 256; ++first) {
    add({static_cast<char>(first)});
    for (int second = 1; second < 256 && first >= 0x80 && page.form != binlog::CodePage::Form::kSingleByte; ++second) {
      add({static_cast<char>(first), static_cast<char>(second)});
      if (page.form == binlog::CodePage::Form::kEucJp)
        add({'\x8f', static_cast<char>(first), static_cast<char>(second)});
    }
  }
  return known[&page] = std::move(codes);
}

std::optional<std::string> in_code_page(const binlog::CodePage& page, std::string_view text) {
  const auto& codes = codes_of(page);
  std::string bytes;
  while (!text.empty()) {
    const auto width = static_cast<std::size_t>(boost::locale::utf::utf_traits<char>::trail_length(text.front()) + 1);
    const auto code = codes.find(std::string(text.substr(0, width)));
    if (code == codes.end() || code->second.empty()) return std::nullopt;
    bytes += code->second;
    text.remove_prefix(width);
  }
  return bytes;
}

std::string digest_if_long(std::string_view bytes) {
  if (bytes.size() <= kLongestCompared) return {};
  const Datum value = values::Allocator().varlena(bytes);
  const std::string_view digest =
      values::varlena_bytes(pg::call([&] { return DirectFunctionCall1(sha256_bytea, value); }));
  return boost::algorithm::hex_lower(std::string(digest));
}

MySqlValue of_literal(std::string literal, std::string_view bytes = {}) {
  const std::uint64_t hash = std::hash<std::string>()(literal);
  return {std::move(literal), digest_if_long(bytes), hash};
}

// A label that is empty, or there twice, leaves no trace of which one was meant.
bool has_one_number(const schema::Column& column, std::string_view text) {
  if (column.type == Type::kSet && std::ranges::count(column.labels, "") != 0) return false;
  const auto number = values::label_value(column, text);
  if (!number || column.type == Type::kEnum) return number && std::ranges::count(column.labels, text) <= 1;
  for (std::size_t i = 0; i < column.labels.size(); ++i) {
    if ((*number >> i & 1) != 0 && std::ranges::count(column.labels, column.labels[i]) > 1) return false;
  }
  return true;
}

std::optional<MySqlValue> of_text(const schema::Column& column, std::string_view text) {
  if (has_labels(column) && !has_one_number(column, text)) return std::nullopt;
  MySqlValue value = of_literal(text_literal(text), text);
  if (const binlog::CodePage* page = code_page_of(column)) {
    const std::optional<std::string> bytes = in_code_page(*page, text);
    if (!bytes) return std::nullopt;
    if (*bytes != text || !value.literal.starts_with('\'')) {
      value = of_literal('_' + column.charset + ' ' + source::hex_literal(*bytes), *bytes);
    }
  }
  value.hash = std::hash<std::string>()(schema::fold_case(text.substr(0, text.find_last_not_of(' ') + 1)));
  return value;
}

std::string_view vector_bytes(Datum datum) {
  return pg::call([&] {
    const ArrayType* array = DatumGetArrayTypeP(datum);
    const auto count = static_cast<std::size_t>(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)));
    return std::string_view(ARR_DATA_PTR(array), count * sizeof(float));
  });
}

}  // namespace

std::string text_literal(std::string_view utf8) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '\\'; };
  // MariaDB can take '' for NULL.
  const bool needs_hex = utf8.empty() || !std::ranges::all_of(utf8, is_plain);
  return needs_hex ? "_utf8mb4 " + source::hex_literal(utf8) : source::literal(utf8);
}

MySqlValue null_value() { return of_literal("NULL"); }

std::optional<MySqlValue> mysql_value(const schema::Column& column, Datum datum) {
  if (schema::has_charset(column.type)) return of_text(column, values::varlena_bytes(datum));
  if (column.type == Type::kJson) {
    return of_literal(
        json_expression(pg::call([&] { return DatumGetCString(DirectFunctionCall1(jsonb_out, datum)); })));
  }
  if (column.type == Type::kVector) return of_literal(source::hex_literal(vector_bytes(datum)), vector_bytes(datum));
  binlog::Arena arena;
  const std::optional<binlog::Value> value = values::source_value(column, datum, arena);
  if (!value) return std::nullopt;
  const auto* bytes = std::get_if<binlog::Bytes>(&*value);
  return of_literal(source::value_literal(column, *value), bytes != nullptr ? bytes->bytes : std::string_view());
}

bool may_be_replacement(const schema::Column& column, std::optional<Datum> datum) {
  if (column.type == Type::kDate) return !datum || DATE_NOT_FINITE(DatumGetDateADT(*datum));
  if (column.type == Type::kDateTime || column.type == Type::kTimestamp) {
    return !datum || TIMESTAMP_NOT_FINITE(DatumGetTimestamp(*datum));
  }
  if (!datum || (!schema::has_charset(column.type) && column.type != Type::kJson)) return false;
  const std::string_view bytes = values::varlena_bytes(*datum);
  // A code to which its character set gives no character is read as "?".
  return bytes.find(kReplacementCharacter) != std::string_view::npos ||
         (binlog::find_code_page(column.charset) != nullptr && bytes.find('?') != std::string_view::npos);
}

bool is_enum_error(const schema::Column& column, const MySqlValue& value) {
  return column.type == Type::kEnum && value.literal == text_literal("") && std::ranges::count(column.labels, "") == 0;
}

std::string is_equal_sql(const schema::Column& column, const MySqlValue& value) {
  return schema::quote(column.name) + (value.is_null() ? " IS NULL" : " = " + value.literal);
}

std::string is_same_sql(const schema::Column& column, const MySqlValue& value) {
  if (value.is_null()) return is_equal_sql(column, value);
  std::string stored = schema::quote(column.name);
  // Through text, since a date or decimal in a document comes back as its text.
  const auto reparsed = [](const std::string& json) { return "CAST(CAST(" + json + " AS CHAR) AS JSON)"; };
  if (column.type == Type::kJson) return reparsed(stored) + " = " + reparsed(value.literal);
  const bool is_text = schema::has_charset(column.type);
  if (is_text && code_page_of(column) == nullptr && (has_labels(column) || !column.charset.starts_with("utf8"))) {
    stored = "CONVERT(" + stored + " USING utf8mb4)";
  }
  if (column.type == Type::kGeometry || column.type == Type::kVector) stored = "UNHEX(HEX(" + stored + "))";
  if (!value.digest.empty()) return "SHA2(" + stored + ", 256) = '" + value.digest + '\'';
  return is_text ? "CAST(" + stored + " AS BINARY) = CAST(" + value.literal + " AS BINARY)"
                 : stored + " = " + value.literal;
}

}  // namespace cdc::recovery
