// A chunk is read by several SELECTs that grow as the size of the rows becomes known: a result cannot be broken off,
// so one with a large LIMIT would have to send gigabytes of large rows only for them to be dropped.
#include "worker/source/chunks.h"

#include <algorithm>
#include <cassert>

#include "worker/source/fence.h"
#include "worker/source/fields.h"
#include "worker/source/select.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"

namespace cdc::source {
namespace {

constexpr std::size_t kFirstLimit = 1000;
constexpr std::size_t kFirstLimitOfLargeRows = 16;
constexpr std::size_t kGrowth = 16;
// More would exceed range_optimizer_max_mem_size, and MySQL would scan the table.
constexpr std::size_t kMostKeys = 500;
// Well below the smallest usual max_allowed_packet.
constexpr std::size_t kMostStatementBytes = std::size_t{512} << 10;

class Read {
 public:
  Read(Connection& connection, const ChunkRequest& request)
      : connection_(connection),
        request_(request),
        select_(connection, request),
        chunk_(select_.empty_chunk()),
        must_probe_(!request.low_watermark.position.file.empty() &&
                    !await_visible(connection, request.low_watermark.position, request.low_watermark)),
        limit_(select_.has_large_values() ? kFirstLimitOfLargeRows : kFirstLimit) {}

  Chunk range() && {
    chunk_.cursor = request_.after;
    while (!chunk_.exhausted && (chunk_.size() == 0 || has_room())) {
      limit_ = std::max<std::size_t>(1, std::min(limit_, request_.max_rows - chunk_.size()));
      std::string condition = chunk_.cursor ? select_.after(binlog::unpack(*chunk_.cursor)) : "TRUE";
      if (!request_.match_columns.empty()) condition += " AND " + select_.among(request_.keys);
      const std::optional<std::string> bound =
          must_probe_ || !select_.index_is_ordered() ? find_bound(condition) : std::nullopt;
      if (bound) condition += " AND " + select_.up_to(binlog::unpack(*bound));

      const std::size_t before = chunk_.size();
      const std::size_t sent = fetch(condition, " LIMIT " + std::to_string(limit_), false);
      const std::size_t kept = chunk_.size() - before;
      chunk_.exhausted = !bound && sent < limit_ && kept == sent;
      if (kept > 0) advance(select_.pack_key(chunk_.row(chunk_.size() - 1)));
      if (sent == 0 && bound) advance(*bound);
      adapt_limit();
    }
    return std::move(chunk_);
  }

  Chunk keys() && {
    const std::span<const std::string> keys = request_.keys;
    while (chunk_.keys_done < keys.size() && (chunk_.keys_done == 0 || has_room())) {
      const std::span<const std::string> batch = next_batch(keys.subspan(chunk_.keys_done));
      const std::size_t before = chunk_.size();
      const std::size_t bytes_before = bytes_;
      if (fetch(select_.among(batch), "", batch.size() == 1) == chunk_.size() - before) {
        chunk_.keys_done += batch.size();
        adapt_limit();
        continue;
      }
      // The rows did not fit, and there is no telling which of the keys they answer.
      limit_ = std::max<std::size_t>(1, std::min(chunk_.size() - before, batch.size() / 2));
      chunk_.values.resize(before * chunk_.width);
      if (chunk_.keys_done > 0) break;
      chunk_ = select_.empty_chunk();
      bytes_ = bytes_before;
    }
    chunk_.exhausted = chunk_.keys_done == keys.size();
    return std::move(chunk_);
  }

 private:
  bool has_room() const { return bytes_ < request_.max_bytes && chunk_.size() < request_.max_rows; }

  void adapt_limit() {
    limit_ *= kGrowth;
    if (chunk_.size() > 0 && has_room()) {
      limit_ = std::min(limit_, (request_.max_bytes - bytes_) / (bytes_ / chunk_.size()) + 1);
    }
    limit_ = std::min(limit_, std::max<std::size_t>(1, request_.max_rows));
  }

