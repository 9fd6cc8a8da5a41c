// The savepoints of the source transaction that is being read, each with the size that its spool had then.
//
// MySQL compares savepoint names in a collation that depends on its version: `é` and `e` are one name on MariaDB 10.11,
// and two on 11.8. So where the bytes do not settle it, the server is asked.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <unordered_map>

#include "worker/source/connection.h"

namespace cdc::decode {

class Savepoints {
 public:
  using Connect = std::function<source::Connection&()>;
  explicit Savepoints(Connect connect) : connect_(std::move(connect)) {}

  // Names are in lower case.
  void set(const std::string& name, std::uint64_t spool_size);
  // Forgets the savepoints after this one, and returns the size to which the spool must be truncated. That is 0 for an
  // unknown name, since a savepoint that was set before the transaction's first change may not be logged.
  std::uint64_t roll_back_to(const std::string& name);
  void clear();

 private:
  struct Savepoint {
    std::string name;
    std::uint64_t spool_size;
  };

  bool is_same_name(const std::string& a, const std::string& b) const;

  Connect connect_;
  std::list<Savepoint> in_order_;
  std::unordered_map<std::string, std::list<Savepoint>::iterator> by_name_;
};

}  // namespace cdc::decode
