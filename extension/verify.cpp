// mysql_cdc.verify().
#include "worker/inspect/verify.h"

#include "extension/call.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
}

CDC_FUNCTION(cdc_verify) {
  const auto jsonb = [](std::optional<Datum> value) { return cdc::pg::Param(JSONBOID, value.value_or(0), !value); };
  cdc::inspect::verify(call.oid("target"), [&](const cdc::inspect::Finding& finding) {
    call.add_row({jsonb(finding.key), finding.problem, jsonb(finding.source_row), jsonb(finding.target_row)});
  });
}
