// The boundary between PostgreSQL's errors (longjmp) and C++ exceptions. A longjmp skips destructors, and an exception
// must not unwind through C frames. So every call of a PostgreSQL function that can raise goes through call(), and
// every function that PostgreSQL calls goes through entry(). Only the process's main thread may use either.
//
// Catching an Error is not recovery: abort the transaction, or a subtransaction, before touching the database again.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "worker/schema/error.h"

struct ErrorContextCallback;

namespace cdc::pg {

// The fields of PostgreSQL's ErrorData, as an exception.
struct Error : std::exception {
  // `sqlstate` is one of PostgreSQL's ERRCODE_ constants.
  Error(int sqlstate, std::string message, std::string detail = {}, std::string hint = {},
        SourceLocation location = SourceLocation::current());
  const char* what() const noexcept override { return message.c_str(); }

  int sqlstate;
  std::string message;
  std::string detail;
  std::string hint;
  std::string context;
  std::string schema_name, table_name, column_name, constraint_name;
  SourceLocation location;
  int cursor_position = 0;       // in the client's statement, counting characters from 1; 0 if there is none
  std::string internal_query;    // a statement that the client did not send, such as a mapping's query
  int internal_position = 0;     // the cursor position in internal_query
  bool hides_statement = false;  // keeps the calling statement, which may hold a password, out of the server's log
};

// Message, detail, hint and context as one text, for last_error and the event log.
std::string describe(const Error& error);

// True for a lock timeout, deadlock, full disk, lost connection and the like, where a retry may succeed unchanged.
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

// Runs `body`, and rethrows an ereport(ERROR) in it as an Error. The longjmp leaves the body's frame, so no object with
// a destructor may live there, temporaries included. Exceptions pass through.
//
// Wrong: call([&] { return get_role_oid(std::string(view).c_str(), true); });
// Right: const std::string name(view); call([&] { return get_role_oid(name.c_str(), true); });
template <typename F>
auto call(F body) {
  return detail::through(detail::guarded, body);
}

// Runs `body`, and raises any exception from it as a PostgreSQL error, once no C++ frame is left to unwind.
template <typename F>
auto entry(F body) {
  return detail::through(detail::entered, body);
}

// While this object lives, an error's cursor position is reported as a place in `sql`, as SPI does it. Without it the
// client would take the position for one in its own statement. Create it outside call(); `sql` must outlive it.
class InternalQuery {
 public:
  explicit InternalQuery(const std::string& sql);
  ~InternalQuery();
  InternalQuery(const InternalQuery&) = delete;
  InternalQuery& operator=(const InternalQuery&) = delete;

 private:
  std::unique_ptr<ErrorContextCallback> callback_;
};

// CHECK_FOR_INTERRUPTS(), and in a background worker also process_pending_work().
void check_interrupts();

void notice(const std::string& message, const std::string& hint = {});
void warning(const std::string& message, const std::string& hint = {});
void log(const std::string& message);

}  // namespace cdc::pg
