// Finds a definition's columns and key, and writes and parses the names of tables and types.
#include "worker/schema/table.h"

#include <algorithm>
#include <array>
#include <utility>

#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

bool identifies_rows(const Table& table, const Index& index) {
  return index.kind == Index::Kind::kUnique && !index.hashed &&
         std::ranges::all_of(index.parts, [&](const IndexPart& part) {
           const auto place = find_column(table, part.column);
           return place && !table.columns[*place].nullable && table.columns[*place].generated != Generated::kVirtual;
         });
}

std::string quote_if_needed(std::string_view name) {
  const bool plain = !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return c >= 0x80 || c == '_' || c == '$' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
  });
  return plain ? std::string(name) : quote(name);
}

// Takes one part of db.table from the front of the text. Empty if there is none.
std::string take_name(std::string_view& text) {
  if (!text.starts_with('`')) {
    const std::string_view name = text.substr(0, text.find_first_of(".`"));
    text.remove_prefix(name.size());
    return std::string(name);
  }
  std::string name;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '`' && (++i == text.size() || text[i] != '`')) {
      text.remove_prefix(i);
      return name;
    }
    name += text[i];
  }
  return {};
}

std::string size_prefix(std::uint64_t bytes) {
  if (bytes <= 0xff) return "tiny";
  if (bytes <= 0xffff) return "";
  return bytes <= 0xffffff ? "medium" : "long";
}

// In the order of Type.
constexpr std::array kTypeNames = {"tinyint", "smallint", "mediumint", "int",  "bigint",   "year",      "decimal",
                                   "float",   "double",   "bit",       "date", "datetime", "timestamp", "time",
                                   "char",    "varchar",  "text",      "enum", "set",      "binary",    "varbinary",
                                   "blob",    "json",     "geometry",  "uuid", "inet4",    "inet6",     "vector"};
static_assert(kTypeNames.size() == static_cast<std::size_t>(Type::kVector) + 1);

}  // namespace

std::optional<std::size_t> find_column(const Table& table, std::string_view name) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (same_name(table.columns[i].name, name)) return i;
  }
  return std::nullopt;
}

const Index* key_index(const Table& table) {
  auto found = std::ranges::find(table.indexes, Index::Kind::kPrimary, &Index::kind);
  if (found == table.indexes.end()) {
    found = std::ranges::find_if(table.indexes, [&](const Index& index) { return identifies_rows(table, index); });
  }
  return found == table.indexes.end() ? nullptr : &*found;
}

std::vector<std::size_t> key_columns(const Table& table) {
  std::vector<std::size_t> places;
  if (const Index* key = key_index(table)) {
    for (const IndexPart& part : key->parts) places.push_back(find_column(table, part.column).value());
  }
  return places;
}

std::size_t hidden_columns(const Table& table) {
  std::size_t count = 0;
  for (const Index& index : table.indexes) {
    count += index.hashed ? 1 : std::ranges::count(index.parts, "", &IndexPart::column);
  }
  return count;
}

bool is_integer(Type type) { return type <= Type::kBigInt; }

bool has_charset(Type type) { return type >= Type::kChar && type <= Type::kSet; }

std::string type_text(const Column& column) {
  std::string text = kTypeNames.at(static_cast<std::size_t>(column.type));
  const std::string length = std::to_string(column.length);
  const std::string scale = std::to_string(column.scale);
  switch (column.type) {
    case Type::kText:
    case Type::kBlob:
      return size_prefix(column.length) + text;
    case Type::kDecimal:
    case Type::kFloat:
    case Type::kDouble:
      if (column.length != 0) text += "(" + length + "," + scale + ")";
      break;
    case Type::kDateTime:
    case Type::kTimestamp:
    case Type::kTime:
      return column.scale == 0 ? text : text + "(" + scale + ")";
    case Type::kBit:
    case Type::kChar:
    case Type::kVarChar:
    case Type::kBinary:
    case Type::kVarBinary:
    case Type::kVector:
      return text + "(" + length + ")";
    default:
      if (column.type == Type::kTinyInt && column.length == 1) text += "(1)";
  }
  return column.is_unsigned ? text + " unsigned" : text;
}

std::string quote(std::string_view identifier) {
  std::string quoted = "`";
  for (const char c : identifier) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

std::string quote(const TableName& name) { return quote(name.database) + '.' + quote(name.table); }

std::string display(const TableName& name) {
  return quote_if_needed(name.database) + '.' + quote_if_needed(name.table);
}

std::optional<TableName> parse_table_name(std::string_view text) {
  std::string database = take_name(text);
  if (database.empty() || !text.starts_with('.')) return std::nullopt;
  text.remove_prefix(1);
  std::string table = take_name(text);
  if (table.empty() || !text.empty()) return std::nullopt;
  return TableName{std::move(database), std::move(table)};
}

}  // namespace cdc::schema
