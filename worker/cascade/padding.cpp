// InnoDB pads a CHAR(n) with spaces to n times the bytes of the character set's longest character. If characters take
// from one to several bytes, every row format but REDUNDANT then drops trailing spaces until n bytes are left.
#include "worker/cascade/padding.h"

#include <algorithm>

#include "worker/schema/charsets.h"
#include "worker/schema/text.h"

namespace cdc::cascade {
namespace {

using schema::Type;

// `text` takes `bytes` in the column's character set, in which a space takes `space_bytes`.
std::string padded(std::string text, std::size_t bytes, std::size_t to_bytes, std::size_t space_bytes = 1) {
  if (bytes < to_bytes) text.append((to_bytes - bytes) / space_bytes, ' ');
  return text;
}

}  // namespace

std::string without_padding(std::string text) {
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

bool keeps_padding(const schema::Column& parent, const schema::Column& child) {
  return parent.type == Type::kChar && child.type == Type::kVarChar;
}

bool may_overlook_children(const schema::Column& parent, const schema::Column& child) {
  const std::string& name = child.collation;
  const bool may_not_pad = name.empty()
                               ? child.charset == "utf8mb4"
                               : name.find("nopad") != std::string::npos || name.find("_0900_") != std::string::npos;
  return parent.type == Type::kVarChar && child.type == Type::kChar && may_not_pad;
}

ChildValue as_child_value(const schema::Column& parent, const schema::Column& child, std::string image,
                          const std::function<std::optional<bool>()>& is_redundant) {
  if (child.type == Type::kChar) return {without_padding(std::move(image))};
  if (child.type == Type::kBinary && image.size() < child.length) image.resize(child.length, '\0');
  if (!keeps_padding(parent, child)) return {std::move(image)};

  const std::string& charset = parent.charset;
  const std::size_t longest = schema::bytes_per_character(charset);
  const auto codes = schema::code_points(image);
  if (longest == 1 || charset == "ucs2" || charset == "utf32") return {padded(image, codes.size(), parent.length)};
  if (charset.starts_with("utf16")) {
    const auto pairs =
        static_cast<std::size_t>(std::ranges::count_if(codes, [](char32_t code) { return code > 0xffff; }));
    return {padded(image, 2 * (codes.size() + pairs), parent.length * longest, 2)};
  }

  // In the East Asian sets a character outside ASCII mostly takes two bytes, but some take one, three or four.
  const bool is_utf8 = charset.starts_with("utf8");
  const auto wide = static_cast<std::size_t>(std::ranges::count_if(codes, [](char32_t code) { return code >= 0x80; }));
  const std::size_t bytes = is_utf8 ? image.size() : codes.size() + wide;
  const std::size_t full = parent.length * longest;
  // InnoDB refuses a change whose value does not fit the child.
  const bool full_fits = codes.size() + full - std::min(bytes, full) <= child.length;
  const std::optional<bool> is_full = full_fits ? is_redundant() : false;
  return {padded(image, bytes, is_full.value_or(false) ? full : parent.length),
          is_full.has_value() && (is_utf8 || wide == 0)};
}

std::optional<bool> has_redundant_rows(source::Connection& connection, const schema::TableName& table) {
  const source::Rows rows =
      connection.query("SELECT row_format = 'Redundant' FROM information_schema.tables WHERE table_schema = " +
                       source::literal(table.database) + " AND table_name = " + source::literal(table.table));
  return rows.size() == 1 ? std::optional(rows.front().at(0) == "1") : std::nullopt;
}

}  // namespace cdc::cascade
