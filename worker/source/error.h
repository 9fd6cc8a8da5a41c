// The one exception that the MySQL client throws. No message holds the password.
#pragma once

#include <string>
#include <utility>

#include "worker/schema/error.h"

namespace cdc::source {

class Error : public LocatedError {
 public:
  enum class Kind {
    kInvalid,         // a wrong option or argument
    kConnectionLost,  // the server cannot be reached, or the connection was lost or garbled
    kBusy,            // a lock or a commit under way did not pass in time; the connection is still good
    kDenied,          // a wrong password or a missing privilege
    kUnusable,        // the server is set up so that it cannot be a source
    kChanged,         // the table is gone, or lacks a column or index that was asked for
    kRefused,         // any other error of the server
  };

  Error(Kind kind, const std::string& message, std::string hint = {}, unsigned code = 0,
        SourceLocation thrown_at = SourceLocation::current())
      : LocatedError(message, thrown_at), kind_(kind), code_(code), hint_(std::move(hint)) {}

  Kind kind() const { return kind_; }
  unsigned code() const { return code_; }            // MySQL's error number, or 0
  const std::string& hint() const { return hint_; }  // full sentences, or empty
  // Whether trying again can help though nobody has changed anything.
  bool retryable() const { return kind_ == Kind::kConnectionLost || kind_ == Kind::kBusy; }

 private:
  Kind kind_;
  unsigned code_;
  std::string hint_;
};

// No session could be opened, so the error says nothing about the table that the caller was about to read.
struct ConnectError : Error {
  explicit ConnectError(const Error& error) : Error(error) {}
};

inline constexpr unsigned kTableAccessDenied = 1142;
inline constexpr unsigned kColumnAccessDenied = 1143;
inline constexpr unsigned kTlsFailed = 2026;
inline constexpr unsigned kTlsDemanded = 3159;
inline bool is_tls_error(const Error& error) { return error.code() == kTlsFailed || error.code() == kTlsDemanded; }

}  // namespace cdc::source
