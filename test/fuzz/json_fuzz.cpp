// A binary JSON document or a patch: any bytes give text or an Error.
#include "test/unit/json_text.h"
#include "worker/binlog/json.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cdc::binlog;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    json_to_text({bytes});
  } catch (const Error&) {
  }
  try {
    for (const JsonEdit& edit : parse_json_patch({bytes})) json_to_text(edit.value);
  } catch (const Error&) {
  }
  return 0;
}
