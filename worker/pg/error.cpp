// call() is PG_TRY and PG_CATCH written out, so that an exception from the body also restores PG_exception_stack.
// entry() copies the exception into palloc'd memory and leaves the catch block before it raises.
#include "worker/pg/error.h"

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <memory>
#include <new>
#include <set>
#include <thread>
#include <utility>

#include "worker/binlog/error.h"
#include "worker/pg/process.h"
#include "worker/source/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <mb/pg_wchar.h>
#include <postmaster/bgworker.h>
#include <utils/memutils.h>
}

namespace cdc::pg {
namespace {

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

// PostgreSQL calls an exhausted quota an internal error. It must count as a full disk, which is no table's fault.
int sqlstate_of(const ErrorData& data) {
  const bool over_quota = data.saved_errno == EDQUOT || data.saved_errno == EFBIG;
  return data.sqlerrcode == ERRCODE_INTERNAL_ERROR && over_quota ? ERRCODE_DISK_FULL : data.sqlerrcode;
}

// errfinish() keeps pointers to the file and function names, but CopyErrorData() may return short-lived copies. There
// are only as many names as there are places that raise.
const char* interned(const char* name) {
  static auto& names = *new std::set<std::string>;
  return name != nullptr ? names.emplace(name).first->c_str() : nullptr;
}

// The thread that loaded the library. A forked backend's only thread has the same ID.
[[maybe_unused]] const std::thread::id kMainThread = std::this_thread::get_id();

[[noreturn]] void throw_pending_error(MemoryContext memory) {
  // Not in the caller's context, which may live long while errors repeat.
  MemoryContextSwitchTo(TopMemoryContext);
  const std::unique_ptr<ErrorData, void (*)(ErrorData*)> data(CopyErrorData(), FreeErrorData);
  FlushErrorState();
  MemoryContextSwitchTo(memory);

  Error error(sqlstate_of(*data), text_of(data->message), text_of(data->detail), text_of(data->hint),
              {interned(data->filename), data->lineno, interned(data->funcname)});
  error.cursor_position = data->cursorpos;
  error.internal_query = text_of(data->internalquery);
  error.internal_position = data->internalpos;
  error.context = text_of(data->context);
  error.schema_name = text_of(data->schema_name);
  error.table_name = text_of(data->table_name);
  error.column_name = text_of(data->column_name);
  error.constraint_name = text_of(data->constraint_name);
  error.hides_statement = data->hide_stmt;
  throw std::move(error);
}

int sqlstate_of(source::Error::Kind kind) {
  using Kind = source::Error::Kind;
  switch (kind) {
    case Kind::kInvalid:
      return ERRCODE_INVALID_PARAMETER_VALUE;
    case Kind::kConnectionLost:
      return ERRCODE_CONNECTION_FAILURE;
    case Kind::kBusy:
      return ERRCODE_LOCK_NOT_AVAILABLE;
    case Kind::kDenied:
      return ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION;
    case Kind::kUnusable:
      return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
    case Kind::kChanged:
      return ERRCODE_UNDEFINED_TABLE;
    case Kind::kRefused:
      break;
  }
  return ERRCODE_FDW_ERROR;
}

// A copy in the current memory context with a question mark for each invalid byte, since a client cannot be sent one.
// Null if the text is empty or memory is short: this must not raise.
char* printable(const std::string& text) {
  if (text.empty()) return nullptr;
  const int size = static_cast<int>(std::min<std::size_t>(text.size(), 1 << 20));
  auto* copy = static_cast<char*>(palloc_extended(size + 1, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO));
  if (copy == nullptr) return nullptr;
  text.copy(copy, size);
  for (int at = 0; at < size;) {
    at += pg_encoding_verifymbstr(GetDatabaseEncoding(), copy + at, size - at);
    if (at < size) copy[at] = '?';
  }
  return copy;
}

// An Error without a destructor, which the longjmp would skip.
struct Report {
  int sqlstate = ERRCODE_OUT_OF_MEMORY;
  const char *message = nullptr, *detail = nullptr, *hint = nullptr, *context = nullptr;
  const char *schema_name = nullptr, *table_name = nullptr, *column_name = nullptr, *constraint_name = nullptr;
  SourceLocation location = SourceLocation::current();
  int cursor_position = 0;
  const char* internal_query = nullptr;
  int internal_position = 0;
  bool hides_statement = false;
};

Report report_current_error() noexcept {
  try {
    const Error error = current_error();
    return {error.sqlstate,
            printable(error.message),
            printable(error.detail),
            printable(error.hint),
            printable(error.context),
            printable(error.schema_name),
            printable(error.table_name),
            printable(error.column_name),
            printable(error.constraint_name),
            error.location,
            error.cursor_position,
            error.hides_statement ? nullptr : printable(error.internal_query),
            error.internal_position,
            error.hides_statement};
  } catch (...) {
    return {};
  }
}

void add_fields(const Report& report) {
  if (report.detail != nullptr) errdetail_internal("%s", report.detail);
  if (report.hint != nullptr) errhint("%s", report.hint);
  if (report.context != nullptr) errcontext("%s", report.context);
  if (report.schema_name != nullptr) err_generic_string(PG_DIAG_SCHEMA_NAME, report.schema_name);
  if (report.table_name != nullptr) err_generic_string(PG_DIAG_TABLE_NAME, report.table_name);
  if (report.column_name != nullptr) err_generic_string(PG_DIAG_COLUMN_NAME, report.column_name);
  if (report.constraint_name != nullptr) err_generic_string(PG_DIAG_CONSTRAINT_NAME, report.constraint_name);
  errposition(report.cursor_position);
  if (report.internal_query != nullptr) {
    internalerrquery(report.internal_query);
    internalerrposition(report.internal_position);
  }
  errhidestmt(report.hides_statement);
  errhidecontext(report.hides_statement);
}

void make_position_internal(void* sql) {
  const int position = geterrposition();
  if (position <= 0) return;
  errposition(0);
  internalerrposition(position);
  internalerrquery(static_cast<const char*>(sql));
}

void emit(int level, const std::string& message, const std::string& hint) {
  call([&] {
    char* text = printable(message);
    char* advice = printable(hint);
    ereport(level, errmsg_internal("%s", text != nullptr ? text : ""), advice != nullptr ? errhint("%s", advice) : 0);
    if (text != nullptr) pfree(text);
    if (advice != nullptr) pfree(advice);
  });
}

}  // namespace

Error::Error(int sqlstate, std::string message, std::string detail, std::string hint, SourceLocation location)
    : sqlstate(sqlstate),
      message(std::move(message)),
      detail(std::move(detail)),
      hint(std::move(hint)),
      location(location) {}

std::string describe(const Error& error) {
  std::string text = error.message;
  if (!error.detail.empty()) text += "\nDETAIL: " + error.detail;
  if (!error.hint.empty()) text += "\nHINT: " + error.hint;
  if (!error.context.empty()) text += "\nCONTEXT: " + error.context;
  return text;
}

bool is_transient(const Error& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlstate);
  return error.sqlstate == ERRCODE_LOCK_NOT_AVAILABLE || category == ERRCODE_TRANSACTION_ROLLBACK ||
         category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_OPERATOR_INTERVENTION ||
         category == ERRCODE_SYSTEM_ERROR || category == ERRCODE_CONNECTION_EXCEPTION;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const source::Error& error) {
    return {sqlstate_of(error.kind()), error.what(), {}, error.hint(), error.location};
  } catch (const binlog::Error& error) {
    return {ERRCODE_DATA_EXCEPTION, error.what(), {}, {}, error.location};
  } catch (const schema::Error& error) {
    return {ERRCODE_FEATURE_NOT_SUPPORTED, error.what(), {}, {}, error.location};
  } catch (const std::bad_alloc&) {
    return {ERRCODE_OUT_OF_MEMORY, "out of memory"};
  } catch (const std::exception& error) {
    return {ERRCODE_INTERNAL_ERROR, error.what()};
  } catch (...) {
    return {ERRCODE_INTERNAL_ERROR, "unknown C++ exception"};
  }
}

