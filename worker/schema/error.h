// The base of the exceptions that are thrown without PostgreSQL's headers, and the one of this folder.
#pragma once

#include <stdexcept>
#include <string>

namespace cdc {

// Where an error was raised. The strings live as long as the process. This is std::source_location, which clang 14
// lacks and which cannot be filled in from an ErrorData.
struct SourceLocation {
  static SourceLocation current(const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                                const char* function = __builtin_FUNCTION()) {
    return {file, line, function};
  }

  const char* file = nullptr;
  int line = 0;
  const char* function = nullptr;
};

struct LocatedError : std::runtime_error {
  explicit LocatedError(const std::string& message, SourceLocation thrown_at = SourceLocation::current())
      : std::runtime_error(message), location(thrown_at) {}

  SourceLocation location;
};

namespace schema {

// Text that cannot be read, or a definition that cannot be replicated. The message gives the cause.
struct Error : LocatedError {
  using LocatedError::LocatedError;
};

}  // namespace schema
}  // namespace cdc
