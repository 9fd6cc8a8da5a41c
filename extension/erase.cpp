// The SQL function erase. worker/recovery does its work.
#include "worker/recovery/erase.h"

#include "extension/call.h"
#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

using namespace cdc;

CDC_FUNCTION(cdc_erase) {
  try {
    call.set_result(recovery::erase(call.oid("target"), call.text("key")));
  } catch (pg::Error& error) {
    error.hides_statement = true;  // the key may itself be what must not be kept
    throw;
  }
}