  void advance(std::string cursor) {
    if (cursor == chunk_.cursor) {
      throw Error(Error::Kind::kRefused, "MySQL does not compare the key of table " +
                                             schema::display(request_.table.name) + " as it sorts it");
    }
    chunk_.cursor = std::move(cursor);
  }

  std::span<const std::string> next_batch(std::span<const std::string> keys) const {
    std::size_t count = 0;
    for (std::size_t bytes = 0;
         count < std::min({keys.size(), limit_, kMostKeys}) && bytes < kMostStatementBytes / 4;) {
      bytes += keys[count++].size();
    }
    return keys.first(count);
  }

  // A key about `limit_` rows ahead, if there is one. It closes the range, so that a probe or a filesort does not cover
  // the rest of the table. Any key would be correct.
  std::optional<std::string> find_bound(const std::string& condition) {
    std::optional<std::string> bound;
    connection_.for_each_row("SELECT " + select_.key_columns() + " FROM " + select_.from() + " WHERE " + condition +
                                 (select_.index_is_ordered() ? select_.order() : "") + " LIMIT 1 OFFSET " +
                                 std::to_string(limit_ - 1),
                             [&](RawRow fields) { bound = select_.pack_key_fields(fields); });
    return bound;
  }

  // Returns how many rows the server sent. Unless `keep_all`, those past the byte limit are not added to the chunk.
  std::size_t fetch(const std::string& condition, const std::string& limit, bool keep_all) {
    // Through a secondary index, a probe locks the row itself only if it asks for the row's columns.
    if (must_probe_)
      probe(connection_, request_.match_columns.empty() ? "1" : select_.columns(), select_.from(), condition);
    std::size_t sent = 0;
    connection_.for_each_row(
        "SELECT " + select_.columns() + " FROM " + select_.from() + " WHERE " + condition + select_.order() + limit,
        [&](RawRow fields) {
          ++sent;
          if (keep_all || bytes_ < request_.max_bytes || chunk_.size() == 0) bytes_ += select_.append(chunk_, fields);
        });
    return sent;
  }

  Connection& connection_;
  const ChunkRequest& request_;
  const Select select_;
  Chunk chunk_;
  const bool must_probe_;
  std::size_t limit_;
  std::size_t bytes_ = 0;
};

}  // namespace

Chunk read_chunk(Connection& connection, const ChunkRequest& request) {
  assert(request.wanted.empty() || request.wanted.size() == request.table.columns.size());
  if (schema::key_index(request.table) == nullptr) {
    throw Error(Error::Kind::kInvalid, "table " + schema::display(request.table.name) + " has no key to read it by");
  }
  require_same_server(connection, request);
  Read read(connection, request);
  Chunk chunk =
      request.keys.empty() || !request.match_columns.empty() ? std::move(read).range() : std::move(read).keys();
  chunk.high_watermark = binlog_end(connection);
  if (request.keys.empty() && !request.after) {
    chunk.estimate = chunk.exhausted ? chunk.size() : estimate_rows(connection, request.table.name);
  }
  return chunk;
}

std::vector<std::size_t> equal_by_collation(Connection& connection, const schema::Column& column,
                                            std::string_view value, std::span<const std::string> candidates) {
  std::vector<std::size_t> equal;
  for (std::size_t next = 0; next < candidates.size();) {
    const std::size_t first = next;
    std::string tests;
    for (; next < candidates.size() && next - first < kMostKeys && tests.size() < kMostStatementBytes; ++next) {
      tests += (tests.empty() ? "" : ", ") + ("v = " + collated(column, candidates[next]));
    }
    const Row row =
        connection.query("SELECT " + tests + " FROM (SELECT " + collated(column, value) + " AS v) AS t").at(0);
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i] == "1") equal.push_back(first + i);
    }
  }
  return equal;
}

}  // namespace cdc::source
