// The SQL functions that make, change and remove mappings. They read their arguments, lock the sources concerned, and
// leave the rest to setup/, which runs as the caller but with a safe search_path.
#include <map>
#include <optional>
#include <string>

#include "extension/call.h"
#include "worker/catalog/connection_options.h"
#include "worker/catalog/rules.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/queries/input_columns.h"
#include "worker/queries/manage.h"
#include "worker/setup/add.h"
#include "worker/setup/arguments.h"
#include "worker/setup/change.h"
#include "worker/setup/excluded_columns.h"
#include "worker/setup/type_settings.h"
#include "worker/values/time_zone.h"

#include "worker/pg/postgres.h"

namespace cdc::extension {
namespace {

using catalog::MappingKind;

source::Connection connect(const catalog::Source& source) {
  return {catalog::connection_options(source), pg::check_interrupts};
}

// Opens each source's connection at its first use.
setup::Connect on_demand(std::map<catalog::SourceId, source::Connection>& open) {
  return [&open](const catalog::Source& source) -> source::Connection& {
    if (!open.contains(source.id)) open.emplace(source.id, connect(source));
    return open.at(source.id);
  };
}

catalog::Source lock_source(const Call& call) { return catalog::configure_source(call.text("source")); }

// Returns the empty string for NULL, and so refuses an empty argument.
std::string optional_name(const Call& call, const char* argument) {
  const auto name = call.optional_text(argument);
  if (name && name->empty()) {
    throw pg::Error(ERRCODE_INVALID_NAME, std::string(argument) + " is empty", "", "Leave it out for the default.");
  }
  return name.value_or("");
}

// Call it before the search_path is made safe, since casts may name a type that is on the caller's.
setup::SettingsChange settings_change(const Call& call) {
  setup::SettingsChange change;
  change.copy_indexes = call.optional_boolean("copy_indexes");
  if (const auto types = call.optional_text("types")) change.types = catalog::parse_types(*types);
  if (change.types == catalog::Types::kNative) setup::warn_if_citext_is_hidden();
  if (const auto casts = call.optional_text("casts")) change.casts = setup::checked_casts(catalog::parse_casts(*casts));
  if (const auto zone = call.optional_text("time_zone")) change.time_zone = values::parse_time_zone(*zone);
  change.exclude_columns = call.optional_texts("exclude_columns");
  return change;
}

catalog::MappingOptions mapping_options(const Call& call) {
  return {.on_delete = catalog::parse_on_delete(call.text("on_delete")),
          .history = call.boolean("history"),
          .adopt = call.boolean("adopt"),
          .lowercase = call.boolean("lowercase"),
          .deleted_column = optional_name(call, "deleted_column"),
          .deleted_at_column = optional_name(call, "deleted_at_column"),
          .settings = settings_change(call).applied_to({})};
}

catalog::Rule new_rule(const Call& call, MappingKind kind, const char* subject) {
  catalog::Rule rule;
  rule.kind = kind;
  rule.subject = call.text(subject);
  rule.owner = pg::current_role();
  rule.options = mapping_options(call);
  return rule;
}

void add_table(Call& call) {
  const schema::TableName name = call.table_name("source_table");
  setup::Request request;
  request.owner = pg::current_role();
  if (const auto target = call.optional_text("target")) request.target = setup::resolve_target_name(*target);
  request.query = call.optional_text("query").value_or("");
  request.options = mapping_options(call);

  const pg::AsRole caller(request.owner);
  // Connect first: the worker is blocked once the source is locked, and connecting can be slow.
  source::Connection connection = connect(catalog::require_source(call.text("source")));
  call.set_result(setup::add_table(lock_source(call), connection, name, request, call.boolean("snapshot")));
}

void add_rule(Call& call, catalog::Rule rule) {
  const pg::AsRole caller(rule.owner);
  source::Connection connection = connect(catalog::require_source(call.text("source")));
  const catalog::Source source = lock_source(call);
  rule.source = source.id;
  const auto add = rule.kind == MappingKind::kRoute ? setup::add_route : setup::add_database;
  call.set_result(static_cast<int>(add(source, connection, std::move(rule))));
}

void add_database(Call& call) {
  catalog::Rule rule = new_rule(call, MappingKind::kDatabase, "database");
  rule.target_schema = optional_name(call, "target_schema");
  rule.include = call.optional_text("include").value_or("");
  rule.exclude = call.optional_text("exclude").value_or("");
  add_rule(call, std::move(rule));
}

void add_route(Call& call) {
  catalog::Rule rule = new_rule(call, MappingKind::kRoute, "pattern");
  const setup::RelationName target = setup::resolve_target_name(call.text("target"));
  rule.target_schema = target.schema;
  rule.target_table = target.name;
  add_rule(call, std::move(rule));
}

void set_delete_mode(const Call& call) {
  const pg::AsRole caller(pg::current_role());
  const auto mode = catalog::parse_on_delete(call.text("on_delete"));
  const setup::MarkNames marks{optional_name(call, "deleted_column"), optional_name(call, "deleted_at_column")};
  if (const auto query = queries::lock_query(call.oid("target"))) return queries::set_delete_mode(*query, mode, marks);
  setup::TargetMappings target = setup::lock_target(call.oid("target"));
  setup::set_delete_mode(target, pg::current_role(), mode, marks);
  setup::warn_about_writers(target);
}

void alter_table(const Call& call) {
  const setup::SettingsChange settings = settings_change(call);
  const pg::AsRole caller(pg::current_role());
  setup::TargetMappings target = setup::lock_target(call.oid("target"));
  if (const auto query = call.optional_text("query")) setup::set_query(target, pg::current_role(), *query);
  if (const auto entries = call.optional_texts("exclude_columns"); entries && !target.front().shares_target()) {
    setup::require_matches(*entries, target);
  }
  if (settings.casts) setup::require_cast_columns(*settings.casts, target);
  queries::keeping_columns(settings.exclude_columns ? target : setup::TargetMappings(),
                           [&] { setup::change_settings(target, pg::current_role(), settings); });
  if (const auto history = call.optional_boolean("history")) setup::set_history(target, pg::current_role(), *history);
  setup::warn_about_writers(target);
}

void alter_database(const Call& call) {
  const setup::SettingsChange settings = settings_change(call);
  const pg::AsRole caller(pg::current_role());
  setup::DatabaseChange change{.on_delete = std::nullopt,
                               .include = call.optional_text("include"),
                               .exclude = call.optional_text("exclude"),
                               .history = call.optional_boolean("history"),
                               .adopt = call.optional_boolean("adopt"),
                               .settings = settings};
  if (const auto mode = call.optional_text("on_delete")) change.on_delete = catalog::parse_on_delete(*mode);
  const catalog::Source source = lock_source(call);
  std::map<catalog::SourceId, source::Connection> connections;
  const catalog::Rule rule = setup::require_rule(source, MappingKind::kDatabase, call.text("database"));
  queries::keeping_columns(settings.exclude_columns ? catalog::rule_mappings(rule) : setup::TargetMappings(), [&] {
    setup::alter_database(source, rule, pg::current_role(), change, on_demand(connections));
  });
}

void resync(const Call& call) {
  const pg::AsRole caller(pg::current_role());
  if (const auto query = queries::lock_query(call.oid("target"))) return queries::resync(*query);
  setup::TargetMappings target = setup::lock_target(call.oid("target"));
  std::map<catalog::SourceId, source::Connection> connections;
  setup::resync(target, on_demand(connections));
}

void remove_table(const Call& call) {
  const pg::AsRole caller(pg::current_role());
  const setup::RelationName name = setup::name_of(call.oid("target"));
  const auto routes = catalog::routes_without_tables(name.schema, name.name);
  if (routes.empty() || !catalog::target_mappings(call.oid("target")).empty())
    setup::remove_target(setup::lock_target(call.oid("target")));
  for (const catalog::Rule& route : routes) {
    if (const auto source = catalog::find_source(route.source)) catalog::configure_source(source->name);
    setup::remove_rule(route);
  }
}

void remove_rule(const Call& call, MappingKind kind, const char* subject) {
  const pg::AsRole caller(pg::current_role());
  setup::remove_rule(setup::require_rule(lock_source(call), kind, call.text(subject)));
}

}  // namespace
}  // namespace cdc::extension

