// The worker's picture of a source: its tracked tables, the foreign keys that cascade between them, and a Flow for each
// mapping that takes changes. It is loaded from the catalog, and thrown away whenever that changes.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "worker/apply/applier.h"
#include "worker/catalog/sync_state.h"
#include "worker/catalog/tracked.h"
#include "worker/values/converter.h"

namespace cdc::dispatch {

using catalog::Damage;
using Clock = std::chrono::steady_clock;

struct Table;

struct Flow {
  catalog::Mapping mapping;
  Table* table = nullptr;
  catalog::Scan scan;
  std::int64_t newest_pending = 0;  // the id of its newest stored pending row; 0 if it has none

  std::uint64_t round = 0;  // grows whenever a pass begins or repeats
  // For each kind of Damage, the id of the newest pending row that may have it, or kUnsaved.
  std::map<Damage, std::int64_t> pending_damage;
  static constexpr std::int64_t kUnsaved = std::numeric_limits<std::int64_t>::max();

  // What Flows::save has yet to store.
  bool scan_changed = false;
  std::optional<std::string> request;
  std::string seen;
  std::map<std::vector<std::string>, std::vector<std::string>> pending;  // packed keys, by Pending::columns

  // The Syncer's.
  std::uint64_t wanted_since = 0;
  Clock::time_point not_before{};
  std::optional<binlog::Position> overtaken_until;  // DDL is on its way, and the stream must first get this far
  std::int64_t pending_before_delete_missing = 0;   // the pending rows up to this id must be read before the sweep
  bool pending_has_turn = true;

  // Flows' own.
  apply::TableWriter* writer = nullptr;
  std::uint64_t used_in = 0;
  bool is_unsaved = false;
  bool is_listed = false;

  bool has_pending() const { return newest_pending != 0 || !pending.empty(); }
  // Whether the target may lack rows, or hold wrong ones.
  bool needs_sync() const { return scan.wanted() || has_pending(); }
};

// A foreign key with CASCADE or SET NULL, seen from its parent.
struct Reference {
  Table* parent = nullptr;
  Table* child = nullptr;
  const schema::ForeignKey* key = nullptr;
  std::vector<std::size_t> parent_columns;
  std::vector<std::size_t> child_columns;
};

struct Table {
  catalog::Tracked tracked;
  std::vector<std::size_t> key;
  std::vector<Flow*> flows;
  std::vector<Reference> children;           // in the order in which InnoDB follows them
  std::vector<const Reference*> references;  // those of which it is the child
  std::vector<Table*> descendants;           // itself too, if it is on a cycle
  std::vector<Table*> ancestors;
  Flow* lookup = nullptr;  // the flow in whose target a cascade finds this table's rows

  const schema::Table& definition() const { return tracked.table; }
  // Whether an event that ends at `position` is older than the definition, and so must be passed over.
  bool is_newer_than(const binlog::Position& position) const { return position <= tracked.read_at; }
  bool descends_from(const Table& other) const;
  values::Converter& converter();
  std::unique_ptr<values::Converter> made_converter;
};

// The values of those columns, as binlog::pack names a row to the source. Nothing if one is unknown, or there are none.
std::optional<std::string> pack_values(Table& table, const values::Row& row, std::span<const std::size_t> columns);

// For the event log: why a target resyncs after a cascade that relied on that table's unsettled lookup.
std::string cascade_reason(const Table& syncing);

class Flows {
 public:
  Flows(const catalog::Source& source, catalog::ParsedDefinitions& parsed);  // in a transaction
  Flows(const Flows&) = delete;
  Flows& operator=(const Flows&) = delete;

  const catalog::Source& source() const { return source_; }
  Table* find(std::string_view database, std::string_view table);
  std::deque<Table>& tables() { return tables_; }
  std::deque<Flow>& all() { return flows_; }
  bool has_mappings() const { return has_mappings_; }  // failed and dropped ones count
  bool has_waiting_targets() const { return has_waiting_targets_; }

  apply::Applier& applier() { return applier_; }
  apply::TableWriter& writer(Flow& flow);
  std::size_t writers_in_use() const { return writers_in_use_; }  // each holds locks until the commit

  // These only take notes, so they are safe at any time. True if the request is a new one.
  bool request_resync(Flow& flow, const std::string& reason);
  // For the table's flows and those of its descendants, unless their definitions are newer than the position.
  bool request_resync_from(Table& table, const binlog::Position& position, const std::string& reason);
  // Has the row with that key read from the source, and removed if it is not there. `damage` is what may be wrong with
  // it until then.
  void refetch(Flow& flow, const values::Row& row, Damage damage = Damage::kLeftovers);
  void refetch(Flow& flow, const std::optional<std::string>& packed_key, Damage damage);  // of pack_values
  // The rows that have these values, those of `row`, in the columns of a foreign key.
  void refetch(Flow& flow, const values::Row& row, std::span<const std::size_t> columns, Damage damage);
  void note_scan(Flow& flow);  // after a change to flow.pass

  void see(Flow& flow, std::string_view identity);
  // Stores the notes.
  void save();
  // Before a commit, or DDL on a target.
  void end_transaction();

  // Every unsettled flow, and perhaps some that no longer are. The Syncer reorders it.
  std::deque<Flow*>& sync_queue() { return sync_queue_; }

 private:
  void connect_tables();
  void note(Flow& flow);
  void note_pending(Flow& flow, std::optional<std::string> packed, const std::vector<std::string>& names,
                    Damage damage);

  catalog::Source source_;
  std::deque<Table> tables_;
  std::deque<Flow> flows_;
  std::unordered_map<std::string, Table*> by_name_;
  std::unordered_map<catalog::MappingId, Flow*> by_id_;
  std::string name_buffer_;
  bool has_mappings_ = false;
  bool has_waiting_targets_ = false;
  apply::Applier applier_;  // after the tables, to which it refers
  std::vector<Flow*> unsaved_;
  std::deque<Flow*> sync_queue_;
  std::uint64_t requests_ = 0;
  std::uint64_t transaction_ = 1;
  std::size_t writers_in_use_ = 0;
};

}  // namespace cdc::dispatch
