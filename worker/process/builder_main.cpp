// The entry point of a source's builder (upkeep/builder.h).
#include "worker/pg/error.h"
#include "worker/process/startup.h"
#include "worker/shmem/slots.h"
#include "worker/upkeep/builder.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <postmaster/bgworker.h>
}

extern "C" PGDLLEXPORT void cdc_builder_main(Datum /*argument*/) {
  cdc::shmem::WorkerId id;
  memcpy(static_cast<void*>(&id), MyBgworkerEntry->bgw_extra, sizeof id);
  cdc::pg::entry([&] {
    cdc::process::handle_signals();
    cdc::process::connect_session(id.database);
    cdc::upkeep::run_due_jobs(id.source);
  });
}
