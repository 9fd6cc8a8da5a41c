// The server chooses the authentication plugin, and some plugins (mysql_clear_password, and dialog for PAM) send the
// password as it is. Oracle's library keeps those off, and enforces ssl_mode. MariaDB's Connector/C does neither, so
// there each login begins with a plugin of our own, which sends no secret and then decides what may follow it.
#include "worker/source/secure_login.h"

#ifdef MARIADB_PACKAGE_VERSION_ID
#include <mysql/plugin_auth.h>
#endif

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace cdc::source {
namespace {

constexpr const char* kNoTls = "the server does not offer TLS";

bool requires_tls(const Options& options) { return options.ssl_mode >= SslMode::kRequired; }

#ifdef MARIADB_PACKAGE_VERSION_ID
static_assert(MARIADB_PACKAGE_VERSION_ID >= 30300, "MariaDB Connector/C 3.3 or later is needed, for restricted_auth");

constexpr unsigned kPluginNotAllowed = 5010;

// These send a challenge's answer, a signature, a ticket, or the password encrypted with the server's RSA key.
#define SAFE_PLUGINS \
  "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec,auth_gssapi_client"
constexpr const char* kSafePlugins = SAFE_PLUGINS;
constexpr const char* kAllPlugins = SAFE_PLUGINS ",mysql_clear_password,dialog,mysql_old_password";
#undef SAFE_PLUGINS

int refuse_without_tls(MYSQL* mysql) {
  mysql->net.last_errno = kTlsFailed;
  static_cast<void>(std::snprintf(mysql->net.last_error, sizeof(mysql->net.last_error), "%s", kNoTls));
  return CR_ERROR;
}

// The first packet starts TLS if there is to be any, and names the user. The server answers it by asking for the
// account's own plugin.
template <bool kRequiresTls>
int begin_login(MYSQL_PLUGIN_VIO* vio, MYSQL* mysql) {
  if (kRequiresTls && (mysql->server_capabilities & CLIENT_SSL) == 0) return refuse_without_tls(mysql);
  if (vio->write_packet(vio, nullptr, 0) != 0) return CR_ERROR;
  const bool is_encrypted = mysql_get_ssl_cipher(mysql) != nullptr;
  if (kRequiresTls && !is_encrypted) return refuse_without_tls(mysql);
  // The two SHA-256 plugins send the bare password if this flag is set, although it says only that TLS was wanted.
  if (!is_encrypted) mysql->options.use_ssl = 0;
  MYSQL_PLUGIN_VIO_INFO transport{};
  vio->info(vio, &transport);
  const bool is_private = is_encrypted || transport.protocol == MYSQL_PLUGIN_VIO_INFO::MYSQL_VIO_SOCKET;
  return mysql_options(mysql, MARIADB_OPT_RESTRICTED_AUTH, is_private ? kAllPlugins : kSafePlugins) == 0 ? CR_OK
                                                                                                         : CR_ERROR;
}

template <bool kRequiresTls>
const char* register_first_plugin(MYSQL* mysql) {
  // As in mysql/client_plugin.h, which includes a header that distributions do not ship.
  struct Authentication {
    MYSQL_CLIENT_PLUGIN_HEADER
    int (*authenticate_user)(MYSQL_PLUGIN_VIO*, MYSQL*);
    int (*hash_password)(MYSQL*, unsigned char*, std::size_t*);  // since 3.4; may be null
  };
  static Authentication plugin{};
  static std::once_flag once;
  std::call_once(once, [&] {
    plugin.type = 2;
    plugin.interface_version = 0x0101;
    plugin.name = kRequiresTls ? "mysql_cdc_tls" : "mysql_cdc_login";
    plugin.authenticate_user = begin_login<kRequiresTls>;
    mysql_client_register_plugin(mysql, reinterpret_cast<st_mysql_client_plugin*>(&plugin));
  });
  return plugin.name;
}

void set_mode(MYSQL* mysql, const Options& options) {
  const char* first = requires_tls(options) ? register_first_plugin<true>(mysql) : register_first_plugin<false>(mysql);
  mysql_options(mysql, MYSQL_DEFAULT_AUTH, first);
  // The library skips the default plugin if the greeting claims not to know plugins. Then no other may run either.
  if (mysql_options(mysql, MARIADB_OPT_RESTRICTED_AUTH, first) != 0) {
    throw Error(Error::Kind::kInvalid, "the MariaDB client library is too old to protect the password",
                "Install Connector/C 3.3 or later.");
  }
  // Before 3.4 the connector checks the chain whenever it has an authority. Since then it checks all or nothing.
  const bool all_or_nothing = mysql_get_client_version() >= 30400 && mysql_get_client_version() < 50000;
  const my_bool tries_tls = options.ssl_mode != SslMode::kDisabled ? 1 : 0;
  const my_bool verifies = options.ssl_mode >= (all_or_nothing ? SslMode::kVerifyCa : SslMode::kVerifyIdentity) ? 1 : 0;
  mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &tries_tls);
  mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
}

bool refused_plugin(MYSQL* mysql) { return mysql_errno(mysql) == kPluginNotAllowed; }

#else

void set_mode(MYSQL* mysql, const Options& options) {
  // No option overrides this variable.
  const char* cleartext = std::getenv("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN");
  const bool sends_cleartext = cleartext != nullptr && std::string_view(cleartext).find_first_of("1Yy") == 0;
  if (sends_cleartext && !requires_tls(options) && options.socket.empty()) {
    throw Error(Error::Kind::kInvalid, "the password could be sent unencrypted",
                "Set ssl_mode to required, or start PostgreSQL without LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN.");
  }
  constexpr std::array<unsigned, 5> kModes{SSL_MODE_DISABLED, SSL_MODE_PREFERRED, SSL_MODE_REQUIRED, SSL_MODE_VERIFY_CA,
                                           SSL_MODE_VERIFY_IDENTITY};
  const bool on = true;
  mysql_options(mysql, MYSQL_OPT_SSL_MODE, &kModes.at(static_cast<std::size_t>(options.ssl_mode)));
  mysql_options(mysql, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &on);
  if (requires_tls(options)) mysql_options(mysql, MYSQL_ENABLE_CLEARTEXT_PLUGIN, &on);
}

bool refused_plugin(MYSQL* mysql) { return std::string_view(mysql_error(mysql)).ends_with("plugin not enabled"); }
#endif

}  // namespace

