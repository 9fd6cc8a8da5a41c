// A source's connection, from its foreign server and user mapping. Rights are checked whenever it is read, since the
// server, the mapping and the owner's roles can all change after add_source.
#include "worker/catalog/connection_options.h"

#include "worker/catalog/access.h"
#include "worker/catalog/foreign_server.h"
#include "worker/pg/error.h"
#include "worker/pg/process.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <foreign/foreign.h>
#include <mb/pg_wchar.h>
}

namespace cdc::catalog {
namespace {

void require_roles(const Source& source) {
  if (!pg::role_exists(source.owner)) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "the owner of source \"" + source.name + "\" has been dropped", {},
                    "Remove the source as a superuser, add it again, and map its tables with adopt => true. "
                    "REASSIGN OWNED hands a source on before its owner is dropped.");
  }
  const std::string another =
      "SELECT mysql_cdc.alter_source(" + pg::quote_text(source.name) + ", writer => 'another_role');";
  if (!pg::role_exists(source.writer)) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "the writer of source \"" + source.name + "\" has been dropped", {},
                    "Run: " + another);
  }
  if (!pg::can_become(source.owner, source.writer)) {
    const std::string writer = pg::quoted_role(source.writer);
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    "the owner of source \"" + source.name + "\" is not a member of its writer " + writer, {},
                    "Run: GRANT " + writer + " TO " + pg::quoted_role(source.owner) + "; or " + another);
  }
}

// Without these limits a role would log in as PostgreSQL's own account on its machine, or read its files.
void require_unprivileged(const source::Options& options, const ForeignServer& server) {
  if (options.password.empty()) {
    throw pg::Error(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED, "password is required",
                    "A role that is not a superuser must log in to MySQL with a password.",
                    "Give it in the URL, or as the option \"password\" of the user mapping.");
  }
  const bool names_files = !options.ssl_ca.empty() || !options.ssl_cert.empty() || !options.ssl_key.empty();
  if (!options.socket.empty() || (names_files && !pg::is_superuser(server.owner))) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    "server \"" + server.name + "\" names a file or socket on PostgreSQL's machine",
                    "A role that is not a superuser may use no socket, and only the files of a server that a superuser "
                    "owns.",
                    "Connect by host and port, or have a superuser create the server and grant USAGE on it.");
  }
}

source::Options login_options(const ForeignServer& server, Oid role) {
  const std::optional<source::OptionList> credentials = find_credentials(server, role);
  if (!credentials) {
    const std::string name = pg::quoted_role(role);
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "server \"" + server.name + "\" has no user mapping for " + name, {},
                    "Run: CREATE USER MAPPING FOR " + name + " SERVER " + pg::quote_name(server.name) +
                        " OPTIONS (user '...', password '...');");
  }
  source::OptionList list = server.options;
  list.insert(list.end(), credentials->begin(), credentials->end());
  source::Options options = source::make_options(list);
  if (!pg::is_superuser(role)) require_unprivileged(options, server);
  return options;
}

}  // namespace

void require_utf8() {
  if (GetDatabaseEncoding() == PG_UTF8) return;
  throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                  std::string("mysql_cdc needs a database in UTF8, and this one is in ") + GetDatabaseEncodingName(),
                  "MySQL's names and text arrive as Unicode.",
                  "Use a database made with: CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0;");
}

source::Options connection_options(const Source& source) {
  pg::exit_without_handlers();  // whoever asks is about to connect, which starts threads
  require_roles(source);
  const std::optional<ForeignServer> server = find_server(source.server);
  if (!server) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "server \"" + source.server + "\" does not exist",
                    "A source connects through the foreign server of its name.",
                    "Give add_source or alter_source a url, or create the server and a user mapping for it.");
  }
  require_usage(*server, source.owner);
  source::Options options = login_options(*server, source.owner);
  if (!query("SELECT FROM mysql_cdc.source_config WHERE id = $1 AND had_tls", {source.id}).empty()) {
    source::keep_tls(options);
  }
  return options;
}

source::Options reader_options(Oid server, Oid role) {
  require_utf8();
  pg::exit_without_handlers();
  const std::string name = pg::call([&] { return GetForeignServer(server)->servername; });
  source::Options options = login_options(find_server(name).value(), role);
  if (!query("SELECT FROM mysql_cdc.source_config WHERE server = $1 AND had_tls", {name}).empty()) {
    source::keep_tls(options);
  }
  return options;
}

void remember_tls(SourceId source, const source::Connection& connection) {
  if (!connection.options().socket.empty()) return;
  execute("UPDATE mysql_cdc.source_config SET had_tls = $2 WHERE id = $1 AND had_tls <> $2",
          {source, !connection.tls_cipher().empty()});
}

}  // namespace cdc::catalog
