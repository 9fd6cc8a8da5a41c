// Writes a chunk's rows through the same converter and TableWriter as the stream's.
#include "worker/sync/buffered_chunk.h"

#include <algorithm>
#include <utility>

#include "worker/dispatch/replaced_keys.h"
#include "worker/pg/transaction.h"
#include "worker/sync/damage.h"
#include "worker/sync/scan.h"

namespace cdc::sync {

BufferedChunk::BufferedChunk(dispatch::Flows& flows, dispatch::Flow& flow, source::Chunk chunk,
                             std::vector<std::string> asked)
    : flows_(flows),
      flow_(flow),
      chunk_(std::move(chunk)),
      fates_(chunk_.size(), Fate::kHeld),
      asked_(std::move(asked)),
      round_(flow.round),
      repairs_before_(flows.writer(flow).repairs()) {}

void BufferedChunk::index() {
  if ((!places_.empty() || chunk_.size() == 0) && asked_.empty()) return;
  const pg::Memory scratch;
  const pg::InMemory in_scratch(scratch.get());
  dispatch::Table& table = *flow_.table;
  const auto identity_of = [&](std::span<const binlog::Value> values) {
    std::string identity;
    flows_.writer(flow_).identify_in_source(table.converter().convert(values, table.key), identity);
    return identity;
  };
  places_.reserve(chunk_.size());
  for (std::size_t row = 0; row < chunk_.size(); ++row) places_.emplace(identity_of(chunk_.row(row)), row);

  std::vector<binlog::Value> values(table.definition().columns.size());
  for (const std::string& packed : std::exchange(asked_, {})) {
    const std::vector<binlog::Value> key = binlog::unpack(packed);
    for (std::size_t i = 0; i < table.key.size(); ++i) values[table.key[i]] = key.at(i);
    const std::string identity = identity_of(values);
    if (identity.empty() || places_.contains(identity) || gone_.contains(identity)) continue;
    flows_.writer(flow_).identify(table.converter().convert(values, table.key), gone_[identity]);
  }
}

void BufferedChunk::spare(const std::string& identity) {
  index();
  gone_.erase(identity);
}

std::optional<std::size_t> BufferedChunk::find(const std::string& identity) {
  spare(identity);
  const auto found = places_.find(identity);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

void BufferedChunk::drop(const std::string& identity) {
  if (const std::optional<std::size_t> row = find(identity)) fates_[*row] = Fate::kGivenUp;
}

void BufferedChunk::write_now(const std::string& identity, const binlog::Position& applied) {
  const std::optional<std::size_t> row = find(identity);
  if (!row || fates_[*row] != Fate::kHeld) return;
  fates_[*row] = Fate::kWrittenEarly;
  write(*row, origin_of_scan(flow_, applied));
}

void BufferedChunk::mark_for_refetch(std::size_t row) {
  // A row that was written early may hold a foreign key that it got only after the cascade, which now takes it wrongly.
  if (std::exchange(fates_[row], Fate::kGivenUp) == Fate::kGivenUp) return;
  const pg::InMemory in_batch(flows_.applier().memory());
  const values::Row key = flow_.table->converter().convert(chunk_.row(row), flow_.table->key);
  flows_.refetch(flow_, key, std::max(damage_of(flow_), dispatch::Damage::kLeftovers));
  // That read decides whether the row stays, and may come after the sweep.
  see(key);
}

void BufferedChunk::see(const values::Row& row) {
  // A round that began after the read must see the row for itself: a cascade may have removed it from the source since.
  if (!flow_.scan.deletes_missing || flow_.round != round_) return;
  identity_.clear();
  flows_.writer(flow_).identify(row, identity_);
  flows_.see(flow_, identity_);
}

void BufferedChunk::remove_gone(const values::ChangeSource& origin) {
  if (flow_.mapping.on_delete == catalog::OnDelete::kIgnore) return;
  if (!asked_.empty()) index();
  if (gone_.empty()) return;
  apply::TableWriter& writer = flows_.writer(flow_);
  writer.flush();
  const std::uint64_t repairs = writer.repairs();
  for (const auto& [in_source, in_target] : gone_) writer.remove_identity(in_target, origin);
  writer.flush();
  // Text goes back to MySQL as UTF-8, and a character that did not survive the conversion makes a live row look gone.
  const auto is_text = [&](std::size_t column) {
    return schema::has_charset(flow_.table->definition().columns[column].type);
  };
  if (writer.repairs() != repairs && std::ranges::any_of(flow_.table->key, is_text)) {
    flows_.request_resync(flow_, "a row that was to be read again was not found by its key");
  }
}

void BufferedChunk::write(std::size_t row, const values::ChangeSource& origin) {
  const pg::InMemory in_batch(flows_.applier().memory());
  const values::Row converted = flow_.table->converter().convert(chunk_.row(row));
  apply::TableWriter& writer = flows_.writer(flow_);
  dispatch::claim_key(flows_, flow_, chunk_.row(row), converted);
  see(converted);
  writer.put(converted, origin);
}

void BufferedChunk::write_rest(const binlog::Position& applied) {
  const values::ChangeSource origin = origin_of_scan(flow_, applied);
  // First, since a row may have come back under another spelling of its key, which the target takes as the same.
  remove_gone(origin);
  for (std::size_t row = 0; row < chunk_.size(); ++row) {
    if (fates_[row] != Fate::kHeld) continue;
    write(row, origin);
    flows_.applier().flush_if_full();
  }
  apply::TableWriter& writer = flows_.writer(flow_);
  writer.flush();
  if (writer.repairs() != repairs_before_) flow_.scan.differed = true;
  flows_.note_scan(flow_);
}

}  // namespace cdc::sync
