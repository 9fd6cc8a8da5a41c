// A whole binlog file: any bytes give events or an Error.
#include "test/unit/binlog_transcript.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    cdc::binlog::testing::Transcript().play({reinterpret_cast<const char*>(data), size}, false);
  } catch (const cdc::binlog::Error&) {
  } catch (const cdc::schema::Error&) {
  }
  return 0;
}
