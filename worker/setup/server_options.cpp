// Tells which options belong to a server and which to a user mapping, and refuses any other.
#include "worker/setup/server_options.h"

#include <set>
#include <string>

#include "worker/pg/error.h"
#include "worker/pg/role.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_foreign_server.h>
#include <catalog/pg_user_mapping.h>
#include <utils/guc.h>
}

namespace cdc::setup {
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

}  // namespace

void validate_options(const source::OptionList& list, Oid object) {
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

}  // namespace cdc::setup
