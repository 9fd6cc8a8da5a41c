// Spools the rows of a table with no key, counts them against the target's, and writes the difference.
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

// The stream waits while so many bytes of rows are written.
constexpr std::size_t kBytesPerStep = std::size_t{1} << 20;
// Rows that share a bit with a touched one are compared too, which costs only time.
constexpr std::size_t kTouchedBits = std::size_t{1} << 25;

std::size_t hash_of(std::string_view identity) { return std::hash<std::string_view>()(identity); }

// The copies of one distinct row.
struct RowCounts {
  std::uint64_t in_source = 0;    // in the read, or added after its high watermark
  std::uint64_t left_source = 0;  // removed after the high watermark
  std::uint64_t uncertain = 0;    // added or removed between the watermarks
  std::uint64_t in_target = 0;
};

}  // namespace

KeylessScan::KeylessScan(Context& context, ActiveMapping& active, const source::Options& options,
                         source::ChunkRequest request, source::Wake wake, UncomparedRows uncompared)
    : context_(&context),
      active_(&active),
      reader_(options, std::move(request), std::move(wake)),
      began_empty_(!context.writer(active).has_live_rows()),
      knows_lacking_(began_empty_),
      uncompared_before_(std::move(uncompared)) {}

void KeylessScan::move_to(Context& context, ActiveMapping& active) {
  context_ = &context;
  active_ = &active;
}

void KeylessScan::note_change(const values::Row& row, bool is_added, const binlog::Position& position) {
  if (files_.empty() || files_.back() != position.file) files_.push_back(position.file);
  const ChangeHeader header{position.offset, static_cast<std::uint32_t>(files_.size() - 1), is_added};
  std::string record(reinterpret_cast<const char*>(&header), sizeof header);
  if (!context_->writer(*active_).identify(row, record)) return;
  changes_.append(record);
  touched_.resize(kTouchedBits);
  touched_[hash_of(std::string_view(record).substr(sizeof header)) % kTouchedBits] = true;
}

bool KeylessScan::is_touched(std::string_view identity) const {
  return !touched_.empty() && touched_[hash_of(identity) % kTouchedBits];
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
  has_bounds_ = has_read_all_ || active_->table->definition().engine == "innodb";
  active_->scan.rows_copied += static_cast<std::int64_t>(chunk.size());
  if (chunk.estimate) active_->scan.rows_estimated = static_cast<std::int64_t>(*chunk.estimate);
  context_->repairs().note_scan(*active_);
  return chunk.size();
}

bool KeylessScan::can_repair(const binlog::Position& applied) const {
  // Before the high watermark, the stream may yet add a row that the read has too.
  return (has_read_all_ || written_ < lacking().size()) && has_bounds_ && applied >= reader_.bounds().high_watermark;
}

bool KeylessScan::repair(const binlog::Position& applied) {
  assert(pg::in_transaction() && can_repair(applied));
  if (!knows_lacking_) {
    compare(applied);
    knows_lacking_ = true;
    touched_.clear();
  }
  write_lacking(applied);
  if (!has_read_all_ || written_ < lacking().size()) return false;
  if (!touched_.empty()) compare(applied);
  return true;
}

void KeylessScan::write_lacking(const binlog::Position& applied) {
  const values::ChangeSource change_source = scan_source(*active_, applied);
  const auto write = [&](std::string_view identity) {
    if (!is_touched(identity)) add_to_target(identity, change_source);
  };
  written_ = lacking().for_next(write, written_, kBytesPerStep);
}

// The first comparison takes all rows, and leaves adding them to write_lacking. The last takes the touched ones.
void KeylessScan::compare(const binlog::Position& applied) {
  const source::KeylessReader::Bounds bounds = reader_.bounds();
  apply::TableWriter& writer = context_->writer(*active_);
  pg::SortedCounter<RowCounts> counter;
  const auto count = [&](std::string_view identity, const RowCounts& counts) {
    pg::check_interrupts();
    if (!knows_lacking_ || is_touched(identity)) counter.add({identity, counts});
  };
  rows_.for_each([&](std::string_view identity) { count(identity, {.in_source = 1}); });
  changes_.for_each([&](std::string_view record) {
    ChangeHeader header{};
    std::memcpy(&header, record.data(), sizeof header);
    const binlog::Position position{files_[header.file], header.offset};
    if (position <= bounds.low_watermark) return;
    const RowCounts certain = header.is_added != 0 ? RowCounts{.in_source = 1} : RowCounts{.left_source = 1};
    count(record.substr(sizeof header), position <= bounds.high_watermark ? RowCounts{.uncertain = 1} : certain);
  });
  writer.scan([&](std::string_view identity) { count(identity, {.in_target = 1}); });

  const values::ChangeSource change_source = scan_source(*active_, applied);
  const bool removes = active_->mapping.on_delete != catalog::OnDelete::kIgnore;
  counter.drain([&](const auto& row) {
    const RowCounts& counts = row.counts;
    if (counts.uncertain != 0) {
      const std::size_t hash = hash_of(row.key);
      if (!uncompared_before_ || uncompared_before_->contains(hash)) uncompared_.insert(hash);
      return;
    }
    const std::uint64_t wanted = counts.in_source - std::min(counts.in_source, counts.left_source);
    for (std::uint64_t have = counts.in_target; have < wanted; ++have) {
      knows_lacking_ ? add_to_target(row.key, change_source) : found_lacking_.append(row.key);
    }
    for (std::uint64_t have = counts.in_target; removes && have > wanted; --have) {
      writer.remove_identity(row.key, change_source);
      context_->applier().flush_if_full();
      active_->scan.differed = true;
    }
  });
}

void KeylessScan::add_to_target(std::string_view identity, const values::ChangeSource& change_source) {
  context_->writer(*active_).add_identity(identity, change_source);
  context_->applier().flush_if_full();
  active_->scan.differed = true;
}

}  // namespace cdc::sync
