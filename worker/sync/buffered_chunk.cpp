// A chunk's rows take the same Converter and TableWriter as the stream's, so a value is the same by either way.
#include "worker/sync/buffered_chunk.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/dispatch/replaced_keys.h"
#include "worker/pg/transaction.h"
#include "worker/sync/damage.h"
#include "worker/sync/scan.h"

namespace cdc::sync {

BufferedChunk::BufferedChunk(Context& context, ActiveMapping& active, source::Chunk chunk,
                             std::vector<std::string> requested_keys)
    : context_(context),
      active_(active),
      chunk_(std::move(chunk)),
      states_(chunk_.size(), RowState::kBuffered),
      requested_keys_(std::move(requested_keys)),
      round_(context.state(active).round),
      repairs_before_(context.writer(active).repairs()) {
  assert(!active.table->key.empty());
}

void BufferedChunk::build_index() {
  if ((!rows_by_identity_.empty() || chunk_.size() == 0) && requested_keys_.empty()) return;
  const pg::Memory scratch{"mysql_cdc chunk index"};
  const pg::InMemory in_scratch(scratch.get());
  dispatch::Table& table = *active_.table;
  const auto identity_of = [&](std::span<const binlog::Value> values) {
    std::string identity;
    context_.writer(active_).identify_in_source(table.converter().convert(values, table.key), identity);
    return identity;
  };
  rows_by_identity_.reserve(chunk_.size());
  for (std::size_t row = 0; row < chunk_.size(); ++row) rows_by_identity_.emplace(identity_of(chunk_.row(row)), row);

  std::vector<binlog::Value> values(table.definition().columns.size());
  for (const std::string& packed : std::exchange(requested_keys_, {})) {
    const std::vector<binlog::Value> key = binlog::unpack(packed);
    for (std::size_t i = 0; i < table.key.size(); ++i) values[table.key[i]] = key.at(i);
    const std::string identity = identity_of(values);
    if (identity.empty() || rows_by_identity_.contains(identity) || missing_.contains(identity)) continue;
    context_.writer(active_).identify(table.converter().convert(values, table.key), missing_[identity]);
  }
}

void BufferedChunk::keep_if_missing(const std::string& identity) {
  build_index();
  missing_.erase(identity);
}

std::optional<std::size_t> BufferedChunk::find(const std::string& identity) {
  keep_if_missing(identity);
  const auto found = rows_by_identity_.find(identity);
  return found == rows_by_identity_.end() ? std::nullopt : std::optional(found->second);
}

void BufferedChunk::drop(const std::string& identity) {
  if (const std::optional<std::size_t> row = find(identity)) states_[*row] = RowState::kDropped;
}

void BufferedChunk::write_now(const std::string& identity, const binlog::Position& applied) {
  const std::optional<std::size_t> row = find(identity);
  if (!row || states_[*row] != RowState::kBuffered) return;
  states_[*row] = RowState::kWrittenEarly;
  write(*row, scan_source(active_, applied));
}

void BufferedChunk::mark_for_refetch(std::size_t row) {
  assert(row < states_.size());
  // This applies to a row that was written early too: it may have a foreign key that it got only after the cascade,
  // which would now take it by mistake.
  if (std::exchange(states_[row], RowState::kDropped) == RowState::kDropped) return;
  const pg::InMemory in_batch(context_.applier().memory());
  const values::Row key = active_.table->converter().convert(chunk_.row(row), active_.table->key);
  refetch_unverified(context_, active_, key);
  // The refetch decides whether the row stays. It may come after the delete-missing phase, which must leave the row
  // alone.
  mark_seen(key);
}

void BufferedChunk::mark_seen(const values::Row& row) {
  // If a new round has begun since the read, it must see the row for itself: a cascade may have removed the row from
  // the source meanwhile.
  if (!active_.scan.deletes_missing || context_.state(active_).round != round_) return;
  identity_.clear();
  context_.writer(active_).identify(row, identity_);
  context_.mark_seen(active_, identity_);
}

void BufferedChunk::remove_missing(const values::ChangeSource& change_source) {
  if (active_.mapping.on_delete == catalog::OnDelete::kIgnore) return;
  if (!requested_keys_.empty()) build_index();
  if (missing_.empty()) return;
  apply::TableWriter& writer = context_.writer(active_);
  writer.flush();
  const std::uint64_t repairs = writer.repairs();
  for (const auto& [in_source, in_target] : missing_) writer.remove_identity(in_target, change_source);
  writer.flush();
  // A text key is sent to MySQL as UTF-8. If a character did not survive the conversion, a live row looks missing, so a
  // scan must confirm the removal.
  const auto is_text = [&](std::size_t column) {
    return schema::has_charset(active_.table->definition().columns[column].type);
  };
  if (writer.repairs() != repairs && std::ranges::any_of(active_.table->key, is_text)) {
    context_.repairs().request_resync(active_, "a row that was to be read again was not found by its key");
  }
}

void BufferedChunk::write(std::size_t row, const values::ChangeSource& change_source) {
  const pg::InMemory in_batch(context_.applier().memory());
  const values::Row converted = active_.table->converter().convert(chunk_.row(row));
  apply::TableWriter& writer = context_.writer(active_);
  dispatch::claim_key(context_.dispatcher(), active_, chunk_.row(row), converted);
  mark_seen(converted);
  writer.put(converted, change_source);
}

void BufferedChunk::write_rest(const binlog::Position& applied) {
  assert(pg::in_transaction() && applied >= chunk_.high_watermark);
  const values::ChangeSource change_source = scan_source(active_, applied);
  // Removals go first: a row may have come back under another spelling of its key, such as 'A' for 'a', which the
  // target takes as the same key.
  remove_missing(change_source);
  for (std::size_t row = 0; row < chunk_.size(); ++row) {
    if (states_[row] != RowState::kBuffered) continue;
    write(row, change_source);
    context_.applier().flush_if_full();
  }
  apply::TableWriter& writer = context_.writer(active_);
  writer.flush();
  if (writer.repairs() != repairs_before_) active_.scan.differed = true;
  context_.repairs().note_scan(active_);
}

}  // namespace cdc::sync