CDC_FUNCTION(cdc_add_table) { cdc::extension::add_table(call); }
CDC_FUNCTION(cdc_add_database) { cdc::extension::add_database(call); }
CDC_FUNCTION(cdc_add_route) { cdc::extension::add_route(call); }
CDC_FUNCTION(cdc_set_delete_mode) { cdc::extension::set_delete_mode(call); }
CDC_FUNCTION(cdc_alter_table) { cdc::extension::alter_table(call); }
CDC_FUNCTION(cdc_alter_database) {
  cdc::queries::keeping_inputs([&] { cdc::extension::alter_database(call); });
}
CDC_FUNCTION(cdc_resync) { cdc::extension::resync(call); }
CDC_FUNCTION(cdc_remove_table) {
  cdc::queries::keeping_inputs([&] { cdc::extension::remove_table(call); });
}
CDC_FUNCTION(cdc_remove_database) {
  cdc::queries::keeping_inputs(
      [&] { cdc::extension::remove_rule(call, cdc::catalog::MappingKind::kDatabase, "database"); });
}
CDC_FUNCTION(cdc_remove_route) {
  cdc::queries::keeping_inputs(
      [&] { cdc::extension::remove_rule(call, cdc::catalog::MappingKind::kRoute, "pattern"); });
}
CDC_FUNCTION(cdc_purge_deleted) {
  const Datum before = call.datum("before");
  call.set_result(cdc::queries::purge_deleted(call.oid("target"), before));
}
