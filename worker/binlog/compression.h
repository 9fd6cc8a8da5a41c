// Decompresses MySQL's transactions (zstd), and MariaDB's events and columns (zlib). A size field in the input is not
// trusted: no more is allocated than the compressed bytes can expand to.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "worker/binlog/event.h"
#include "worker/binlog/value.h"

namespace cdc::binlog {

// Gives the events of a Payload one by one, and holds only one of them. Keep it for the next Payload: setting it up
// costs more than a small transaction does.
class PayloadReader {
 public:
  PayloadReader();
  ~PayloadReader();

  void open(const Payload& payload);  // its bytes must stay until the last event is read
  // An event for parse_event (it has no checksum), valid until the next call; none after the last.
  std::optional<std::string_view> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The plain event, for parse_event, of bytes that parsed as Compressed. Its header keeps the logged size and offset.
std::string expand_event(std::string_view bytes);

// The value of one of MariaDB's COMPRESSED columns.
std::string_view expand_column(std::string_view stored, Arena& arena);

}  // namespace cdc::binlog
