// Reads a collation's weights from MySQL, and writes the SQL function that folds text by them.
#include "worker/cutover/folds.h"

#include <algorithm>
#include <vector>

#include "worker/catalog/preparation.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/schema/dialect.h"
#include "worker/schema/text.h"
#include "worker/setup/relation.h"

namespace cdc::cutover {
namespace {

constexpr const char* kFoldPrefix = "mysql_fold_";

struct Character {
  std::uint64_t code = 0;
  std::string weight;  // in hexadecimal
};

// In the order of their codes. Beyond the second plane no two characters of note are equal.
std::vector<Character> read_characters(source::Connection& connection, const std::string& collation) {
  const std::string charset = collation.substr(0, collation.find('_'));
  std::string digit = "(SELECT 0 AS n";
  for (int i = 1; i < 16; ++i) digit += " UNION ALL SELECT " + std::to_string(i);
  digit += ")";
  const bool is_wide = charset == "utf8mb4" || charset.starts_with("utf16") || charset == "utf32";
  const std::string text = "CONVERT(CHAR(n USING utf32) USING " + schema::quote(charset) + ")";
  const source::Rows rows = connection.query(
      "SELECT n, HEX(WEIGHT_STRING(" + text + " COLLATE " + schema::quote(collation) +
      ")) FROM (SELECT p.n * 65536 + a.n * 4096 + b.n * 256 + c.n * 16 + d.n AS n FROM (SELECT 0 AS n" +
      (is_wide ? " UNION ALL SELECT 1" : "") + ") p, " + digit + " a, " + digit + " b, " + digit + " c, " + digit +
      " d) codes WHERE n > 0 AND n NOT BETWEEN 55296 AND 57343 AND HEX(CONVERT(" + text +
      " USING utf32)) = LPAD(HEX(n), 8, '0')");
  std::vector<Character> characters;
  for (const source::Row& row : rows) {
    if (row.at(1)) characters.push_back({source::to_number(row.at(0)), *row[1]});
  }
  std::ranges::sort(characters, {}, &Character::code);
  return characters;
}

// As it stands in a JSON string.
std::string json_character(std::uint64_t code) {
  const auto byte = [](std::uint64_t bits) { return static_cast<char>(bits); };
  const auto tail = [&](int shift) { return byte(0x80 | (code >> shift & 0x3F)); };
  if (code < ' ' || code == '"' || code == '\\') return "\\u00" + schema::hex(std::string(1, byte(code)));
  if (code < 0x80) return {byte(code)};
  if (code < 0x800) return {byte(0xC0 | code >> 6), tail(0)};
  if (code < 0x10000) return {byte(0xE0 | code >> 12), tail(6), tail(0)};
  return {byte(0xF0 | code >> 18), tail(12), tail(6), tail(0)};
}

// A character with several weights, such as 'ß', stands for the characters that have each of them, if all do exist.
std::string fold_of(const std::string& weight, const std::map<std::string, std::uint64_t>& first, std::size_t unit) {
  std::string fold;
  for (std::size_t at = 0; at < weight.size(); at += unit) {
    const auto found = first.find(weight.substr(at, unit));
    if (found == first.end()) return json_character(first.at(weight));
    fold += json_character(found->second);
  }
  return fold;
}

std::string inline_map_name(const std::string& collation) { return pg::quote_name("_map_" + collation); }

}  // namespace

const Folds::Weights& Folds::weights_of(const std::string& collation) {
  if (const auto known = weights_.find(collation); known != weights_.end()) return known->second;
  std::vector<Character> characters = read_characters(connection_, collation);
  std::map<std::string, std::uint64_t> first;
  for (const Character& character : characters) first.try_emplace(character.weight, character.code);
  const auto weight_of = [&](std::uint64_t code) {
    const auto found = std::ranges::lower_bound(characters, code, {}, &Character::code);
    return found != characters.end() && found->code == code ? found->weight : "";
  };
  const std::size_t unit = weight_of('A').size();
  if (unit == 0) throw schema::Error("the server gives no weights for the collation " + collation);

  Weights weights;
  weights.has_one_astral_weight = !weight_of(0x1F600).empty() && weight_of(0x1F600) == weight_of(0x1F601);
  bool ascii_is_upper = true, ascii_is_same = true;
  for (const auto& [code, weight] : characters) {
    if (code > 0xFFFF && weights.has_one_astral_weight) break;
    const std::string fold = fold_of(weight, first, unit);
    const std::string own = json_character(code);
    if (fold != own) weights.map += (weights.map.empty() ? "\"" : ",\"") + own + "\":\"" + fold + "\"";
    if (code < ' ' || code > '~') continue;
    ascii_is_same = ascii_is_same && fold == own;
    ascii_is_upper = ascii_is_upper && fold == json_character(code >= 'a' && code <= 'z' ? code - 'a' + 'A' : code);
  }
  weights.map = "{" + weights.map + "}";
  weights.ascii = ascii_is_upper ? "pg_catalog.upper" : ascii_is_same ? "pg_catalog.text" : "";
  return weights_[collation] = std::move(weights);
}

// It runs under the application's search_path, where an index must not depend on what that finds.
std::string Folds::body(const Weights& weights, const std::string& argument, const std::string& map) {
  const std::string text = "(" + argument + " COLLATE pg_catalog.\"C\")";
  std::string character = "coalesce(" + map + " OPERATOR(pg_catalog.->>) _c, _c)";
  if (weights.has_one_astral_weight) {
    character = "CASE WHEN pg_catalog.ascii(_c) OPERATOR(pg_catalog.>) 65535 THEN pg_catalog.chr(65533) ELSE " +
                character + " END";
  }
  std::string sql = "(CASE";
  if (!weights.ascii.empty())
    sql += " WHEN " + text + " OPERATOR(pg_catalog.~) '^[ -~]*$' THEN " + weights.ascii + text;
  return sql + " WHEN " + text + " IS NOT NULL THEN (SELECT coalesce(pg_catalog.string_agg(" + character +
         ", '' ORDER BY _n), '') FROM pg_catalog.string_to_table(" + text + ", NULL) WITH ORDINALITY _s (_c, _n)) END)";
}

// A function of that name is used only if the extension made it, and no other role can change it.
const Folds::Function& Folds::function_for(Oid target, const std::string& collation) {
  const pg::Record table = pg::query("SELECT relnamespace, relowner FROM pg_class WHERE oid = $1", {target}).at(0);
  Function& function = functions_[{table.oid(0), table.oid(1), collation}];
  for (int n = 1; function.name.empty(); ++n) {
    const std::string name = kFoldPrefix + collation + (n == 1 ? "" : "_" + std::to_string(n));
    const auto owners =
        pg::query("SELECT proowner, oid FROM pg_proc WHERE pronamespace = $1 AND proname = $2", {table.oid(0), name});
    if (owners.size() > 1 || (owners.size() == 1 && owners[0].oid(0) != table.oid(1))) continue;
    if (owners.size() == 1 && !catalog::is_owned_fold(owners[0].oid(1))) continue;
    function = {setup::quoted({setup::name_of(target).schema, name}), target, !owners.empty()};
  }
  return function;
}

std::string Folds::call(Oid target, const std::string& collation, const std::string& argument) {
  return function_for(target, collation).name + "(" + argument + ")";
}

std::string Folds::evaluate(Oid target, const std::string& collation, const std::string& argument) {
  if (function_for(target, collation).exists) return call(target, collation, argument);
  return body(weights_of(collation), argument, "(TABLE " + inline_map_name(collation) + ")");
}

std::string Folds::with_clause(const std::string& query) const {
  std::string with;
  for (const auto& [collation, weights] : weights_) {
    if (query.find(inline_map_name(collation)) == std::string::npos) continue;
    with += (with.empty() ? "WITH " : ", ") + inline_map_name(collation) + " AS MATERIALIZED (SELECT " +
            pg::quote_text(weights.map) + "::jsonb) ";
  }
  return with;
}

bool Folds::are_all_created() const {
  return std::ranges::all_of(functions_, [](const auto& entry) { return entry.second.exists; });
}

bool Folds::is_usable(const std::string& sql) const {
  return std::ranges::none_of(functions_, [&](const auto& entry) {
    return !entry.second.exists && sql.find(entry.second.name + "(") != std::string::npos;
  });
}

void Folds::create_missing() {
  for (auto& [key, function] : functions_) {
    if (function.exists) continue;
    const std::string& collation = std::get<2>(key);
    const Weights& weights = weights_of(collation);
    const std::string code =
        "BEGIN RETURN " + body(weights, "$1", pg::quote_text(weights.map) + "::pg_catalog.jsonb") + "; END";
    const pg::AsOwner owner(function.target);
    pg::execute("CREATE FUNCTION " + function.name +
                "(text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS " + pg::quote_text(code));
    pg::execute("GRANT EXECUTE ON FUNCTION " + function.name + "(text) TO PUBLIC");
    pg::execute(
        "COMMENT ON FUNCTION " + function.name + "(text) IS " +
        pg::quote_text("The same for all texts that are equal in MySQL's " + collation + ", trailing spaces aside."));
    catalog::record_fold(function.name + "(text)");
    function.exists = true;
  }
}

}  // namespace cdc::cutover
