#include "worker/sync/keyless_scan.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <utility>

#include "worker/pg/sorted_counter.h"
#include "worker/pg/transaction.h"
#include "worker/sync/scan.h"

namespace cdc::sync {
namespace {

// The copies of one distinct row.
struct RowCounts {
  std::uint64_t in_source = 0;    // in the read, or added after its high watermark
  std::uint64_t left_source = 0;  // removed after the high watermark
  std::uint64_t uncertain = 0;    // added or removed between the watermarks
  std::uint64_t in_target = 0;
};

}  // namespace

KeylessScan::KeylessScan(Context& context, ActiveMapping& active, const source::Options& options,
                         source::ChunkRequest request, source::Wake wake)
    : context_(&context), active_(&active), reader_(options, std::move(request), std::move(wake)) {}

void KeylessScan::move_to(Context& context, ActiveMapping& active) {
  context_ = &context;
  active_ = &active;
}

void KeylessScan::note_change(const values::Row& row, bool is_added, const binlog::Position& position) {
  if (files_.empty() || files_.back() != position.file) files_.push_back(position.file);
  const ChangeHeader header{position.offset, static_cast<std::uint32_t>(files_.size() - 1), is_added};
  std::string record(reinterpret_cast<const char*>(&header), sizeof header);
  if (context_->writer(*active_).identify(row, record)) changes_.append(record);
}

bool KeylessScan::has_chunk() {
  if (!chunk_ && !has_read_all_) chunk_ = reader_.poll();
  return chunk_.has_value();
}

std::size_t KeylessScan::spool_chunk() {
  assert(chunk_.has_value());
  const source::Chunk chunk = std::move(*chunk_);
  chunk_.reset();
  std::string identity;
  catalog::Counts counts;
  for (std::size_t row = 0; row < chunk.size(); ++row) {
    {
      const pg::InMemory in_batch(context_->applier().memory());
      const values::Row converted = active_->table->converter().convert(chunk.row(row));
      counts.replaced_values += converted.replaced;
      counts.replaced_dates += converted.replaced_dates;
      identity.clear();
      if (context_->writer(*active_).identify(converted, identity)) rows_.append(identity);
    }
    context_->applier().flush_if_full();
  }
  // The writer gets only identities from here, so it cannot count the replaced values. A resync must not count them
  // again.
  if (counts.replaced_values != 0 && !active_->scan.copied) catalog::add_counts({{active_->mapping.id, counts}});
  has_read_all_ = chunk.exhausted;
  active_->scan.rows_copied += static_cast<std::int64_t>(chunk.size());
  if (chunk.estimate) active_->scan.rows_estimated = static_cast<std::int64_t>(*chunk.estimate);
  context_->repairs().note_scan(*active_);
  return chunk.size();
}

bool KeylessScan::can_compare(const binlog::Position& applied) const {
  return has_read_all_ && applied >= reader_.bounds().high_watermark;
}

UncomparedRows KeylessScan::compare(const UncomparedRows& before, const binlog::Position& applied) {
  assert(pg::in_transaction() && can_compare(applied));
  const source::KeylessReader::Bounds bounds = reader_.bounds();
  apply::TableWriter& writer = context_->writer(*active_);
  pg::SortedCounter<RowCounts> counter;
  rows_.for_each([&](std::string_view identity) { counter.add({identity, {.in_source = 1}}); });
  changes_.for_each([&](std::string_view record) {
    ChangeHeader header{};
    std::memcpy(&header, record.data(), sizeof header);
    const binlog::Position position{files_[header.file], header.offset};
    if (position <= bounds.low_watermark) return;
    const RowCounts certain = header.is_added != 0 ? RowCounts{.in_source = 1} : RowCounts{.left_source = 1};
    counter.add(
        {record.substr(sizeof header), position <= bounds.high_watermark ? RowCounts{.uncertain = 1} : certain});
  });
  writer.scan([&](std::string_view identity) { counter.add({identity, {.in_target = 1}}); });

  const values::ChangeSource change_source = scan_source(*active_, applied);
  const bool removes = active_->mapping.on_delete != catalog::OnDelete::kIgnore;
  std::unordered_set<std::size_t> uncompared;
  counter.drain([&](const auto& row) {
    const std::string_view identity = row.key;
    const RowCounts& counts = row.counts;
    if (counts.uncertain != 0) {
      const std::size_t hash = std::hash<std::string_view>()(identity);
      if (!before || before->contains(hash)) uncompared.insert(hash);
      return;
    }
    const std::uint64_t wanted = counts.in_source - std::min(counts.in_source, counts.left_source);
    for (std::uint64_t have = counts.in_target; have < wanted || (removes && have > wanted);) {
      if (have < wanted) {
        writer.add_identity(identity, change_source);
        ++have;
      } else {
        writer.remove_identity(identity, change_source);
        --have;
      }
      context_->applier().flush_if_full();
      active_->scan.differed = true;
    }
  });
  return uncompared;
}

}  // namespace cdc::sync
