// Checks of connection options. A message repeats a value only where it cannot be, or be part of, the password.
#include "worker/source/options.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/url/parse.hpp>

#include "worker/schema/numbers.h"

namespace cdc::source {
namespace {

constexpr std::array<OptionName, 10> kNames{{
    {"host", false, false},
    {"port", false, false},
    {"socket", false, true},
    {"ssl_mode", false, false},
    {"ssl_ca", false, true},
    {"ssl_cert", false, true},
    {"ssl_key", false, true},
    {"connect_timeout", false, false},
    {"user", true, false},
    {"password", true, false},
}};
constexpr std::array<std::string_view, 5> kSslModes{"disabled", "preferred", "required", "verify_ca",
                                                    "verify_identity"};
constexpr unsigned kMaxConnectTimeout = 3600;

Error invalid_value(std::string_view name, const std::string& hint) {
  return {Error::Kind::kInvalid, "invalid value for option \"" + std::string(name) + "\"", hint};
}

Error invalid_url(const std::string& cause) {
  return {Error::Kind::kInvalid, "invalid MySQL URL: " + cause,
          "Write it as mysql://user:password@host:port?option=value. In the user and the password, percent-encode "
          "characters such as @ (%40), / (%2F), ? (%3F), # (%23) and % (%25)."};
}

std::string valid_names() {
  std::string names;
  for (const OptionName& option : kNames) names += (names.empty() ? "" : ", ") + std::string(option.name);
  return "Valid options are " + names + ".";
}

unsigned number_up_to(unsigned most, std::string_view name, std::string_view value) {
  const unsigned number = schema::parse_number<unsigned>(value).value_or(0);
  if (number < 1 || number > most) {
    throw invalid_value(name, "Give a whole number from 1 to " + std::to_string(most) + ".");
  }
  return number;
}

SslMode parse_ssl_mode(std::string_view value) {
  const auto* found = std::find_if(kSslModes.begin(), kSslModes.end(),
                                   [&](std::string_view mode) { return boost::iequals(mode, value); });
  if (found == kSslModes.end()) {
    throw invalid_value("ssl_mode", "Use disabled, preferred, required, verify_ca or verify_identity.");
  }
  return static_cast<SslMode>(found - kSslModes.begin());
}

}  // namespace

std::span<const OptionName> option_names() { return kNames; }

void set_option(Options& options, std::string_view name, std::string_view value) {
  if (std::none_of(kNames.begin(), kNames.end(), [&](const OptionName& known) { return known.name == name; })) {
    throw Error(Error::Kind::kInvalid, "invalid option \"" + std::string(name) + "\"", valid_names());
  }
  if (value.find('\0') != std::string_view::npos) throw invalid_value(name, "It must not hold a NUL character.");
  if (value.empty() && name != "password") throw invalid_value(name, "It must not be empty.");

  if (name == "host") options.host = value;
  if (name == "port") options.port = static_cast<std::uint16_t>(number_up_to(UINT16_MAX, name, value));
  if (name == "socket") options.socket = value;
  if (name == "ssl_mode") options.ssl_mode = parse_ssl_mode(value);
  if (name == "ssl_ca") options.ssl_ca = value;
  if (name == "ssl_cert") options.ssl_cert = value;
  if (name == "ssl_key") options.ssl_key = value;
  if (name == "connect_timeout") {
    options.connect_timeout = std::chrono::seconds(number_up_to(kMaxConnectTimeout, name, value));
  }
  if (name == "user") options.user = value;
  if (name == "password") options.password = value;
}

OptionList parse_url(std::string_view url) {
  const auto parsed = boost::urls::parse_uri({url.data(), url.size()});
  if (!parsed || parsed->has_fragment()) throw invalid_url("it is malformed");
  if (!boost::iequals(parsed->scheme(), "mysql") || !parsed->has_authority()) {
    throw invalid_url("it does not start with mysql://");
  }
  if (!parsed->path().empty() && parsed->path() != "/") {
    throw invalid_url("it has a path, but a source is a whole server; name the database in add_table");
  }

  OptionList list;
  const auto add = [&](const std::string& name, const std::string& value) {
    // Half of a password with an unescaped "?" would be shown as the name.
    if (std::none_of(kNames.begin(), kNames.end(), [&](const OptionName& known) { return known.name == name; })) {
      if (name.find('@') != std::string::npos || value.find('@') != std::string::npos || !parsed->has_userinfo()) {
        throw Error(Error::Kind::kInvalid, "invalid MySQL URL: it has an unknown option", valid_names());
      }
    }
    if (std::any_of(list.begin(), list.end(), [&](const auto& given) { return given.first == name; })) {
      throw invalid_url("it gives \"" + name + "\" twice");
    }
    Options checked;
    set_option(checked, name, value);
    list.emplace_back(name, value);
  };
  if (!parsed->host().empty()) add("host", parsed->host_address());
  if (parsed->has_port()) add("port", std::string(parsed->port()));
  if (!parsed->user().empty()) add("user", parsed->user());
  if (parsed->has_password()) add("password", parsed->password());
  if (!parsed->encoded_query().empty()) {
    for (const auto& parameter : parsed->params()) add(parameter.key, parameter.value);
  }
  return list;
}

Options make_options(const OptionList& list) {
  Options options;
  for (const auto& [name, value] : list) set_option(options, name, value);
  return options;
}

std::string address(const Options& options) {
  if (!options.socket.empty()) return options.socket;
  const bool ipv6 = options.host.find(':') != std::string::npos;
  return (ipv6 ? "[" + options.host + "]" : options.host) + ":" + std::to_string(options.port);
}

std::string_view to_string(SslMode mode) { return kSslModes.at(static_cast<std::size_t>(mode)); }

}  // namespace cdc::source
