// Checks the arguments of the functions on sources, also against MySQL, and stores the source's settings.
#include "worker/setup/sources.h"

#include <algorithm>
#include <string>

#include "worker/catalog/access.h"
#include "worker/catalog/connection_options.h"
#include "worker/catalog/foreign_server.h"
#include "worker/catalog/source_summary.h"
#include "worker/catalog/sources.h"
#include "worker/pg/role.h"
#include "worker/setup/shadow_tables.h"
#include "worker/setup/stored_keys.h"
#include "worker/shmem/slots.h"
#include "worker/source/server.h"
#include "worker/source/start.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <tcop/utility.h>
#include <utils/acl.h>
}

namespace cdc::setup {
namespace {

void require_new_name(const std::string& name) {
  // The text is not repeated: it may be a URL in the wrong place.
  if (name.empty() || name.size() >= NAMEDATALEN || name.find("://") != std::string::npos) {
    throw pg::Error(ERRCODE_INVALID_NAME, "invalid name for a source", "It is also the name of the foreign server.",
                    "Choose a name of 1 to " + std::to_string(NAMEDATALEN - 1) + " bytes, and give the URL after it.");
  }
  if (catalog::find_source(name)) {
    throw pg::Error(ERRCODE_DUPLICATE_OBJECT, "source \"" + name + "\" already exists", {},
                    "Change it with mysql_cdc.alter_source(), or choose another name.");
  }
}

Oid usable_writer(const std::string& name, Oid owner) {
  const Oid writer = pg::call([&] { return get_role_oid(name.c_str(), true); });
  if (writer == InvalidOid) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "role \"" + name + "\" does not exist", {},
                    "Run: CREATE ROLE " + pg::quote_name(name) + ";");
  }
  for (const Oid role : {pg::current_role(), owner}) {
    if (pg::can_become(role, writer)) continue;
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    "role \"" + pg::role_name(role) + "\" is not a member of the writer \"" + name + "\"",
                    "Rows are written with the writer's privileges.",
                    "Run: GRANT " + pg::quote_name(name) + " TO " + pg::quoted_role(role) + ";");
  }
  return writer;
}

std::uint32_t valid_server_id(std::int64_t id) {
  if (id >= 1 && id <= PG_UINT32_MAX) return static_cast<std::uint32_t>(id);
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "server_id " + std::to_string(id) + " is out of range", {},
                  "Use a number from 1 to 4294967295 that no other replica of the server has, or leave it out.");
}

// MySQL ends a replica's connection when another one comes with the same id.
void require_own_server_id(const catalog::Source& source, const source::Server& server) {
  const auto others = catalog::query(
      "SELECT FROM mysql_cdc.source_config c JOIN mysql_cdc.source_progress p ON p.source_id = c.id"
      " WHERE c.server_id = $1 AND p.server = $2 AND c.id <> $3",
      {source.server_id, server.identity, source.id});
  if (others.empty() && source.server_id != server.server_id) return;
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "server_id " + std::to_string(source.server_id) + " is taken",
                  others.empty() ? "It is the server's own." : "Another source reads the same server with it.",
                  "Choose another server_id.");
}

// What add_source and alter_source have in common, but for the URL.
void apply_arguments(const SourceArguments& arguments, catalog::Source& source) {
  if (const auto& writer = arguments.writer) source.writer = usable_writer(*writer, source.owner);
  if (const auto& policy = arguments.on_error) source.on_error = catalog::parse_on_error(*policy);
  if (const auto& policy = arguments.on_ddl) source.on_ddl = catalog::parse_on_ddl(*policy);
  if (const auto& id = arguments.server_id) source.server_id = valid_server_id(*id);
}

source::Connection connect_usable(const catalog::Source& source) {
  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  require_own_server_id(source, source::require_usable(connection));
  return connection;
}

