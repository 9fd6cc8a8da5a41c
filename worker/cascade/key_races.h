// Foreign keys that come or go while their parents change.
//
// Before MySQL 8.0, and on MariaDB, an ALTER TABLE on a child does not lock out writes to its parent. The key takes
// effect at some moment between the statement's start and its entry in the binlog, so the binlog's order need not be
// the order of effects:
//
//   DROP, parent logged before  The key had gone, and we cascaded. The rows that we changed are refetched.
//   ADD, parent logged before   The key was in force, and we did not cascade. The child resyncs.
//   ADD, parent logged after    The change was made before the key came, and we cascade. The rows that we change are
//                               refetched. This needs foreign_key_checks = 0, as the check would wait for the change.
//
// The binlog's times are in whole seconds, so all that shares a second with the ALTER counts as overlapping it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/decode/rewrites.h"
#include "worker/dispatch/repair_queue.h"
#include "worker/schema/statement.h"

namespace cdc::cascade {

// When a statement ran, in seconds since 1970 by the source's clock, and on which connection if the binlog says.
struct Moment {
  std::int64_t second = 0;
  std::optional<std::uint32_t> connection;
};

class KeyRaces {
 public:
  KeyRaces(catalog::SourceId source, const schema::Dialect& server);

  // For every transaction, also of tables that are not tracked: any may be the parent of the next foreign key.
  void note_commit(std::span<const decode::Rewrite> rewrites, const Moment& moment);
  void save();  // before each commit

  void begin_statement(std::int64_t second) { statement_began_ = second; }
  // Whether the present statement may be older than a foreign key of this table.
  bool may_predate_key(const dispatch::Table& child) const;
  // Remembers that a cascade has changed this row, in case an overlapping DROP FOREIGN KEY follows.
  void note_row(dispatch::Table& table, const values::Row& row, const Moment& moment);

  // These two handle the DROP and the ADD of a foreign key. `start` is when the ALTER began.
  void before_alter(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs, const schema::AlterTable& alter,
                    const Moment& start, const binlog::Position& position);
  // `unchecked_until` is the statement's end if it ran with foreign_key_checks = 0.
  void after_alter(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs, const schema::AlterTable& alter,
                   const Moment& start, std::optional<std::int64_t> unchecked_until, const binlog::Position& position);

 private:
  struct ChangedRow {
    Moment moment;
    std::size_t table;               // a hash of its name and key
    std::optional<std::string> key;  // of dispatch::pack_values
  };

  std::int64_t changed_before_session();

  catalog::SourceId source_;
  bool can_race_;
  std::int64_t statement_began_ = 0;
  std::vector<Moment> last_rewrites_;  // the last delete or update of each table, by decode::Rewrite
  std::deque<ChangedRow> changed_rows_;
  std::int64_t rows_forgotten_until_ = 0;
  std::optional<std::int64_t> changed_before_session_;  // read when it is first needed
  std::int64_t changed_at_ = 0;
  std::int64_t saved_changed_at_ = 0;
};

}  // namespace cdc::cascade
