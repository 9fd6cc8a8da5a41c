// Where longjmp meets exceptions. Every call of a PostgreSQL function that can raise goes through call(); every
// function that PostgreSQL calls goes through entry(). Catching an Error is not recovery: abort the transaction, or a
// subtransaction, before touching the database again.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <type_traits>

namespace cdc::pg {

struct Error : std::exception {
  // `sqlstate` is one of PostgreSQL's ERRCODE_ constants.
  Error(int sqlstate, std::string message, std::string detail = {}, std::string hint = {});
  const char* what() const noexcept override { return message.c_str(); }

  int sqlstate;
  std::string message;
  std::string detail;
  std::string hint;
  std::string context;
  std::string schema_name, table_name, column_name, constraint_name;
  bool hides_statement = false;  // keeps the calling statement, which may hold a password, out of the server's log
};

// Message, detail, hint and context as one text, for last_error and the event log.
std::string describe(const Error& error);

// Another session's lock, a full disk and the like: no table's fault, and likely to pass.
bool is_transient(const Error& error);

// The exception being handled, whatever its type; source::Error keeps its hint. Call it in a catch block.
Error current_error();

namespace detail {
void guarded(void (*body)(void*), void* argument);
void entered(void (*body)(void*), void* argument);

template <typename F>
auto through(void (*guard)(void (*)(void*), void*), F& body) {
  using Result = std::invoke_result_t<F&>;
  if constexpr (std::is_void_v<Result>) {
    guard([](void* f) { (*static_cast<F*>(f))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>, "a jump would skip the result's destructor");
    Result result{};
    auto store = [&] { result = body(); };
    through(guard, store);
    return result;
  }
}
}  // namespace detail

// Runs `body`, and turns an error that PostgreSQL raises in it into an Error. A jump leaves the body's frame, so no
// object with a destructor may live there, temporaries included. Exceptions pass through.
template <typename F>
auto call(F body) {
  return detail::through(detail::guarded, body);
}

// Runs `body`, and raises any exception from it as a PostgreSQL error, once no C++ frame is left to unwind.
template <typename F>
auto entry(F body) {
  return detail::through(detail::entered, body);
}

void check_interrupts();
void notice(const std::string& message, const std::string& hint = {});
void warning(const std::string& message, const std::string& hint = {});
void log(const std::string& message);

}  // namespace cdc::pg
