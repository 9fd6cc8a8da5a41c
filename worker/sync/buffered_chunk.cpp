// Writes a chunk's rows through the same converter and TableWriter as the stream's.
#include "worker/sync/buffered_chunk.h"

#include <algorithm>
#include <utility>

#include "worker/dispatch/replaced_keys.h"
#include "worker/pg/transaction.h"
#include "worker/sync/damage.h"
#include "worker/sync/scan.h"

namespace cdc::sync {

BufferedChunk::BufferedChunk(Context& context, ActiveMapping& active, source::Chunk chunk,
                             std::vector<std::string> asked)
    : context_(context),
      active_(active),
      chunk_(std::move(chunk)),
      fates_(chunk_.size(), Fate::kHeld),
      asked_(std::move(asked)),
      round_(context.state(active).round),
      repairs_before_(context.writer(active).repairs()) {}

void BufferedChunk::index() {
  if ((!places_.empty() || chunk_.size() == 0) && asked_.empty()) return;
  const pg::Memory scratch;
  const pg::InMemory in_scratch(scratch.get());
  dispatch::Table& table = *active_.table;
  const auto identity_of = [&](std::span<const binlog::Value> values) {
    std::string identity;
    context_.writer(active_).identify_in_source(table.converter().convert(values, table.key), identity);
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
    context_.writer(active_).identify(table.converter().convert(values, table.key), gone_[identity]);
  }
}

void BufferedChunk::keep_if_missing(const std::string& identity) {
  index();
  gone_.erase(identity);
}

std::optional<std::size_t> BufferedChunk::find(const std::string& identity) {
  keep_if_missing(identity);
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
  write(*row, origin_of_scan(active_, applied));
}

void BufferedChunk::mark_for_refetch(std::size_t row) {
  // A row that was written early may hold a foreign key that it got only after the cascade, which now takes it wrongly.
  if (std::exchange(fates_[row], Fate::kGivenUp) == Fate::kGivenUp) return;
  const pg::InMemory in_batch(context_.applier().memory());
  const values::Row key = active_.table->converter().convert(chunk_.row(row), active_.table->key);
  refetch_unverified(context_, active_, key);
  // That read decides whether the row stays, and may come after the sweep.
  see(key);
}

void BufferedChunk::see(const values::Row& row) {
  // A round that began after the read must see the row for itself: a cascade may have removed it from the source since.
  if (!active_.scan.deletes_missing || context_.state(active_).round != round_) return;
  identity_.clear();
  context_.writer(active_).identify(row, identity_);
  context_.mark_seen(active_, identity_);
}

void BufferedChunk::remove_gone(const values::ChangeSource& origin) {
  if (active_.mapping.on_delete == catalog::OnDelete::kIgnore) return;
  if (!asked_.empty()) index();
  if (gone_.empty()) return;
  apply::TableWriter& writer = context_.writer(active_);
  writer.flush();
  const std::uint64_t repairs = writer.repairs();
  for (const auto& [in_source, in_target] : gone_) writer.remove_identity(in_target, origin);
  writer.flush();
  // Text goes back to MySQL as UTF-8, and a character that did not survive the conversion makes a live row look gone.
  const auto is_text = [&](std::size_t column) {
    return schema::has_charset(active_.table->definition().columns[column].type);
  };
  if (writer.repairs() != repairs && std::ranges::any_of(active_.table->key, is_text)) {
    context_.repairs().request_resync(active_, "a row that was to be read again was not found by its key");
  }
}

void BufferedChunk::write(std::size_t row, const values::ChangeSource& origin) {
  const pg::InMemory in_batch(context_.applier().memory());
  const values::Row converted = active_.table->converter().convert(chunk_.row(row));
  apply::TableWriter& writer = context_.writer(active_);
  dispatch::claim_key(context_.dispatcher(), active_, chunk_.row(row), converted);
  see(converted);
  writer.put(converted, origin);
}

void BufferedChunk::write_rest(const binlog::Position& applied) {
  const values::ChangeSource origin = origin_of_scan(active_, applied);
  // First, since a row may have come back under another spelling of its key, which the target takes as the same.
  remove_gone(origin);
  for (std::size_t row = 0; row < chunk_.size(); ++row) {
    if (fates_[row] != Fate::kHeld) continue;
    write(row, origin);
    context_.applier().flush_if_full();
  }
  apply::TableWriter& writer = context_.writer(active_);
  writer.flush();
  if (writer.repairs() != repairs_before_) active_.scan.differed = true;
  context_.repairs().note_scan(active_);
}

}  // namespace cdc::sync
