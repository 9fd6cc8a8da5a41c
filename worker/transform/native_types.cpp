// Chooses a column's native type from its MySQL type and collation.
#include "worker/transform/native_types.h"

#include <algorithm>
#include <array>
#include <set>

#include "worker/binlog/charset.h"
#include "worker/source/tables.h"

#include "worker/pg/postgres.h"

namespace cdc::transform {

using schema::Type;

NativeType native_type(const schema::Column& column) {
  if ((column.type == Type::kTinyInt || column.type == Type::kBit) && column.length == 1) return NativeType::kBoolean;
  if (column.type == Type::kEnum && enum_labels(column)) return NativeType::kEnum;
  if (column.type == Type::kSet) return NativeType::kTextArray;
  if (column.is_json) return NativeType::kJsonb;
  return ignores_case(column) ? NativeType::kCitext : NativeType::kPlain;
}

bool ignores_case(const schema::Column& column) { return column.collation.ends_with("_ci"); }

bool ignores_all_ascii_case(const schema::Column& column) {
  constexpr std::array kLanguageNeutral{"_general_ci", "_unicode_ci",    "_unicode_520_ci", "_0900_ai_ci",
                                        "_0900_as_ci", "_uca1400_ai_ci", "_uca1400_as_ci"};
  if (column.collation == "latin1_swedish_ci" || column.collation == "ascii_general_ci") return true;
  return column.charset.starts_with("utf") && std::ranges::any_of(kLanguageNeutral, [&](const char* suffix) {
           return column.collation == column.charset + suffix;
         });
}

std::optional<std::vector<std::string>> enum_labels(const schema::Column& column) {
  std::vector<std::string> labels;
  std::set<std::string> seen;  // outside of strict mode, MySQL accepts a label twice
  binlog::Arena arena;
  for (const std::string& written : column.labels) {
    // The definition is read again when a row has such a label, which is added then.
    if (written == source::kUnknownLabel) continue;
    const std::string label(binlog::clean_utf8(written, arena).text);
    if (label.size() >= NAMEDATALEN) return std::nullopt;
    if (seen.insert(label).second) labels.push_back(label);
  }
  return labels;
}

}  // namespace cdc::transform
