// The work of set_delete_mode, alter_table, alter_database, resync and the remove_ functions. The caller holds
// catalog::lock_for_configuration() on every source concerned.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/rules.h"
#include "worker/setup/change_settings.h"
#include "worker/setup/marks.h"
#include "worker/source/connection.h"

namespace cdc::setup {

// All mappings of one target.
using TargetMappings = std::vector<catalog::Mapping>;
// Opens the connection at its first use, so that what needs none works while the source is down.
using Connect = std::function<source::Connection&(const catalog::Source&)>;

std::vector<catalog::Rule> routes_into(const TargetMappings& target);  // also those that have no table yet

void set_delete_mode(TargetMappings& target, Oid caller, catalog::OnDelete mode, const MarkNames& marks);
void set_history(TargetMappings& target, Oid caller, bool history);
void set_query(TargetMappings& target, Oid caller, const std::string& query);
void warn_about_writers(const TargetMappings& target);

// Brings the target's columns and indexes in line with the tracked definition, clears a failure, and asks for a scan.
void resync(TargetMappings& target, const Connect& connect);
void fit_target_and_sync(catalog::Mapping& mapping, const std::string& reason);  // the same for one mapping

// The arguments of alter_database. What is unset stays as it is.
struct DatabaseChange {
  std::optional<catalog::OnDelete> on_delete;
  std::optional<std::string> include;
  std::optional<std::string> exclude;
  std::optional<bool> history;
  std::optional<bool> adopt;
  SettingsChange settings;
};
void alter_database(const catalog::Source& source, catalog::Rule rule, Oid caller, const DatabaseChange& change,
                    const Connect& connect);

void remove_target(const TargetMappings& target);
void remove_rule(const catalog::Rule& rule);

}  // namespace cdc::setup
