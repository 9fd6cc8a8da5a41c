// The SQL functions that add, change and remove sources, and the validator of the wrapper's options.
#include "worker/setup/sources.h"

#include <utility>

#include "extension/call.h"
#include "worker/catalog/foreign_server.h"
#include "worker/foreign/options.h"
#include "worker/pg/error.h"
#include "worker/process/launcher.h"
#include "worker/queries/manage.h"
#include "worker/setup/server_options.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/reloptions.h>
#include <catalog/pg_attribute_d.h>
#include <catalog/pg_foreign_table_d.h>
}

using namespace cdc;

namespace {

// PostgreSQL logs the statement beside an error. This prevents that for statements that may hold a password.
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

setup::SourceArguments source_arguments(const extension::Call& call) {
  return {.url = call.optional_text("url"),
          .writer = call.optional_text("writer"),
          .on_error = call.optional_text("on_error"),
          .on_ddl = call.optional_text("on_ddl"),
          .server_id = call.optional_integer("server_id")};
}

void validate(const source::OptionList& options, Oid object) {
  if (object == ForeignTableRelationId) return foreign::validate_table_options(options);
  if (object == AttributeRelationId) return foreign::validate_column_options(options);
  setup::validate_options(options, object);
}

}  // namespace

CDC_FUNCTION(cdc_add_source) {
  hiding_statement([&] {
    const std::string name = call.text("source");
    process::require_worker(setup::add_source(name, source_arguments(call), call.text("start_from")));
  });
}

CDC_FUNCTION(cdc_alter_source) {
  hiding_statement([&] { setup::alter_source(call.text("source"), source_arguments(call)); });
}

CDC_FUNCTION(cdc_remove_source) {
  queries::remove_source_queries(catalog::configure_source(call.text("source")).id);
  setup::remove_source(call.text("source"));
}

CDC_FUNCTION_FOR_ANY_CATALOG(cdc_pause) { setup::pause_source(call.text("source")); }

CDC_FUNCTION(cdc_resume) {
  process::require_worker(setup::resume_source(call.text("source"), call.boolean("new_server")));
}

// Not a CDC_FUNCTION, which would refuse an old version of the extension: pg_upgrade and pg_restore create foreign
// servers under any version.
extern "C" {
PG_FUNCTION_INFO_V1(cdc_validate_options);
Datum cdc_validate_options(PG_FUNCTION_ARGS) {
  const List* options = untransformRelOptions(PG_GETARG_DATUM(0));
  pg::entry([&] { hiding_statement([&] { validate(catalog::read_options(options), PG_GETARG_OID(1)); }); });
  PG_RETURN_VOID();
}
}
