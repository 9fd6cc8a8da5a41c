// What everything in this folder throws for bytes or text that it cannot read.
#pragma once

#include <stdexcept>

namespace cdc::binlog {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cdc::binlog
