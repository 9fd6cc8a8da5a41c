// The server's rules for a column's type, character set and default, and for which changes keep its values.
#include "worker/schema/columns.h"

#include <algorithm>
#include <array>

#include "worker/schema/charsets.h"
#include "worker/schema/defaults.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

constexpr std::uint64_t kLongestVarChar = 0xffff;

bool has_labels(const Column& column) { return column.type == Type::kEnum || column.type == Type::kSet; }

std::uint64_t blob_size(std::uint64_t bytes) {
  for (const std::uint64_t size : {0xffU, 0xffffU, 0xffffffU}) {
    if (bytes <= size) return size;
  }
  return 0xffffffff;
}

void set_charset(Column& column, const Charset& charset) {
  column.charset = charset.name;
  column.collation = charset.collation;
  if (charset.name == "binary" && !has_labels(column)) {
    column.type = column.type == Type::kChar      ? Type::kBinary
                  : column.type == Type::kVarChar ? Type::kVarBinary
                                                  : Type::kBlob;
    column.charset.clear();
    column.collation.clear();
    column.is_json = false;
  }
}

// Outside of strict mode the server makes such a column a TEXT or BLOB.
void check_length(const Column& column) {
  if ((column.type == Type::kVarChar || column.type == Type::kVarBinary) &&
      column.length * bytes_per_character(column.charset) > kLongestVarChar) {
    throw Error("column " + quote(column.name) + " is too long for its type");
  }
}

// The rules from before explicit_defaults_for_timestamp.
void apply_timestamp_rules(const ColumnClause& clause, bool first, Column& column) {
  if (clause.explicit_null || column.generated != Generated::kNo) return;
  column.nullable = false;
  if (clause.default_value) return;
  column.default_value = first && !clause.on_update ? Default{Default::Kind::kExpression, "CURRENT_TIMESTAMP"}
                                                    : resolve_default(column, {Literal::Kind::kNumber, "0"}, {});
}

bool number_fits(const Column& before, const Column& after) {
  if (after.is_unsigned && !before.is_unsigned) return false;
  if (is_integer(before.type) && is_integer(after.type)) {
    return before.is_unsigned == after.is_unsigned ? before.type <= after.type : before.type < after.type;
  }
  const auto whole_digits = [](const Column& column) -> std::uint64_t {
    constexpr std::array<std::uint64_t, 5> kDigits = {3, 5, 8, 10, 20};
    if (column.type == Type::kBigInt && !column.is_unsigned) return 19;
    return is_integer(column.type) ? kDigits.at(static_cast<std::size_t>(column.type)) : column.length - column.scale;
  };
  if (after.type == Type::kDecimal) {
    return (is_integer(before.type) || before.type == Type::kDecimal) && before.scale <= after.scale &&
           whole_digits(before) <= whole_digits(after);
  }
  if (before.type == after.type && before.scale == after.scale && before.length != 0) {
    return after.length == 0 || before.length <= after.length;
  }
  const bool real = before.type == Type::kFloat || before.type == Type::kDouble;
  return real && (after.type == before.type || after.type == Type::kDouble) && after.length == 0;
}

bool string_fits(const Column& before, const Column& after) {
  const bool text = has_charset(after.type);
  if (before.type < Type::kChar || before.type > Type::kBlob || has_labels(before) ||
      has_charset(before.type) != text || !converts_exactly(before.charset, after.charset)) {
    return false;
  }
  // CHAR drops trailing spaces, and BINARY pads.
  if (after.type == Type::kChar && before.type != Type::kChar) return false;
  if (after.type == Type::kBinary) return before.type == Type::kBinary && before.length == after.length;
  if (after.type != Type::kText) return before.length <= after.length;
  // The length of a TEXT counts bytes. No value of a LONGTEXT is near its limit, as packets end at 1 GB.
  const bool same_bytes = before.type == Type::kText && (before.charset == after.charset ||
                                                         (before.charset == "utf8mb3" && after.charset == "utf8mb4"));
  const std::uint64_t longest = std::min<std::uint64_t>(before.length, 0x3fffffff);
  return longest * (same_bytes ? 1 : bytes_per_character(after.charset)) <= after.length;
}

