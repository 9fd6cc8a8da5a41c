// Casts are stored as jsonb, and cross to and from C++ as an array of keys and values in turn.
#include "worker/catalog/target_settings.h"

#include <array>

#include "worker/catalog/access.h"
#include "worker/catalog/words.h"
#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

namespace cdc::catalog {
namespace {

constexpr std::array<std::string_view, 2> kTypes{"plain", "native"};

std::string keys_and_values(const std::string& object) {
  return "ARRAY(SELECT unnest(ARRAY[key, value]) FROM jsonb_each_text(" + object + "))";
}

Casts to_casts(const std::vector<std::string>& keys_and_values) {
  Casts casts;
  for (std::size_t i = 0; i + 1 < keys_and_values.size(); i += 2) casts[keys_and_values[i]] = keys_and_values[i + 1];
  return casts;
}

}  // namespace

std::string_view to_string(Types types) { return kTypes.at(static_cast<std::size_t>(types)); }

Types parse_types(std::string_view text) { return static_cast<Types>(parse_word("types", text, kTypes)); }

Casts parse_casts(const std::string& json) {
  const auto rows = query("SELECT " + keys_and_values("$1::jsonb") +
                              " WHERE $1::jsonb @@ 'strict $.type() == \"object\" && !exists($.* ? (@.type() != "
                              "\"string\"))'",
                          {json});
  if (rows.empty()) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "casts is not a JSON object of strings", "",
                    R"hint(Write it as '{"binary(16)": "uuid", "orders.note": "text"}'.)hint");
  }
  return to_casts(rows.front().texts(0));
}

std::string settings_values(std::size_t first_parameter) {
  const auto parameter = [&](std::size_t i) { return "$" + std::to_string(first_parameter + i); };
  return parameter(0) + ", " + parameter(1) + ", nullif(jsonb_object(" + parameter(2) + "::text[]), '{}'), nullif(" +
         parameter(3) + ", ''), nullif(" + parameter(4) + "::text[], '{}')";
}

void append_settings(const TargetSettings& settings, std::vector<pg::Param>& params) {
  std::vector<std::string> casts;
  for (const auto& [from, to] : settings.casts) casts.insert(casts.end(), {from, to});
  params.insert(params.end(), {settings.copy_indexes, to_string(settings.types), casts, settings.time_zone,
                               settings.exclude_columns});
}

std::string selected_settings(const std::string& copy_indexes) {
  return copy_indexes + ", types, CASE WHEN casts IS NOT NULL THEN " + keys_and_values("casts") +
         " END, time_zone, exclude_columns";
}

TargetSettings read_settings(const pg::Record& row, std::size_t first_field) {
  return {.copy_indexes = row.is_null(first_field) ? std::nullopt : std::optional(row.boolean(first_field)),
          .types = parse_types(row.text(first_field + 1)),
          .casts = to_casts(row.texts(first_field + 2)),
          .time_zone = row.text(first_field + 3),
          .exclude_columns = row.texts(first_field + 4)};
}

}  // namespace cdc::catalog
