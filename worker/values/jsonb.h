// MySQL's JSON as jsonb. The binary form, from the stream, and the text, from the copy, give the same bytes.
#pragma once

#include "worker/binlog/value.h"
#include "worker/pg/types.h"

namespace cdc::values {

struct Document {
  Datum jsonb = 0;        // in the current memory context
  bool replaced = false;  // something in a key or a string became U+FFFD
};

// The arena is only for scratch.
Document make_jsonb(binlog::JsonBinary value, binlog::Arena& arena);
Document make_jsonb(binlog::JsonText value, binlog::Arena& arena);

}  // namespace cdc::values