void secure_login(MYSQL* mysql, const Options& options) {
  const bool verifies = options.ssl_mode >= SslMode::kVerifyCa;
  if (verifies && options.ssl_ca.empty()) {
    throw Error(Error::Kind::kInvalid, "ssl_mode " + std::string(to_string(options.ssl_mode)) + " needs ssl_ca",
                "Set ssl_ca to the file with the certificate of the authority that signed the server's.");
  }
  if (options.ssl_cert.empty() != options.ssl_key.empty()) {
    throw Error(Error::Kind::kInvalid, "ssl_cert and ssl_key must be given together");
  }
  if (verifies) mysql_options(mysql, MYSQL_OPT_SSL_CA, options.ssl_ca.c_str());
  if (options.ssl_mode != SslMode::kDisabled && !options.ssl_cert.empty()) {
    mysql_options(mysql, MYSQL_OPT_SSL_CERT, options.ssl_cert.c_str());
    mysql_options(mysql, MYSQL_OPT_SSL_KEY, options.ssl_key.c_str());
  }
  set_mode(mysql, options);
}

std::optional<Error> login_refusal(MYSQL* mysql, const Options& options) {
  const std::string failed = "could not connect to MySQL at " + address(options) + ": ";
  if (refused_plugin(mysql)) {
    return Error(Error::Kind::kDenied,
                 failed + "the server asks for an authentication method that could send the password unencrypted",
                 "Turn TLS on at the server and set ssl_mode to required, or give the account caching_sha2_password "
                 "or mysql_native_password.",
                 kTlsDemanded);
  }
  const std::string_view text = mysql_error(mysql);
  const bool lacks_tls = text == kNoTls || text.find("SSL is required but") != std::string_view::npos;
  if (lacks_tls && options.had_tls) {
    return Error(Error::Kind::kConnectionLost, failed + kNoTls + ", though this source has used TLS before",
                 "Turn TLS on again at the server. To go on unencrypted, give mysql_cdc.alter_source a URL with "
                 "ssl_mode=disabled.",
                 kTlsFailed);
  }
  return std::nullopt;
}

}  // namespace cdc::source
