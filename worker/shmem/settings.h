// The values of the extension's settings, which extension/ defines.
#pragma once

namespace cdc::shmem {

struct Settings {
  int max_sources = 16;
  int chunk_rows = 20000;
  int copy_rows_per_second = 0;   // 0: no limit
  int heartbeat_interval = 2000;  // ms; after five are missed the connection counts as lost
  int max_events = 2000;          // of each source
  int max_retry_delay = 10000;    // ms
};

inline Settings settings;

}  // namespace cdc::shmem
