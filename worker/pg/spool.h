// A sequence of records of any total size: the newest few megabytes in memory, the rest in one of PostgreSQL's
// temporary files. It outlives transactions, and needs none.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace cdc::pg {

class Spool {
 public:
  Spool() = default;
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  void append(std::string_view record);
  bool empty() const { return size() == 0; }
  // In bytes. A value that it returned earlier is a record boundary, and can be passed to truncate() or as `from`.
  std::uint64_t size() const { return file_size_ + tail_.size(); }
  void truncate(std::uint64_t size);

  void for_each(const std::function<void(std::string_view record)>& visit, std::uint64_t from = 0) const;
  // Visits about `bytes` of records, and at least one if any is left. Returns the `from` of the next call.
  std::uint64_t for_next(const std::function<void(std::string_view record)>& visit, std::uint64_t from,
                         std::size_t bytes) const;

  // The raw bytes, in pieces that may end in the middle of a record: for copying a spool, or storing it in the catalog.
  void for_each_piece(const std::function<void(std::string_view piece)>& visit, std::uint64_t from = 0) const;
  void append_piece(std::string_view piece);
  std::string read(std::uint64_t from, std::size_t bytes) const;

 private:
  void write(std::string_view bytes);

  int file_ = -1;
  std::uint64_t file_size_ = 0;
  std::string tail_;  // the bytes that follow those in the file
};

}  // namespace cdc::pg
