// The validator of the foreign-data wrapper, which has no handler: it only lends its servers and user mappings.
#include <set>
#include <string>

#include "extension/secret.h"
#include "worker/catalog/foreign_server.h"
#include "worker/pg/role.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/reloptions.h>
#include <catalog/pg_foreign_server.h>
#include <catalog/pg_foreign_table.h>
#include <catalog/pg_user_mapping.h>
#include <utils/guc.h>
}

namespace cdc::extension {
namespace {

bool belongs(const source::OptionName& option, Oid object) {
  return object == (option.is_credential ? UserMappingRelationId : ForeignServerRelationId);
}

std::string valid_options(Oid object) {
  std::string names;
  for (const source::OptionName& option : source::option_names()) {
    if (belongs(option, object)) names += (names.empty() ? "" : ", ") + std::string(option.name);
  }
  return names.empty() ? "There are no valid options here." : "Valid options here are: " + names + ".";
}

void validate(const source::OptionList& list, Oid object) {
  if (object == ForeignTableRelationId) {
    throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED, "the wrapper mysql_cdc has no foreign tables", {},
                    "Replicate the table with mysql_cdc.add_table().");
  }
  source::Options options;
  std::set<std::string_view> given;
  for (const auto& [name, value] : list) {
    const source::OptionName* option = source::find_option(name);
    if (option == nullptr || !belongs(*option, object)) {
      throw pg::Error(ERRCODE_FDW_INVALID_OPTION_NAME, "invalid option \"" + name + "\"", {}, valid_options(object));
    }
    if (option->is_path && !pg::is_superuser(pg::current_role())) {
      throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "only a superuser may set option \"" + name + "\"",
                      "It names a file or socket on PostgreSQL's machine.",
                      "Have a superuser create the server, and grant USAGE on it.");
    }
    if (!given.insert(option->name).second) {
      throw pg::Error(ERRCODE_DUPLICATE_OBJECT, "option \"" + std::string(option->name) + "\" provided more than once",
                      "\"" + name + "\" is another spelling of it.", "Give only one of them.");
    }
    // A dump turns this setting off. It may hold a host that an older version accepted, which must not fail the restore
    // or pg_upgrade; every value is checked again before it is used.
    if (check_function_bodies || option->name != "host") source::set_option(options, name, value);
  }
}

}  // namespace
}  // namespace cdc::extension

// Not a Call, which would refuse an old version of the extension: pg_upgrade and restores create servers under any.
extern "C" {
PG_FUNCTION_INFO_V1(cdc_validate_options);
Datum cdc_validate_options(PG_FUNCTION_ARGS) {
  const List* options = untransformRelOptions(PG_GETARG_DATUM(0));
  cdc::pg::entry([&] {
    cdc::extension::hiding_statement(
        [&] { cdc::extension::validate(cdc::catalog::read_options(options), PG_GETARG_OID(1)); });
  });
  PG_RETURN_VOID();
}
}
