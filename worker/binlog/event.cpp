// The body of each kind of event. Servers add fields at the end, so bytes left over are no error.
#include "worker/binlog/event.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>

#include "worker/binlog/cursor.h"

namespace cdc::binlog {
namespace {

constexpr std::size_t kTableIdSize = 6;

std::string read_xid(Cursor& in, std::size_t length_width) {
  const std::uint32_t format_id = in.u32();
  const std::uint64_t global_size = in.little(length_width);
  const std::uint64_t branch_size = in.little(length_width);
  std::string text;
  for (const std::uint64_t size : {global_size, branch_size}) {
    if (size > 64) in.fail("a part of its XA id is longer than 64 bytes");
    text += "X'";
    boost::algorithm::hex_lower(in.bytes(size), std::back_inserter(text));
    text += "',";
  }
  return text + std::to_string(format_id);
}

Rotate parse_rotate(Cursor in) {
  const std::uint64_t offset = in.u64();
  if (in.empty()) in.fail("it names no file");
  return {{std::string(in.rest()), offset}};
}

// Calls `field` with the type and the bytes of each field, up to the mark that ends them.
template <typename F>
void read_fields(Cursor& in, F field) {
  while (!in.empty()) {
    const std::uint64_t type = in.packed();
    if (type == 0) break;
    field(type, in.part(in.packed()));
  }
}

Heartbeat parse_heartbeat_v2(Cursor in) {
  Heartbeat heartbeat;
  read_fields(in, [&](std::uint64_t type, Cursor value) {
    if (type == 1) heartbeat.position.file = value.rest();
    if (type == 2) heartbeat.position.offset = value.packed();
  });
  return heartbeat;
}

Payload parse_payload(Cursor in) {
  constexpr std::uint64_t kZstd = 0;
  constexpr std::uint64_t kNone = 255;
  Payload payload;
  std::uint64_t size = 0;
  std::uint64_t algorithm = kZstd;
  read_fields(in, [&](std::uint64_t type, Cursor value) {
    if (type == 1) size = value.packed();
    if (type == 2) algorithm = value.packed();
    if (type == 3) payload.expanded_size = value.packed();
  });
  if (algorithm != kZstd && algorithm != kNone)
    in.fail("its compression " + std::to_string(algorithm) + " is not known");
  if (size != in.size()) in.fail("its size is not that of its content");
  payload.compressed = algorithm == kZstd;
  payload.bytes = in.rest();
  return payload;
}

Gtid parse_gtid(Cursor in, bool anonymous) {
  constexpr std::uint64_t kOriginalFollows = std::uint64_t{1} << 55;
  Gtid gtid;
  in.skip(1);  // flags
  const std::string_view uuid = in.bytes(gtid.id.uuid.size());
  const std::uint64_t number = in.u64();
  if (!anonymous) {
    gtid.id.kind = GtidId::Kind::kMySql;
    std::ranges::copy(uuid, gtid.id.uuid.begin());
    gtid.id.number = number;
  }
  // The logical clock came with 5.7, and the times with 8.0.
  constexpr std::size_t kClockSize = 17;
  if (in.size() > kClockSize) {
    in.skip(kClockSize);
    const std::uint64_t time = in.little(7);
    gtid.committed_at = static_cast<std::int64_t>((time & kOriginalFollows) != 0 ? in.little(7) : time);
  }
  return gtid;
}

// Its fields are numbered, in rising order, and some are left out.
Gtid parse_tagged_gtid(Cursor in) {
  enum : std::uint64_t { kUuid = 1, kNumber = 2, kTag = 3, kCommitTime = 6, kOriginalCommitTime = 7 };
  Gtid gtid;
  gtid.id.kind = GtidId::Kind::kMySql;
  for (int i = 0; i < 3; ++i) in.varint();  // version, size, and the last field that a reader must know
  while (!in.empty()) {
    const std::uint64_t field = in.varint();
    if (field > kOriginalCommitTime) break;
    if (field == kUuid) {
      for (std::uint8_t& byte : gtid.id.uuid) byte = static_cast<std::uint8_t>(in.varint());
      continue;
    }
    const std::uint64_t value = in.varint();
    if (field == kNumber) gtid.id.number = value >> 1;  // the low bit is the sign
    if (field == kTag) gtid.id.tag = in.bytes(value);
    if (field >= kCommitTime) gtid.committed_at = static_cast<std::int64_t>(value & ((std::uint64_t{1} << 56) - 1));
  }
  if (gtid.id.number == 0) in.fail("it has no number");
  return gtid;
}

Gtid parse_mariadb_gtid(Cursor in, const Header& header) {
  enum : std::uint8_t { kStandalone = 1, kGroupCommit = 2, kDdl = 32, kXaPrepare = 64, kXaComplete = 128 };
  enum : std::uint8_t { kStartAlter = 2, kCommitAlter = 4, kRollbackAlter = 8 };
  Gtid gtid;
  gtid.id.kind = GtidId::Kind::kMariaDb;
  gtid.id.server_id = header.server_id;
  gtid.id.number = in.u64();
  gtid.id.domain = in.u32();
  const std::uint8_t flags = in.u8();
  gtid.standalone = (flags & kStandalone) != 0;
  gtid.ddl = (flags & kDdl) != 0;
  if ((flags & kGroupCommit) != 0) in.skip(8);
  if ((flags & (kXaPrepare | kXaComplete)) != 0) {
    gtid.xa = (flags & kXaPrepare) != 0 ? Gtid::Xa::kPrepare : Gtid::Xa::kComplete;
    gtid.xid = read_xid(in, 1);
  }
  const std::uint8_t more_flags = in.empty() ? 0 : in.u8();
  if ((more_flags & kStartAlter) != 0) gtid.alter = Gtid::Alter::kStart;
  if ((more_flags & kCommitAlter) != 0) gtid.alter = Gtid::Alter::kCommit;
  if ((more_flags & kRollbackAlter) != 0) gtid.alter = Gtid::Alter::kRollback;
  return gtid;
}

// A domain has an entry for each server that wrote in it; its latest transaction comes last.
GtidSet parse_gtid_list(Cursor in) {
  GtidSet set;
  for (std::uint32_t count = in.u32() & 0x0fffffff; count > 0; --count) {
    set.add(GtidId{GtidId::Kind::kMariaDb, {}, {}, in.u32(), in.u32(), in.u64()});
  }
  return set;
}

std::vector<std::string_view> read_changed_databases(Cursor& in) {
  constexpr std::size_t kMostListed = 16;
  const std::size_t count = in.u8();
  std::vector<std::string_view> names(count > kMostListed ? 0 : count);
  for (std::string_view& name : names) name = in.until_nul();
  if (std::ranges::find(names, "") != names.end()) names.clear();
  return names;
}

// Returns false for a variable that is not known. It has no length, so nothing after it can be read.
bool read_status_variable(Cursor& in, Query& query) {
  switch (in.u8()) {
    case 0:
      query.flags2 = in.u32();
      return true;
    case 1:
      query.sql_mode = in.u64();
      return true;
    case 4:
      query.client_collation = in.u16();
      query.connection_collation = in.u16();
      query.server_collation = in.u16();
      return true;
    case 5:
      query.time_zone = in.bytes(in.u8());
      return true;
    case 8:
      query.database_collation = in.u16();
      return true;
    case 12:
      query.changed_databases = read_changed_databases(in);
      return true;
    case 13:   // MySQL's
    case 128:  // MariaDB's
      query.microseconds = static_cast<std::uint32_t>(in.little(3));
      return true;
    case 16:
      query.explicit_defaults_for_timestamp = in.u8() != 0;
      return true;
    case 18:  // MySQL's default_collation_for_utf8mb4
      query.default_collations.push_back(in.u16());
      return true;
    case 131:  // MariaDB's character_set_collations: pairs of a character set and its collation
      for (std::size_t count = in.u8(); count > 0; --count) {
        in.skip(2);
        query.default_collations.push_back(in.u16());
      }
      return true;
    case 129:  // MariaDB's id of a DDL statement in its recovery log
      in.skip(8);
      query.has_ddl_id = true;
      return true;
    case 130: {  // MariaDB's flags of an ALTER that is logged in two phases; the second names the first
      constexpr std::uint8_t kCommitOrRollback = 4 | 8;
      if ((in.u8() & kCommitOrRollback) != 0) in.skip(8);
      return true;
    }
    case 11:  // the invoker's user and host
      in.skip(in.u8());
      [[fallthrough]];
    case 6:  // catalog
      in.skip(in.u8());
      return true;
    case 7:  // lc_time_names
      in.skip(2);
      return true;
    case 3:   // auto_increment_increment and auto_increment_offset
    case 10:  // the size of the event on the original server
      in.skip(4);
      return true;
    case 9:   // the tables that a multi-table UPDATE writes
    case 17:  // MySQL's transaction id of a DDL statement
      in.skip(8);
      return true;
    default:
      return false;
  }
}

Query parse_query(Cursor in, bool load_data) {
  Query query;
  query.load_data = load_data;
  query.connection_id = in.u32();
  query.seconds = in.u32();
  const std::size_t database_size = in.u8();
  query.error_code = in.u16();
  const std::size_t status_size = in.u16();
  if (load_data) in.skip(13);  // which file, where its name is in the statement, and what duplicates do
  Cursor status = in.part(status_size);
  while (!status.empty() && read_status_variable(status, query)) {
  }
  query.database = in.bytes(database_size);
  in.skip(1);
  query.sql = in.rest();
  return query;
}

TableMap parse_table_map(Cursor in) {
  TableMap map;
  map.table_id = in.little(kTableIdSize);
  in.skip(2);  // flags
  for (std::string_view* name : {&map.database, &map.table}) {
    *name = in.packed_bytes();
    in.skip(1);
  }
  map.columns = in.rest();
  return map;
}

Rows parse_rows(Cursor in, Rows::Kind kind, EventType type, const Format& format) {
  enum : std::uint16_t { kStatementEnd = 1, kNoForeignKeyChecks = 2, kSqlForeignKeys = 16 };
  Rows rows;
  rows.kind = kind;
  rows.table_id = in.little(kTableIdSize);
  const std::uint16_t flags = in.u16();
  rows.statement_end = (flags & kStatementEnd) != 0;
  rows.foreign_key_checks = (flags & kNoForeignKeyChecks) == 0;
  rows.cascades_logged = format.flavor == schema::Flavor::kMySql && (flags & kSqlForeignKeys) != 0;
  rows.partial_json = type == EventType::kPartialUpdateRows;
  if (type >= EventType::kWriteRows) in.skip(in.u16() - std::uint64_t{2});  // extra data, whose size counts itself
  rows.body = in.rest();
  return rows;
}

}  // namespace

Event parse_event(std::string_view bytes, const Format& format) {
  using enum EventType;
  constexpr std::uint16_t kMayBeIgnored = 0x80;
  const Header header = parse_header(bytes);
  const auto body = [&](const char* what) { return Cursor(bytes.substr(kHeaderSize), what); };
  switch (header.type) {
    case kWriteRowsV1:
    case kWriteRows:
      return parse_rows(body("Write_rows event"), Rows::Kind::kInsert, header.type, format);
    case kUpdateRowsV1:
    case kUpdateRows:
    case kPartialUpdateRows:
      return parse_rows(body("Update_rows event"), Rows::Kind::kUpdate, header.type, format);
    case kDeleteRowsV1:
    case kDeleteRows:
      return parse_rows(body("Delete_rows event"), Rows::Kind::kDelete, header.type, format);
    case kTableMap:
      return parse_table_map(body("Table_map event"));
    case kQuery:
    case kExecuteLoadQuery:
      return parse_query(body("Query event"), header.type == kExecuteLoadQuery);
    case kRowsQuery: {
      Cursor in = body("Rows_query event");
      in.skip(1);  // a length that is cut to one byte
      return RowsQuery{in.rest()};
    }
    case kAnnotateRows:
      return RowsQuery{bytes.substr(kHeaderSize)};
    case kXid:
      return Xid{};
    case kXaPrepare: {
      Cursor in = body("XA_prepare event");
      return XaPrepare{in.u8() != 0, read_xid(in, 4)};
    }
    case kGtid:
    case kAnonymousGtid:
      return parse_gtid(body("Gtid event"), header.type == kAnonymousGtid);
    case kTaggedGtid:
      return parse_tagged_gtid(body("Gtid_tagged event"));
    case kMariaGtid:
      return parse_mariadb_gtid(body("Gtid event"), header);
    case kPreviousGtids:
      return PreviousGtids{GtidSet::decode(bytes.substr(kHeaderSize))};
    case kGtidList:
      return PreviousGtids{parse_gtid_list(body("Gtid_list event")), header.artificial()};
    case kFormatDescription:
      return FormatDescription{parse_format(bytes)};
    case kRotate:
      return parse_rotate(body("Rotate event"));
    case kHeartbeat:
      return Heartbeat{{std::string(bytes.substr(kHeaderSize)), header.end_offset}, true};
    case kHeartbeatV2:
      return parse_heartbeat_v2(body("Heartbeat event"));
    case kIncident: {
      Cursor in = body("Incident event");
      in.skip(2);  // its kind; the only one is "lost events"
      return Incident{in.empty() ? std::string_view() : in.bytes(in.u8())};
    }
    case kTransactionPayload:
      return parse_payload(body("Transaction_payload event"));
    case kCompressedQuery:
      return Compressed{};
    case kCompressedWriteRowsV1:
    case kCompressedUpdateRowsV1:
    case kCompressedDeleteRowsV1:
    case kCompressedWriteRows:
    case kCompressedUpdateRows:
    case kCompressedDeleteRows:
      return Compressed{body("compressed row event").little(kTableIdSize)};
    // The first six only prepare a statement, which comes as a Query.
    case kIntVar:
    case kRand:
    case kUserVar:
    case kBeginLoadQuery:
    case kAppendBlock:
    case kDeleteFile:
    case kStop:
    case kIgnorable:
    case kTransactionContext:
    case kViewChange:
    case kBinlogCheckpoint:
    case kStartEncryption:  // the server decrypts what it sends
      return Ignorable{};
  }
  if ((header.flags & kMayBeIgnored) != 0) return Ignorable{};
  return Unknown{event_name(header.type)};
}

}  // namespace cdc::binlog
