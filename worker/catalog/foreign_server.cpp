// Reads and writes foreign servers and user mappings.
#include "worker/catalog/foreign_server.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/words.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/xact.h>
#include <commands/defrem.h>
#include <foreign/foreign.h>
#include <nodes/makefuncs.h>
#include <utils/syscache.h>
}

namespace cdc::catalog {
namespace {

using source::OptionList;

// An option has several accepted spellings, and CREATE SERVER stores the one that the user wrote.
std::string_view canonical_name(std::string_view spelling) {
  const source::OptionName* option = source::find_option(spelling);
  return option != nullptr ? option->name : spelling;
}

bool is_address(std::string_view name) { return name == "host" || name == "port" || name == "socket"; }

const std::string* value_of(const OptionList& options, std::string_view name) {
  const auto found = std::find_if(options.begin(), options.end(), [&](const auto& pair) { return pair.first == name; });
  return found != options.end() ? &found->second : nullptr;
}

List* append_option(List* list, const std::string& name, const std::string& value, DefElemAction action) {
  return pg::call([&] {
    auto* text = reinterpret_cast<Node*>(makeString(pstrdup(value.c_str())));
    return lappend(list, makeDefElemExtended(nullptr, pstrdup(name.c_str()), text, action, -1));
  });
}

// The OPTIONS clause that leads from `old` to `named`; NIL if there is nothing to do.
List* option_changes(const OptionList& old, const OptionList& named) {
  List* changes = NIL;
  for (const auto& [name, value] : named) {
    const std::string* before = value_of(old, name);
    if (before == nullptr || *before != value) {
      changes = append_option(changes, name, value, before == nullptr ? DEFELEM_ADD : DEFELEM_SET);
    }
  }
  const bool moves = std::any_of(named.begin(), named.end(), [](const auto& pair) { return is_address(pair.first); });
  for (const auto& [name, value] : old) {
    const bool is_replaced =
        value_of(named, canonical_name(name)) != nullptr || (moves && is_address(canonical_name(name)));
    if (is_replaced && value_of(named, name) == nullptr) {
      changes = append_option(changes, name, value, DEFELEM_DROP);
    }
  }
  return changes;
}

bool has_user_mapping(const ForeignServer& server, Oid role) {
  return pg::call([&] {
    return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(role), ObjectIdGetDatum(server.id));
  });
}

void store_server(const std::string& name, Oid owner, const OptionList& options) {
  const std::optional<ForeignServer> server = find_server(name);
  if (server) require_usage(*server, pg::current_role());
  List* changes = option_changes(server ? server->options : OptionList(), options);
  pg::call([&] {
    if (!server) {
      auto* statement = makeNode(CreateForeignServerStmt);
      statement->servername = pstrdup(name.c_str());
      statement->fdwname = pstrdup(kExtension);
      statement->options = changes;
      CreateForeignServer(statement);
      CommandCounterIncrement();
      AlterForeignServerOwner(name.c_str(), owner);
    } else if (changes != NIL) {
      auto* statement = makeNode(AlterForeignServerStmt);
      statement->servername = pstrdup(name.c_str());
      statement->options = changes;
      AlterForeignServer(statement);
    }
    CommandCounterIncrement();
  });
}

void store_user_mapping(const ForeignServer& server, Oid role, const OptionList& options) {
  const bool exists = has_user_mapping(server, role);
  if (options.empty() && find_credentials(server, role)) return;
  List* changes = option_changes(exists ? find_credentials(server, role).value() : OptionList(), options);
  pg::call([&] {
    auto* user = makeNode(RoleSpec);
    user->roletype = ROLESPEC_CSTRING;
    user->rolename = GetUserNameFromId(role, false);
    if (exists) {
      auto* statement = makeNode(AlterUserMappingStmt);
      statement->user = user;
      statement->servername = pstrdup(server.name.c_str());
      statement->options = changes;
      AlterUserMapping(statement);
    } else {
      auto* statement = makeNode(CreateUserMappingStmt);
      statement->user = user;
      statement->servername = pstrdup(server.name.c_str());
      statement->options = changes;
      CreateUserMapping(statement);
    }
    CommandCounterIncrement();
  });
}

}  // namespace

OptionList read_options(const List* definitions) {
  OptionList options;
  for (int i = 0; i < list_length(definitions); ++i) {
    auto* definition = static_cast<DefElem*>(list_nth(definitions, i));
    options.emplace_back(definition->defname, pg::call([&] { return defGetString(definition); }));
  }
  return options;
}

std::optional<ForeignServer> find_server(const std::string& name) {
  const ::ForeignServer* server = pg::call([&] { return GetForeignServerByName(name.c_str(), true); });
  if (server == nullptr) return std::nullopt;
  const Oid wrapper = pg::call([] { return get_foreign_data_wrapper_oid(kExtension, true); });
  return ForeignServer{server->serverid, name, server->owner, server->fdwid == wrapper, read_options(server->options)};
}

void require_usage(const ForeignServer& server, Oid role) {
  if (!server.is_ours) {
    throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE,
                    "server \"" + server.name + "\" does not belong to the foreign-data wrapper mysql_cdc", {},
                    "Give the source another name.");
  }
  if (!pg::call([&] { return pg::compat::may_use_server(server.id, role); })) {
    throw pg::Error(
        ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for foreign server " + server.name, {},
        "Run: GRANT USAGE ON FOREIGN SERVER " + pg::quote_name(server.name) + " TO " + pg::quoted_role(role) + ";");
  }
}

std::optional<OptionList> find_credentials(const ForeignServer& server, Oid role) {
  if (!has_user_mapping(server, role) && !has_user_mapping(server, InvalidOid)) return std::nullopt;
  return read_options(pg::call([&] { return GetUserMapping(role, server.id); })->options);
}

void store_connection(const std::string& server, Oid role, const OptionList& options) {
  OptionList address;
  OptionList credentials;
  for (const auto& option : options) {
    const source::OptionName* known = source::find_option(option.first);
    (known != nullptr && known->is_credential ? credentials : address).push_back(option);
    // A URL can spell bytes that are not text.
    if (storable(option.second, option.second.size()) != option.second) {
      throw pg::Error(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE, "option \"" + option.first + "\" is not valid UTF-8", {},
                      "Check the percent escapes in the URL.");
    }
  }
  store_server(server, role, address);
  store_user_mapping(find_server(server).value(), role, credentials);
}

}  // namespace cdc::catalog
