#include "worker/transform/native_types.h"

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
