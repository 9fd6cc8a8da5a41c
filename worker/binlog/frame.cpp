// What all events have around their body: the header, the place in the file, and the checksum.
#include <zlib.h>

#include <algorithm>

#include "worker/binlog/cursor.h"
#include "worker/binlog/event.h"
#include "worker/schema/numbers.h"

namespace cdc::binlog {
namespace {

constexpr std::size_t kChecksumSize = 4;
constexpr std::size_t kFlagsOffset = 17;
constexpr char kFileInUse = 1;

void verify_checksum(std::string_view raw, const Header& header) {
  Cursor in(raw, "event");
  const std::string_view covered = in.bytes(std::max(raw.size(), kHeaderSize + kChecksumSize) - kChecksumSize);
  const std::uint32_t stored = in.u32();
  if (stored == crc32_z(0, reinterpret_cast<const Bytef*>(covered.data()), covered.size())) return;
  throw Error("the checksum of the " + event_name(header.type) + " event that ends at offset " +
              std::to_string(header.end_offset) + " is wrong: the binlog or the connection is corrupt");
}

}  // namespace

Header parse_header(std::string_view bytes) {
  Cursor in(bytes, "event header");
  return {in.u32(), static_cast<EventType>(in.u8()), in.u32(), in.u32(), in.u32(), in.u16()};
}

std::uint64_t offset_after(std::uint64_t offset, const Header& header) {
  // These open a file, and are sent again when a dump starts further on.
  if (header.type == EventType::kFormatDescription || header.type == EventType::kStartEncryption) {
    return std::max<std::uint64_t>(offset, header.end_offset);
  }
  if (header.end_offset == 0) return header.artificial() ? offset : offset + header.size;
  const std::uint32_t step = header.end_offset - static_cast<std::uint32_t>(offset);
  const bool wraps = header.end_offset < static_cast<std::uint32_t>(offset);
  return wraps && step > kMaxEventSize ? offset : offset + step;
}

Format parse_format(std::string_view raw) {
  const Header header = parse_header(raw);
  Cursor in(raw.substr(kHeaderSize), "format description");
  const std::uint16_t binlog_version = in.u16();
  const std::string_view server = in.bytes(50);
  in.skip(4);  // a time that only the first file after a start has
  const std::size_t header_size = in.u8();
  if (binlog_version != 4 || header_size != kHeaderSize) in.fail("it is not of binlog version 4");

  Format format;
  const bool mariadb = server.find("MariaDB") != std::string_view::npos;
  format.flavor = mariadb ? schema::Flavor::kMariaDb : schema::Flavor::kMySql;
  format.version = schema::parse_version(server);
  format.created = header.timestamp;
  format.server_id = header.server_id;
  if (format.version < 50601) in.fail("it is from a server before MySQL 5.6, which is not supported");

  // The room for a checksum is there even if checksums are off.
  in.skip(in.size() - std::min(in.size(), 1 + kChecksumSize));
  const std::uint8_t algorithm = in.u8();
  if (algorithm > 1) in.fail("its checksum algorithm " + std::to_string(algorithm) + " is not known");
  format.checksum = algorithm == 1;
  if (format.checksum) {
    // The server clears this flag when it closes the file, so the checksum is taken without it.
    std::string closed(raw);
    closed[kFlagsOffset] = static_cast<char>(closed[kFlagsOffset] & ~kFileInUse);
    verify_checksum(closed, header);
  }
  return format;
}

std::string_view strip_checksum(std::string_view raw, const Format& format) {
  const Header header = parse_header(raw);
  if (header.size != raw.size()) {
    throw Error("malformed " + event_name(header.type) + " event: its header says " + std::to_string(header.size) +
                " bytes, but it has " + std::to_string(raw.size()));
  }
  if (!format.checksum || header.type == EventType::kFormatDescription) return raw;
  verify_checksum(raw, header);
  return raw.substr(0, raw.size() - kChecksumSize);
}

std::string event_name(EventType type) {
  using enum EventType;
  static constexpr std::pair<EventType, const char*> kNames[] = {
      {kQuery, "Query"},
      {kStop, "Stop"},
      {kRotate, "Rotate"},
      {kIntVar, "Intvar"},
      {kAppendBlock, "Append_block"},
      {kDeleteFile, "Delete_file"},
      {kRand, "RAND"},
      {kUserVar, "User var"},
      {kFormatDescription, "Format_desc"},
      {kXid, "Xid"},
      {kBeginLoadQuery, "Begin_load_query"},
      {kExecuteLoadQuery, "Execute_load_query"},
      {kTableMap, "Table_map"},
      {kWriteRowsV1, "Write_rows_v1"},
      {kUpdateRowsV1, "Update_rows_v1"},
      {kDeleteRowsV1, "Delete_rows_v1"},
      {kIncident, "Incident"},
      {kHeartbeat, "Heartbeat"},
      {kIgnorable, "Ignorable"},
      {kRowsQuery, "Rows_query"},
      {kWriteRows, "Write_rows"},
      {kUpdateRows, "Update_rows"},
      {kDeleteRows, "Delete_rows"},
      {kGtid, "Gtid"},
      {kAnonymousGtid, "Anonymous_Gtid"},
      {kPreviousGtids, "Previous_gtids"},
      {kTransactionContext, "Transaction_context"},
      {kViewChange, "View_change"},
      {kXaPrepare, "XA_prepare"},
      {kPartialUpdateRows, "Update_rows_partial"},
      {kTransactionPayload, "Transaction_payload"},
      {kHeartbeatV2, "Heartbeat_v2"},
      {kTaggedGtid, "Gtid_tagged"},
      {kAnnotateRows, "Annotate_rows"},
      {kBinlogCheckpoint, "Binlog_checkpoint"},
      {kMariaGtid, "Gtid"},
      {kGtidList, "Gtid_list"},
      {kStartEncryption, "Start_encryption"},
      {kCompressedQuery, "Query_compressed"},
      {kCompressedWriteRowsV1, "Write_rows_compressed_v1"},
      {kCompressedUpdateRowsV1, "Update_rows_compressed_v1"},
      {kCompressedDeleteRowsV1, "Delete_rows_compressed_v1"},
      {kCompressedWriteRows, "Write_rows_compressed"},
      {kCompressedUpdateRows, "Update_rows_compressed"},
      {kCompressedDeleteRows, "Delete_rows_compressed"},
  };
  for (const auto& [known, name] : kNames) {
    if (known == type) return name;
  }
  return "type " + std::to_string(static_cast<int>(type));
}

}  // namespace cdc::binlog
