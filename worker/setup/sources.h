// add_source, alter_source, remove_source, pause and resume. These check the caller's rights and take the source's lock
// themselves. They talk to MySQL before they take it, so that a slow server does not hold up the worker.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/catalog/sources.h"

namespace cdc::setup {

// As the user gave them. What is absent keeps its value, or has its default in a new source.
struct SourceArguments {
  std::optional<std::string> url;
  std::optional<std::string> writer;
  std::optional<std::string> on_error;
  std::optional<std::string> on_ddl;
  std::optional<std::int64_t> server_id;
};

// After these two, the caller must see to it that the source has a worker.
catalog::SourceId add_source(const std::string& name, const SourceArguments& arguments, const std::string& start_from);
catalog::SourceId resume_source(const std::string& name, bool new_server);

void alter_source(const std::string& name, const SourceArguments& arguments);
void pause_source(const std::string& name);  // also works before ALTER EXTENSION UPDATE
void remove_source(const std::string& name);

}  // namespace cdc::setup
