// Sources, their stored binlog positions, and the lock that keeps a source's worker and the calls that configure it
// apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/pg/types.h"
#include "worker/source/checkpoint.h"
#include "worker/source/options.h"

namespace cdc::catalog {

using SourceId = int;

enum class OnError { kStop, kIsolate };
enum class OnDdl { kLenient, kEvolve, kStop };

struct Source {
  SourceId id = 0;
  std::string name;
  std::string server;        // the foreign server that holds its address
  bool owns_server = false;  // the extension created that server, and drops it with the source
  Oid owner = 0;
  Oid writer = 0;  // the role as which rows are written
  OnError on_error = OnError::kStop;
  OnDdl on_ddl = OnDdl::kLenient;
  std::uint32_t server_id = 0;     // under which the worker registers as a replica
  bool paused = false;             // also true in a restored or cloned database: see home()
  bool accept_new_server = false;  // set by resume(new_server => true), until the next connection
  std::string halted_at;           // the position of the DDL before which on_ddl = 'stop' paused it
  std::int64_t version = 0;        // incremented by each call that configures the source
};

std::optional<Source> find_source(SourceId id);
std::optional<Source> find_source(std::string_view name);

std::vector<Source> all_sources();        // by name
std::vector<SourceId> sources_at_home();  // not restored or cloned; works with any installed version

SourceId insert_source(const Source& source, const source::Checkpoint& start);
void update_source(const Source& source);  // what alter_source can change
void pause_source(SourceId id);
void resume_source(SourceId id, bool new_server);  // and makes this database its home
void delete_source(SourceId id);
// Gives `to` the sources, rules and mappings of `from`, and its place as the writer of those sources.
void reassign_owned(Oid from, Oid to);

// These raise unless the text names a policy.
OnError parse_on_error(std::string_view text);
OnDdl parse_on_ddl(std::string_view text);

source::Checkpoint load_checkpoint(SourceId id);
TimestampTz last_committed_at(SourceId id);  // 0 if no transaction has been applied
// `committed_at` is that of the last source transaction, or 0 to keep the stored one.
void store_checkpoint(SourceId id, const source::Checkpoint& checkpoint, TimestampTz committed_at);

void clear_accept_new_server(SourceId id);
void halt_before(SourceId id, const std::string& position);  // pauses the source, for on_ddl = 'stop'

// The worker holds its source's lock in share mode in each of its transactions. A call that configures the source holds
// it exclusively until it commits. That call therefore sees the worker between two source transactions, and may write
// the progress tables too.
void lock_for_worker(SourceId id);
// Also increments the version, and wakes the worker and the launcher at commit.
void lock_for_configuration(SourceId id);
bool is_locked_for_configuration(SourceId id);  // by this transaction

// For SQL functions: raises unless the source exists and the caller has its owner's rights.
Source require_source(std::string_view name);
// The same, with lock_for_configuration; the result is as it stands under the lock.
Source configure_source(std::string_view name);

}  // namespace cdc::catalog
