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
  // In bytes. Any earlier size is a place from which to read, or to which to go back.
  std::uint64_t size() const { return file_size_ + tail_.size(); }
  void truncate(std::uint64_t size);

  void for_each(const std::function<void(std::string_view record)>& visit, std::uint64_t from = 0) const;

  // The same bytes in pieces that may end within a record, to store a spool and to fill one again.
  void for_each_piece(const std::function<void(std::string_view piece)>& visit, std::uint64_t from = 0) const;
  void append_piece(std::string_view piece);

 private:
  void write(std::string_view bytes);

  int file_ = -1;
  std::uint64_t file_size_ = 0;
  std::string tail_;
};

}  // namespace cdc::pg
