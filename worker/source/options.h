// How to reach a source and log in. A wrong name or value is an Error of kind kInvalid.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/source/error.h"

namespace cdc::source {

enum class SslMode { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

struct Options {
  std::string host = "localhost";  // always over TCP
  std::uint16_t port = 3306;
  std::string socket;  // if set, used in place of host and port
  SslMode ssl_mode = SslMode::kPreferred;
  std::string ssl_ca;
  std::string ssl_cert;
  std::string ssl_key;
  std::chrono::seconds connect_timeout{10};
  std::string user;
  std::string password;
  bool had_tls = false;  // not an option: keep_tls has raised ssl_mode
  bool operator==(const Options&) const = default;
};

// For a source that has had an encrypted connection: makes `preferred` mean `required`. Otherwise whoever can remove
// one flag from the server's greeting could read all rows.
void keep_tls(Options& options);

struct OptionName {
  std::string_view name;
  bool is_credential;  // belongs to the user mapping, not to the server
  bool is_path;        // names a file or socket on PostgreSQL's machine
};
std::span<const OptionName> option_names();
// Also by the spellings of other clients, such as ssl-mode and sslMode. Null if there is none.
const OptionName* find_option(std::string_view name);
std::string valid_option_names();  // as the hint of an error

std::string fold_spelling(std::string_view word);  // in lower case, without "-", "_" and white space
std::string_view trim(std::string_view text);

// Checks one option and sets it.
void set_option(Options& options, std::string_view name, std::string_view value);

// The options that mysql://user:password@host:port?name=value gives, decoded and checked, each once and under
// its own name.
using OptionList = std::vector<std::pair<std::string, std::string>>;
OptionList parse_url(std::string_view url);

Options make_options(const OptionList& list);

std::string address(const Options& options);  // host:port or the socket, for messages
std::string_view to_string(SslMode mode);

}  // namespace cdc::source
