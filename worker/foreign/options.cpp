// Validating a list and reading it are the same step, so nothing is stored that cannot be read.
#include "worker/foreign/options.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "worker/catalog/foreign_server.h"
#include "worker/pg/error.h"
#include "worker/values/time_zone.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <foreign/foreign.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace cdc::foreign {
namespace {

using Named = std::map<std::string_view, std::string>;

std::string usual_spelling(std::string_view name) {
  // As source::fold_spelling gives them.
  constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"dbname", "database"},
      {"databasename", "database"},
      {"schemaname", "database"},
      {"schema", "database"},
      {"tablename", "table"},
      {"column", "columnname"},
  });
  const std::string folded = source::fold_spelling(name);
  const auto* other = std::ranges::find_if(kOtherNames, [&](const auto& pair) { return pair.first == folded; });
  return other == kOtherNames.end() ? folded : std::string(other->second);
}

Named by_name(const source::OptionList& list, const std::vector<std::string_view>& valid) {
  Named named;
  for (const auto& [name, value] : list) {
    const auto found = std::ranges::find(valid, usual_spelling(name), source::fold_spelling);
    if (found == valid.end()) {
      std::string names;
      for (const std::string_view each : valid) names += (names.empty() ? "" : ", ") + std::string(each);
      throw pg::Error(ERRCODE_FDW_INVALID_OPTION_NAME, "invalid option \"" + name + "\"", {},
                      "Valid options here are: " + names + ".");
    }
    if (source::trim(value).empty()) {
      throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "invalid value for option \"" + name + "\"", {},
                      "It must not be empty.");
    }
    if (!named.emplace(*found, value).second) {
      throw pg::Error(ERRCODE_DUPLICATE_OBJECT, "option \"" + std::string(*found) + "\" provided more than once",
                      "\"" + name + "\" is another spelling of it.", "Give only one of them.");
    }
  }
  return named;
}

TableOptions parse_table_options(const source::OptionList& list) {
  Named named = by_name(list, {"database", "table", "time_zone"});
  return {{named["database"], named["table"]}, values::parse_time_zone(named["time_zone"])};
}

std::string parse_column_options(const source::OptionList& list) {
  return by_name(list, {"column_name"})["column_name"];
}

}  // namespace

TableOptions table_options(Oid relation) {
  TableOptions options =
      parse_table_options(catalog::read_options(pg::call([&] { return GetForeignTable(relation); })->options));
  schema::TableName& name = options.table;
  if (name.database.empty()) name.database = pg::call([&] { return get_namespace_name(get_rel_namespace(relation)); });
  if (name.table.empty()) name.table = pg::call([&] { return get_rel_name(relation); });
  return options;
}

std::string column_option(Oid relation, int attribute) {
  return parse_column_options(catalog::read_options(
      pg::call([&] { return GetForeignColumnOptions(relation, static_cast<AttrNumber>(attribute)); })));
}

void validate_table_options(const source::OptionList& list) { parse_table_options(list); }

void validate_column_options(const source::OptionList& list) { parse_column_options(list); }

ImportOptions import_options(const source::OptionList& list) {
  Named named = by_name(list, {"lowercase"});
  if (!named.contains("lowercase")) return {};
  bool lowercase = true;
  if (!parse_bool(std::string(source::trim(named["lowercase"])).c_str(), &lowercase)) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "invalid value for option \"lowercase\"", {},
                    "Use true or false.");
  }
  return {lowercase};
}

}  // namespace cdc::foreign
