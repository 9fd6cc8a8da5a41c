// Checks of connection options. A message repeats a value only where it cannot be, or be part of, the password.
#include "worker/source/options.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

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
constexpr std::string_view kWhiteSpace = " \t\r\n\f\v";

// What other clients call our options and ssl_modes, as fold_spelling gives it.
using Synonym = std::pair<std::string_view, std::string_view>;
constexpr std::array<Synonym, 13> kSynonyms{{
    {"hostname", "host"},
    {"unixsocket", "socket"},
    {"socketpath", "socket"},
    {"sslrootcert", "sslca"},
    {"username", "user"},
    {"passwd", "password"},
    {"pwd", "password"},
    {"disable", "disabled"},
    {"none", "disabled"},
    {"prefer", "preferred"},
    {"require", "required"},
    {"trust", "required"},
    {"verifyfull", "verifyidentity"},
}};

bool is_spelling_of(std::string_view word, std::string_view ours) {
  const std::string folded = fold_spelling(word);
  const auto* synonym = std::ranges::find(kSynonyms, folded, &Synonym::first);
  return (synonym == kSynonyms.end() ? folded : synonym->second) == fold_spelling(ours);
}

Error invalid_value(std::string_view name, const std::string& hint) {
  return {Error::Kind::kInvalid, "invalid value for option \"" + std::string(name) + "\"", hint};
}

unsigned number_up_to(unsigned most, std::string_view name, std::string_view value) {
  const unsigned number = schema::parse_number<unsigned>(trim(value)).value_or(0);
  if (number < 1 || number > most) {
    throw invalid_value(name, "Give a whole number from 1 to " + std::to_string(most) + ".");
  }
  return number;
}

SslMode parse_ssl_mode(std::string_view value) {
  const auto* found = std::find_if(kSslModes.begin(), kSslModes.end(),
                                   [&](std::string_view mode) { return is_spelling_of(value, mode); });
  if (found == kSslModes.end()) {
    throw invalid_value("ssl_mode", "Use disabled, preferred, required, verify_ca or verify_identity.");
  }
  return static_cast<SslMode>(found - kSslModes.begin());
}

// Connector/C reads a host with ";" as a list of its own options, one with "," as a list of hosts, and one with "://"
// as the name of a plugin to load. So only a name or an address may reach it.
std::string parse_host(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const auto is_name = [](std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '-' ||
             c == '_';
    });
  };
  const std::size_t zone = text.find('%');
  in6_addr parsed{};
  const bool is_ipv6 = inet_pton(AF_INET6, std::string(text.substr(0, zone)).c_str(), &parsed) == 1 &&
                       (zone == std::string_view::npos || is_name(text.substr(zone + 1)));
  if (is_ipv6 || is_name(text)) return std::string(text);
  throw invalid_value("host", "Give one host name or IP address, with no port, list or options.");
}

}  // namespace

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kWhiteSpace)));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

std::string fold_spelling(std::string_view word) {
  std::string folded;
  for (const char c : word) {
    if (c == '-' || c == '_' || kWhiteSpace.find(c) != std::string_view::npos) continue;
    folded += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return folded;
}

std::span<const OptionName> option_names() { return kNames; }

const OptionName* find_option(std::string_view name) {
  const auto* found = std::ranges::find_if(kNames, [&](const auto& known) { return is_spelling_of(name, known.name); });
  return found == kNames.end() ? nullptr : found;
}

std::string valid_option_names() {
  std::string names;
  for (const OptionName& option : kNames) names += (names.empty() ? "" : ", ") + std::string(option.name);
  return "Valid options are " + names + ".";
}

void set_option(Options& options, std::string_view name, std::string_view value) {
  const OptionName* option = find_option(name);
  if (option == nullptr) {
    throw Error(Error::Kind::kInvalid, "invalid option \"" + std::string(name) + "\"", valid_option_names());
  }
  name = option->name;
  if (value.find('\0') != std::string_view::npos) throw invalid_value(name, "It must not hold a NUL character.");
  if (value.empty() && name != "password") throw invalid_value(name, "It must not be empty.");

  if (name == "host") options.host = parse_host(value);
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

void keep_tls(Options& options) {
  if (options.ssl_mode != SslMode::kPreferred || !options.socket.empty()) return;
  options.ssl_mode = SslMode::kRequired;
  options.had_tls = true;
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
