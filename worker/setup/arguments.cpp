// Resolves an argument to a target and its mappings, to a table's name, or to a rule.
#include "worker/setup/arguments.h"

#include <set>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {

TargetMappings lock_target(Oid relation) {
  // Lock in the order of the ids, to avoid deadlocks. Another source may join a route while this waits, so repeat.
  std::set<catalog::SourceId> locked;
  for (;;) {
    TargetMappings target = catalog::require_target(relation);
    std::set<catalog::SourceId> missing;
    for (const auto& mapping : target) {
      if (!locked.contains(mapping.source)) missing.insert(mapping.source);
    }
    if (missing.empty()) return target;
    for (const auto id : missing) catalog::lock_for_configuration(id);
    locked.merge(missing);
  }
}

RelationName resolve_target_name(const std::string& text) {
  const std::string hint = "Write it as in SQL: table, or schema.table, with double quotes around odd names.";
  std::vector<std::string> parts;
  try {
    parts = pg::query("SELECT pg_catalog.parse_ident($1)", {text}).at(0).texts(0);
  } catch (const pg::Error& error) {
    if (error.sqlstate != ERRCODE_INVALID_PARAMETER_VALUE) throw;
  }
  if (parts.empty() || parts.size() > 2) {
    throw pg::Error(ERRCODE_INVALID_NAME, "target " + pg::quote_text(text) + " is not a table's name", "", hint);
  }
  for (const auto& part : parts) {
    if (part.size() < NAMEDATALEN) continue;
    throw pg::Error(ERRCODE_NAME_TOO_LONG, "the name " + pg::quote_name(part) + " in target is too long", "",
                    "A name in PostgreSQL has at most " + std::to_string(NAMEDATALEN - 1) + " bytes.");
  }
  if (parts.size() == 2) return {parts[0], parts[1]};

  const pg::Record found = pg::query("SELECT pg_catalog.to_regclass($1)::pg_catalog.oid, pg_catalog.current_schema()",
                                     {pg::quote_name(parts[0])})
                               .at(0);
  if (!found.is_null(0)) {
    const pg::AsRole caller(pg::current_role());
    return name_of(found.oid(0));
  }
  if (found.is_null(1)) {
    throw pg::Error(ERRCODE_UNDEFINED_SCHEMA, "search_path has no schema to create " + pg::quote_name(parts[0]) + " in",
                    "", hint);
  }
  return {found.text(1), parts[0]};
}

catalog::Rule require_rule(const catalog::Source& source, catalog::MappingKind kind, const std::string& subject) {
  if (auto rule = catalog::find_rule(source.id, kind, subject)) return std::move(*rule);
  const std::string noun = kind == catalog::MappingKind::kRoute ? "route" : "database";
  std::string known;
  for (const auto& rule : catalog::source_rules(source.id)) {
    if (rule.kind == kind) known += (known.empty() ? "" : ", ") + pg::quote_text(rule.subject);
  }
  throw pg::Error(ERRCODE_UNDEFINED_OBJECT,
                  "source " + pg::quote_text(source.name) + " has no " + noun + " " + pg::quote_text(subject), "",
                  known.empty() ? "It has none; add_" + noun + " adds one." : "It has " + known + ".");
}

}  // namespace cdc::setup
