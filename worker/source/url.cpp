// Reads a source's URL, also in the forms that other drivers use, since people paste the one that their application
// has. A message repeats a part of the URL only where that cannot be, or be part of, the password.
#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/url/parse.hpp>
#include <optional>

#include "worker/schema/numbers.h"
#include "worker/source/options.h"

namespace cdc::source {
namespace {

using namespace std::string_view_literals;

constexpr std::array kSchemes{"mysql"sv, "mysql2"sv, "mysqli"sv, "pdomysql"sv, "trilogy"sv, "mariadb"sv};

// Options of other drivers that have no bearing on a source, as fold_spelling gives them. Any other unknown name is an
// error, so that a misspelt ssl_mode cannot leave a connection unencrypted.
constexpr std::string_view kIgnoredOptions =
    " allowmultiqueries allowpublickeyretrieval autocommit autoreconnect cacheprepstmts characterencoding"
    " charactersetresults charset collation connectioncollation connectionlimit connectiontimezone"
    " createdatabaseifnotexist database db encoding failoverreadonly interpolateparams loc maxreconnects"
    " multistatements nullcatalogmeanscurrent parsetime pool pooltimeout prepstmtcachesize prepstmtcachesqllimit"
    " readtimeout reconnect rewritebatchedstatements servertimezone serverversion sockettimeout timezone"
    " tinyint1isbit useaffectedrows usecursorfetch usejdbccomplianttimezoneshift uselegacydatetimecode"
    " useserverprepstmts useunicode writetimeout zerodatetimebehavior ";

// An option by which another driver says yes or no to a part of TLS, and the ssl_mode that each answer asks for.
struct TlsSwitch {
  std::string_view name;
  std::optional<SslMode> if_on, if_off;
};
constexpr std::array<TlsSwitch, 8> kTlsSwitches{{
    {"ssl", SslMode::kRequired, SslMode::kDisabled},
    {"tls", SslMode::kRequired, SslMode::kDisabled},
    {"usessl", SslMode::kRequired, SslMode::kDisabled},
    {"ssldisabled", SslMode::kDisabled, {}},
    {"requiressl", SslMode::kRequired, {}},
    {"verifyservercertificate", SslMode::kVerifyCa, {}},
    {"sslverifycert", SslMode::kVerifyCa, {}},
    {"sslverifyidentity", SslMode::kVerifyIdentity, {}},
}};

Error invalid_url(const std::string& cause) {
  return {Error::Kind::kInvalid, "invalid MySQL URL: " + cause,
          "Write it as mysql://user:password@host:port?option=value. In the user and the password, percent-encode "
          "characters such as @ (%40), / (%2F), ? (%3F), # (%23) and % (%25)."};
}

// Takes "mysql", "jdbc:mariadb", "mysql+pymysql", "jdbc:mysql:aurora" and the like.
bool is_mysql_scheme(std::string_view text) {
  const std::string lower = boost::to_lower_copy(std::string(text));
  std::string_view scheme = lower;
  for (const std::string_view api : {"jdbc:", "r2dbc:"}) {
    if (scheme.starts_with(api)) scheme.remove_prefix(api.size());
  }
  // With "+srv" the host is the name of a DNS SRV record, not of a server.
  if (scheme.ends_with("+srv") || scheme.find_first_of("@/?") != std::string_view::npos) return false;
  return std::ranges::count(kSchemes, fold_spelling(scheme.substr(0, scheme.find_first_of("+:")))) > 0;
}

bool is_on(std::string_view name, std::string_view value) {
  const std::string word = fold_spelling(value);
  if (word == "true" || word == "yes" || word == "on" || word == "skipverify") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  throw Error(Error::Kind::kInvalid, "invalid value for option \"" + std::string(name) + "\"",
              "Use true or false, or give ssl_mode instead.");
}

class UrlOptions {
 public:
  explicit UrlOptions(bool has_password) : has_password_(has_password) {}

  void add(std::string_view name, const std::string& value) {
    if (has(name)) throw invalid_url("it gives \"" + std::string(name) + "\" twice");
    Options checked;
    set_option(checked, name, value);
    list_.emplace_back(name, name == "ssl_mode" ? std::string(to_string(checked.ssl_mode)) : value);
  }

  void add_parameter(const std::string& name, const std::string& value) {
    const std::string folded = fold_spelling(name);
    if (folded.empty() && value.empty()) return;
    if (kIgnoredOptions.find(" " + folded + " ") != std::string_view::npos) return;
    if (const auto tls = std::ranges::find(kTlsSwitches, folded, &TlsSwitch::name); tls != kTlsSwitches.end()) {
      switched_mode_ = std::max(switched_mode_, is_on(name, value) ? tls->if_on : tls->if_off);
      return;
    }
    // The drivers that spell it so, for Java and Node.js, count milliseconds, and take 0 for no limit.
    if (const auto time = schema::parse_number<std::uint32_t>(value); time && name == "connectTimeout") {
      if (*time != 0) add("connect_timeout", std::to_string((*time - 1) / 1000 + 1));
      return;
    }
    if (const OptionName* option = find_option(name)) return add(option->name, value);
    // Half of a password with an unescaped "?" or "&" would be shown as the name.
    const bool may_be_secret = (name + value).find('@') != std::string::npos || !has_password_;
    throw Error(Error::Kind::kInvalid,
                may_be_secret ? "invalid MySQL URL: it has an unknown option" : "invalid option \"" + name + "\"",
                valid_option_names());
  }

  // The strictest switch counts, unless ssl_mode itself is given.
  OptionList finish() && {
    if (switched_mode_ && !has("ssl_mode")) list_.emplace_back("ssl_mode", to_string(*switched_mode_));
    return std::move(list_);
  }

 private:
  bool has(std::string_view name) const { return std::ranges::count(list_, name, &OptionList::value_type::first) > 0; }

  bool has_password_;  // before the host
  OptionList list_;
  std::optional<SslMode> switched_mode_;
};

}  // namespace

OptionList parse_url(std::string_view url) {
  url = trim(url);
  const std::size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos || !is_mysql_scheme(url.substr(0, scheme_end))) {
    throw invalid_url("it does not start with mysql://");
  }
  const std::string plain = "mysql" + std::string(url.substr(scheme_end));
  const auto parsed = boost::urls::parse_uri(plain);
  if (!parsed || parsed->has_fragment()) throw invalid_url("it is malformed");
  // A source is a whole server, so a database is accepted and not used. But an unescaped "/" or "?" in a password can
  // make the user look like the host, and the rest like a path or an option.
  const std::string path(parsed->encoded_path());
  // Boost takes the letters after a port's digits for a path.
  if (!path.empty() && !path.starts_with('/')) throw invalid_url("it is malformed");
  if (path.find('@') != std::string::npos || std::ranges::count(path, '/') > (path.ends_with('/') ? 2 : 1)) {
    throw invalid_url("its path is not the name of a database");
  }

  UrlOptions options(parsed->has_password());
  if (!parsed->host().empty()) options.add("host", parsed->host_address());
  if (parsed->has_port()) options.add("port", std::string(parsed->port()));
  if (!parsed->user().empty()) options.add("user", parsed->user());
  if (parsed->has_password()) options.add("password", parsed->password());
  for (const auto& parameter : parsed->params()) options.add_parameter(parameter.key, parameter.value);
  return std::move(options).finish();
}

}  // namespace cdc::source