void detail::guarded(void (*body)(void*), void* argument) {
  assert(std::this_thread::get_id() == kMainThread);
  sigjmp_buf* const outer = PG_exception_stack;
  ErrorContextCallback* const callbacks = error_context_stack;
  MemoryContext memory = CurrentMemoryContext;
  const uint32 interrupts_held = InterruptHoldoffCount;
  const uint32 cancels_held = QueryCancelHoldoffCount;

  sigjmp_buf jump;
  if (sigsetjmp(jump, 0) != 0) {
    PG_exception_stack = outer;
    error_context_stack = callbacks;
    // Raising an error zeroes both counts.
    InterruptHoldoffCount = interrupts_held;
    QueryCancelHoldoffCount = cancels_held;
    throw_pending_error(memory);
  }
  PG_exception_stack = &jump;
  try {
    body(argument);
  } catch (...) {
    PG_exception_stack = outer;
    error_context_stack = callbacks;
    throw;
  }
  PG_exception_stack = outer;
}

void detail::entered(void (*body)(void*), void* argument) {
  Report report;
  try {
    body(argument);
    return;
  } catch (...) {
    report = report_current_error();
  }
  // An error that PostgreSQL raised has already been through the context callbacks. Do not add their lines twice.
  if (report.context != nullptr) error_context_stack = nullptr;
  // This is ereport() spelled out, which would otherwise give this line as the location.
  errstart(ERROR, TEXTDOMAIN);
  errcode(report.sqlstate);
  errmsg_internal("%s", report.message != nullptr ? report.message : "out of memory");
  add_fields(report);
  errfinish(report.location.file, report.location.line, report.location.function);
  pg_unreachable();
}

InternalQuery::InternalQuery(const std::string& sql)
    : callback_(std::make_unique<ErrorContextCallback>(
          ErrorContextCallback{error_context_stack, make_position_internal, const_cast<char*>(sql.c_str())})) {
  error_context_stack = callback_.get();
}

InternalQuery::~InternalQuery() { error_context_stack = callback_->previous; }

void check_interrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) call([] { CHECK_FOR_INTERRUPTS(); });
  if (MyBgworkerEntry != nullptr) process_pending_work();
}

void notice(const std::string& message, const std::string& hint) { emit(NOTICE, message, hint); }
void warning(const std::string& message, const std::string& hint) { emit(WARNING, message, hint); }
void log(const std::string& message) { emit(LOG, message, {}); }

}  // namespace cdc::pg