bool labels_fit(const Column& before, const Column& after) {
  if (before.type != after.type) return false;
  const auto stored = [&](const std::string& label) { return can_store(after.charset, label); };
  if (before.charset != after.charset && !std::ranges::all_of(before.labels, stored)) return false;
  if (before.labels.size() <= after.labels.size() &&
      std::equal(before.labels.begin(), before.labels.end(), after.labels.begin())) {
    return true;
  }
  // Otherwise each value is looked up by its text. A SET prints in the order of its labels.
  if (before.type == Type::kSet || std::ranges::count(after.labels, "") != 0) return false;
  return std::ranges::all_of(before.labels, [&](const std::string& label) {
    const auto found = std::ranges::find_if(after.labels, [&](const std::string& l) { return same_name(l, label); });
    return found != after.labels.end() && *found == label;
  });
}

}  // namespace

Column resolve_column(const ColumnClause& clause, const Charset& table_charset, bool first_timestamp,
                      const SessionSettings& session) {
  Column column = clause.column;
  if (has_charset(column.type)) {
    Charset charset = resolve_charset({column.charset, column.collation}, table_charset, session);
    if (charset.name.empty()) throw Error("the character set of column " + quote(column.name) + " is not known");
    if (clause.binary_collation && column.collation.empty() && charset.name != "binary") {
      charset.collation = charset.name + "_bin";
    }
    set_charset(column, charset);
  } else {
    column.charset.clear();
    column.collation.clear();
  }
  if (clause.sized) column.length = blob_size(column.length * bytes_per_character(column.charset));
  check_length(column);
  const bool is_mariadb = session.dialect.flavor == Flavor::kMariaDb;
  column.is_json = column.is_json && is_mariadb && column.type == Type::kText && column.length == 0xffffffff;
  // Since 8.0.19, MySQL shows the width of a TINYINT(1) only if it is signed.
  if (column.type == Type::kTinyInt && column.is_unsigned && !is_mariadb && session.dialect.version >= 80019) {
    column.length = 0;
  }
  if (column.charset != "binary") {
    for (std::string& label : column.labels) label.erase(label.find_last_not_of(' ') + 1);
  }
  if (clause.default_value) column.default_value = resolve_default(column, *clause.default_value, session);
  if (column.type == Type::kTimestamp && !session.dialect.explicit_defaults_for_timestamp) {
    apply_timestamp_rules(clause, first_timestamp, column);
  }
  return column;
}

void convert_column(Column& column, const Charset& charset) {
  if (!has_charset(column.type) || column.charset == "binary") return;
  if (column.type == Type::kText) {
    column.length = blob_size(column.length / bytes_per_character(column.charset) * bytes_per_character(charset.name));
  }
  set_charset(column, charset);
  check_length(column);
}

void settle_default(Column& column) {
  Default::Kind& kind = column.default_value.kind;
  if (kind != Default::Kind::kNone && kind != Default::Kind::kNull) return;
  const bool null = column.nullable && column.generated == Generated::kNo && !column.auto_increment;
  kind = null ? Default::Kind::kNull : Default::Kind::kNone;
}

bool replaces_nulls(const Column& before, const Column& after, const Dialect& dialect) {
  const bool refused =
      (dialect.sql_mode & kStrictModes) != 0 && after.type != Type::kTimestamp && !after.auto_increment;
  return before.nullable && !after.nullable && !refused;
}

bool replaces_zeros(const Column& before, const Column& after) {
  return after.auto_increment && !before.auto_increment;
}

bool keeps_values(const Column& before, const Column& after, const Dialect& dialect) {
  // In that mode the copy reads a CHAR with its padding, and any other type stores it.
  if (before.type == Type::kChar && after.type != Type::kChar && (dialect.sql_mode & kPadCharToFullLength) != 0) {
    return false;
  }
  switch (after.type) {
    case Type::kDateTime:
    case Type::kTimestamp:
    case Type::kTime:
      return (before.type == after.type || (before.type == Type::kDate && after.type == Type::kDateTime)) &&
             before.scale <= after.scale;
    case Type::kBit:
    case Type::kVector:
      return before.type == after.type && before.length <= after.length;
    case Type::kEnum:
    case Type::kSet:
      return labels_fit(before, after);
    case Type::kYear:
    case Type::kDate:
      return before.type == after.type;
    default:
      if (after.type <= Type::kDouble) return number_fits(before, after);
      return after.type <= Type::kBlob ? string_fits(before, after) : before.type == after.type;
  }
}

}  // namespace cdc::schema
