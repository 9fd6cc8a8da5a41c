// What everything in this folder throws for bytes or text that it cannot read.
#pragma once

#include "worker/schema/error.h"

namespace cdc::binlog {

struct Error : LocatedError {
  using LocatedError::LocatedError;
};

}  // namespace cdc::binlog
