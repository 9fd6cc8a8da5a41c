// For calls that may be given a password.
#pragma once

#include <utility>

#include "worker/pg/error.h"

namespace cdc::extension {

// PostgreSQL logs the statement beside an error. For an error from `body` it does not.
template <typename F>
void hiding_statement(F body) {
  try {
    body();
  } catch (...) {
    pg::Error error = pg::current_error();
    error.hides_statement = true;
    throw std::move(error);
  }
}

}  // namespace cdc::extension