// A clone of a database, or its restored dump, has the server_id of the original, and MySQL would disconnect each in
// turn. So the copy takes a new one. This handles an original in the same cluster; source/server_id.cpp handles one
// elsewhere.
void leave_server_id_to_original(catalog::Source source) {
  const std::vector<catalog::SourceId> at_home = catalog::sources_at_home();
  if (std::ranges::count(at_home, source.id) != 0 || !shmem::is_server_id_of_another_database(source.server_id)) return;
  source.server_id = source::random_server_id();
  catalog::update_source(source);
  pg::notice("source \"" + source.name + "\" now has server_id " + std::to_string(source.server_id) +
             ", since another database uses its former one");
}

}  // namespace

catalog::SourceId add_source(const std::string& name, const SourceArguments& arguments, const std::string& start_from) {
  pg::call([] { PreventCommandIfReadOnly("add_source()"); });
  catalog::require_utf8();
  catalog::Source source;
  source.name = source.server = name;
  require_new_name(source.name);
  source.owner = source.writer = pg::current_role();
  source.server_id = source::random_server_id();
  apply_arguments(arguments, source);

  if (const auto& url = arguments.url) {
    const source::OptionList options = source::parse_url(*url);
    if (catalog::find_server(source.server)) {
      throw pg::Error(ERRCODE_DUPLICATE_OBJECT, "server \"" + source.server + "\" already exists", {},
                      "Leave out the url to use that server, or choose another name for the source.");
    }
    catalog::store_connection(source.server, source.owner, options);
    source.owns_server = true;
  }
  catalog::connection_options(source);  // wrong input is reported ahead of a missing preload
  if (!shmem::is_preloaded()) throw shmem::not_preloaded();

  source::Connection connection = connect_usable(source);
  source.id = catalog::insert_source(source, source::resolve_start(connection, start_from));
  catalog::lock_for_configuration(source.id);
  catalog::remember_tls(source.id, connection);
  return source.id;
}

void alter_source(const std::string& name, const SourceArguments& arguments) {
  pg::call([] { PreventCommandIfReadOnly("alter_source()"); });
  catalog::Source source = catalog::require_source(name);
  apply_arguments(arguments, source);
  const auto& url = arguments.url;
  const bool makes_server = url && !catalog::find_server(source.server);
  if (url) catalog::store_connection(source.server, source.owner, source::parse_url(*url));
  std::optional<source::Connection> connection;
  if (url || arguments.server_id) connection = connect_usable(source);

  source = catalog::configure_source(source.name);
  apply_arguments(arguments, source);
  source.owns_server = source.owns_server || makes_server;
  catalog::update_source(source);
  if (connection) catalog::remember_tls(source.id, *connection);
}

void remove_source(const std::string& name) {
  const catalog::Source source = catalog::configure_source(name);
  drop_shadow_tables(source.id);
  catalog::delete_source(source.id);
  const auto server = catalog::find_server(source.server);
  if (!source.owns_server || !server || !server->is_ours) return;
  const std::string drop = "DROP SERVER " + pg::quote_name(server->name) + " CASCADE";
  // CASCADE is for the user mappings. It would also take the foreign tables, and the users' views on them.
  if (!catalog::query("SELECT FROM pg_foreign_table WHERE ftserver = $1 LIMIT 1", {server->id}).empty()) {
    pg::notice("server \"" + server->name + "\" stays, since it has foreign tables",
               "To drop it with them and the stored password, run: " + drop + ";");
    return;
  }
  const pg::AsRole caller(pg::current_role());
  pg::execute("SET LOCAL client_min_messages = warning; " + drop);
}

void pause_source(const std::string& name) {
  const catalog::SourceId id = catalog::require_source_owner(name);
  catalog::lock_for_configuration(id);
  catalog::pause_source(id);
}

catalog::SourceId resume_source(const std::string& name, bool new_server) {
  catalog::require_utf8();
  const catalog::Source source = catalog::configure_source(name);
  leave_server_id_to_original(source);
  if (std::ranges::count(catalog::sources_at_home(), source.id) == 0) void_enum_keys(source.id);
  catalog::resume_source(source.id, new_server);
  return source.id;
}

}  // namespace cdc::setup
