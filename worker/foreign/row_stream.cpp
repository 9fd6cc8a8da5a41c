// In a buffer each field is its size and then its bytes. The main thread takes the buffer when it is full, when the
// statement has ended, or after a short wait, so that a slow statement's first rows are not held back.
#include "worker/foreign/row_stream.h"

#include <cassert>
#include <cstring>
#include <utility>

#include "worker/source/thread.h"

namespace cdc::foreign {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{256} << 10;
constexpr auto kLongestWait = std::chrono::milliseconds(50);
using FieldSize = std::uint32_t;  // a packet has at most 1 GB
constexpr FieldSize kNullField = UINT32_MAX;

}  // namespace

RowStream::RowStream(Session& session, std::string sql, std::size_t width)
    : session_(session), stop_(session.stop_token()), fields_(width) {
  thread_ = source::start_thread([this, &connection = session.connection(),
                                  sql = std::move(sql)](const std::stop_token&) { run(connection, sql); });
}

RowStream::~RowStream() {
  std::unique_lock lock(mutex_);
  if (has_ended_) return;
  lock.unlock();
  session_.stop();
}

void RowStream::run(source::Connection& connection, const std::string& sql) {
  std::exception_ptr error;
  try {
    connection.for_each_row(sql, [this](source::RawRow fields) { append(fields); });
  } catch (...) {
    error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  error_ = error;
  changed_.notify_all();
}

void RowStream::append(source::RawRow fields) {
  assert(source::in_background_thread());
  if (fields.size() != fields_.size()) {
    throw source::Error(source::Error::Kind::kRefused, "MySQL sent other columns than were asked for");
  }
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop_, [&] { return filling_.size() < kBufferBytes; })) {
    throw source::Error(source::Error::Kind::kConnectionLost, "the read was stopped");
  }
  // With the room reserved, no failure can leave half a row.
  std::size_t bytes = filling_.size();
  for (const std::string_view field : fields) bytes += sizeof(FieldSize) + field.size();
  if (bytes > filling_.capacity()) filling_.reserve(bytes);
  for (const std::string_view field : fields) {
    const FieldSize size = field.data() == nullptr ? kNullField : static_cast<FieldSize>(field.size());
    filling_.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
  }
  if (filling_.size() >= kBufferBytes) changed_.notify_all();
}

bool RowStream::refill() {
  std::string().swap(taken_);  // it may have held a very large row
  session_.note_progress();
  while (true) {
    // Not under the lock: a FATAL error in here runs this object's destructor.
    session_.keep_waiting();
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kLongestWait, [&] { return has_ended_ || filling_.size() >= kBufferBytes; });
    if (error_) std::rethrow_exception(error_);
    if (filling_.empty() && !has_ended_) continue;
    taken_.swap(filling_);
    unread_ = taken_;
    changed_.notify_all();
    return !unread_.empty();
  }
}

std::optional<source::RawRow> RowStream::next() {
  if (unread_.empty() && !refill()) return std::nullopt;
  for (std::string_view& field : fields_) {
    FieldSize size = 0;
    std::memcpy(&size, unread_.data(), sizeof size);
    unread_.remove_prefix(sizeof size);
    field = size == kNullField ? std::string_view() : unread_.substr(0, size);
    unread_.remove_prefix(field.size());
  }
  return fields_;
}

}  // namespace cdc::foreign
