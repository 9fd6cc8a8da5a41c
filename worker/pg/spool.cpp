// The temporary file counts against temp_file_limit, and PostgreSQL removes it after a crash.
#include "worker/pg/spool.h"

#include <algorithm>
#include <cassert>
#include <cerrno>

#include "worker/pg/error.h"
#include "worker/pg/postgres.h"
#include "worker/pg/records.h"

extern "C" {
#include <storage/fd.h>
#include <utils/wait_event.h>
}

namespace cdc::pg {
namespace {

constexpr std::size_t kMemoryLimit = std::size_t{4} << 20;
constexpr std::size_t kPieceSize = std::size_t{1} << 20;

}  // namespace

Spool::~Spool() {
  try {
    truncate(0);
  } catch (const Error&) {
    // The file goes when the process ends.
  }
}

void Spool::append(std::string_view record) {
  append_record(tail_, record);
  append_piece({});
}

void Spool::append_piece(std::string_view piece) {
  tail_.append(piece);
  if (tail_.size() < kMemoryLimit) return;
  write(tail_);
  tail_.clear();
  if (tail_.capacity() > 4 * kMemoryLimit) tail_.shrink_to_fit();
}

void Spool::write(std::string_view bytes) {
  call([&] {
    if (file_ < 0) file_ = OpenTemporaryFile(true);
    for (std::size_t done = 0; done < bytes.size(); done += kPieceSize) {
      const int size = static_cast<int>(std::min(kPieceSize, bytes.size() - done));
      errno = ENOSPC;
      if (FileWrite(file_, const_cast<char*>(bytes.data() + done), size, static_cast<off_t>(file_size_ + done),
                    WAIT_EVENT_BUFFILE_WRITE) != size) {
        ereport(ERROR, (errcode_for_file_access(), errmsg("could not write a temporary file: %m"),
                        errhint("A large source transaction is kept on disk until it is complete. Free some space.")));
      }
    }
  });
  file_size_ += bytes.size();
}

void Spool::truncate(std::uint64_t size) {
  assert(size <= this->size());
  tail_.resize(size > file_size_ ? size - file_size_ : 0);
  file_size_ = std::min(file_size_, size);
  if (file_size_ == 0 && file_ >= 0) {
    const File file = file_;
    file_ = -1;
    call([&] { FileClose(file); });
  }
}

std::string Spool::read(std::uint64_t from, std::size_t bytes) const {
  assert(from + bytes <= size());
  if (from >= file_size_) return tail_.substr(from - file_size_, bytes);
  std::string piece(std::min<std::uint64_t>(bytes, file_size_ - from), '\0');
  call([&] {
    const int size = static_cast<int>(piece.size());
    errno = EIO;
    if (FileRead(file_, piece.data(), size, static_cast<off_t>(from), WAIT_EVENT_BUFFILE_READ) != size) {
      ereport(ERROR, (errcode_for_file_access(), errmsg("could not read a temporary file: %m")));
    }
  });
  piece.append(tail_, 0, bytes - piece.size());
  return piece;
}

void Spool::for_each_piece(const std::function<void(std::string_view)>& visit, std::uint64_t from) const {
  assert(from <= size());
  for (std::uint64_t offset = from; offset < file_size_; offset += kPieceSize) {
    visit(read(offset, std::min<std::uint64_t>(kPieceSize, file_size_ - offset)));
  }
  visit(std::string_view(tail_).substr(from > file_size_ ? from - file_size_ : 0));
}

void Spool::for_each(const std::function<void(std::string_view)>& visit, std::uint64_t from) const {
  if (from >= file_size_) return for_each_record(std::string_view(tail_).substr(from - file_size_), visit);
  std::string unread;
  for_each_piece(
      [&](std::string_view piece) {
        unread.append(piece);
        unread.erase(0, unread.size() - for_each_whole_record(unread, visit).size());
      },
      from);
}

std::uint64_t Spool::for_next(const std::function<void(std::string_view)>& visit, std::uint64_t from,
                              std::size_t bytes) const {
  if (from == size()) return from;
  const std::size_t wanted = std::max(bytes, first_record_size(read(from, kRecordLengthBytes)));
  const std::string records = read(from, std::min<std::uint64_t>(wanted, size() - from));
  return from + records.size() - for_each_whole_record(records, visit).size();
}

}  // namespace cdc::pg
