// Binlog events, parsed into views of their bytes, which must outlive them. Any bad input throws Error.
//
//   if (parse_header(raw).type == EventType::kFormatDescription) format = parse_format(raw);
//   std::string_view bytes = strip_checksum(raw, format);
//   Event event = parse_event(bytes, format);
//
// A Payload or Compressed event is opened with compression.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "worker/binlog/error.h"
#include "worker/binlog/gtid.h"
#include "worker/binlog/position.h"
#include "worker/schema/table.h"

namespace cdc::binlog {

inline constexpr std::size_t kHeaderSize = 19;
// The largest event, also after expansion. A server sends no packet over 1 GiB, but a compressed event may hold a row
// with two images of that size.
inline constexpr std::size_t kMaxEventSize = (std::size_t{2} << 30) + (std::size_t{1} << 20);

enum class EventType : std::uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntVar = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRand = 13,
  kUserVar = 14,
  kFormatDescription = 15,
  kXid = 16,
  kBeginLoadQuery = 17,
  kExecuteLoadQuery = 18,
  kTableMap = 19,
  kWriteRowsV1 = 23,
  kUpdateRowsV1 = 24,
  kDeleteRowsV1 = 25,
  kIncident = 26,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kWriteRows = 30,
  kUpdateRows = 31,
  kDeleteRows = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kTransactionPayload = 40,
  kHeartbeatV2 = 41,
  kTaggedGtid = 42,
  kAnnotateRows = 160,
  kBinlogCheckpoint = 161,
  kMariaGtid = 162,
  kGtidList = 163,
  kStartEncryption = 164,
  kCompressedQuery = 165,
  kCompressedWriteRowsV1 = 166,
  kCompressedUpdateRowsV1 = 167,
  kCompressedDeleteRowsV1 = 168,
  kCompressedWriteRows = 169,
  kCompressedUpdateRows = 170,
  kCompressedDeleteRows = 171,
};

std::string event_name(EventType type);  // much as SHOW BINLOG EVENTS has it

struct Header {
  std::uint32_t timestamp = 0;  // seconds since 1970
  EventType type{};
  std::uint32_t server_id = 0;
  std::uint32_t size = 0;  // as logged, with the checksum
  // The low 32 bits of the offset after the event; see offset_after. 0 in an artificial event,
  // inside a Payload, and inside a transaction of MariaDB 11.4 and later.
  std::uint32_t end_offset = 0;
  std::uint16_t flags = 0;
  bool thread_specific() const { return (flags & 0x04) != 0; }  // a statement that may name a temporary table
  bool artificial() const { return (flags & 0x20) != 0; }       // generated for the dump; it is in no file
};

Header parse_header(std::string_view bytes);

// The file offset after an event that came when the reader stood at `offset`. It carries on past 4 GiB, and never goes
// back. Not for Rotate and Heartbeat, which name their position, nor for the events inside a Payload.
std::uint64_t offset_after(std::uint64_t offset, const Header& header);

// What a file's first event says about the rest.
struct Format {
  schema::Flavor flavor = schema::Flavor::kMySql;
  std::uint32_t version = 0;  // 80402 for 8.4.2
  bool checksum = false;
  std::uint32_t created = 0;  // when the file was begun
  std::uint32_t server_id = 0;
  // The server may log a hidden BIGINT key after the columns of a table that has none, as Alibaba RDS does. The file
  // does not say so; its reader must ask the server.
  bool has_implicit_keys = false;
  bool operator==(const Format&) const = default;
};

// Takes a format description as it was received, and verifies its checksum.
Format parse_format(std::string_view raw);

// Checks the size and the checksum of an event as it was received, and returns it without the checksum. A format
// description is returned whole, whatever `format` says.
std::string_view strip_checksum(std::string_view raw, const Format& format);

struct Rotate {
  Position next;
};

struct FormatDescription {
  Format format;
};

struct Heartbeat {
  Position position;
  bool truncated = false;  // the offset is only the low 32 bits
};

// Opens a transaction. On MySQL a BEGIN, an XA START or one DDL statement follows; MariaDB logs no BEGIN.
struct Gtid {
  enum class Xa { kNone, kPrepare, kComplete };  // kComplete: an XA COMMIT or XA ROLLBACK follows
  // The phases of binlog_alter_two_phase. Each is followed by the whole ALTER, which takes effect only at kCommit.
  enum class Alter { kNone, kStart, kCommit, kRollback };
  GtidId id;
  std::int64_t committed_at = 0;  // microseconds since 1970, on the original server; 0 where it is not recorded
  // The rest is MariaDB's.
  bool standalone = false;  // one statement follows, and no COMMIT
  bool ddl = false;
  Xa xa = Xa::kNone;
  std::string xid;  // as in XaPrepare
  Alter alter = Alter::kNone;
};

// All transactions before this file: MySQL's Previous_gtids or MariaDB's Gtid_list.
struct PreviousGtids {
  GtidSet set;
  // MariaDB sends an artificial one in mid-file, to say how far it has skipped.
  bool artificial = false;
};

struct Query {
  std::string_view database;  // the connection's default; may be empty
  std::string_view sql;       // in the client's character set
  std::uint32_t connection_id = 0;
  std::uint32_t seconds = 0;  // how long it ran, from the header's timestamp
  std::uint16_t error_code = 0;
  std::uint64_t sql_mode = 0;
  std::uint32_t flags2 = 0;
  // For charset_of_collation; 0 where it is not recorded.
  std::uint16_t client_collation = 0, connection_collation = 0, server_collation = 0, database_collation = 0;
  std::string_view time_zone;  // empty unless the statement used it
  std::uint32_t microseconds = 0;
  std::optional<bool> explicit_defaults_for_timestamp;  // MySQL's; MariaDB has it in flags2
  // Empty where the event does not list them: on MariaDB, or if there are too many.
  std::vector<std::string_view> changed_databases;
  std::vector<std::uint16_t> default_collations;  // as in schema::Dialect
  bool has_ddl_id = false;                        // MariaDB since 10.6 gives one to the DDL that a client sent
  bool load_data = false;                         // it came as Execute_load_query
  bool foreign_key_checks() const { return (flags2 & (1U << 26)) == 0; }
};

// The statement that caused the row events after it: MySQL's Rows_query or MariaDB's Annotate_rows.
struct RowsQuery {
  std::string_view sql;
};

struct TableMap {
  std::uint64_t table_id = 0;
  std::string_view database;
  std::string_view table;
  // Not yet parsed. A TableLayout serves every map of its table that has the same bytes here.
  std::string_view columns;
};

struct Rows {
  enum class Kind { kInsert, kUpdate, kDelete };
  Kind kind = Kind::kInsert;
  std::uint64_t table_id = 0;
  bool statement_end = false;  // the statement's table ids mean nothing after this event
  bool foreign_key_checks = true;
  bool cascades_logged = false;  // the server runs foreign keys in its SQL layer, and logs their changes
  bool partial_json = false;
  std::string_view body;  // not yet parsed; for RowReader
};

struct Xid {};

struct XaPrepare {
  bool one_phase = false;  // XA COMMIT ... ONE PHASE: it commits
  std::string xid;         // X'6731',X'',1 with lower-case digits, as the servers write it in XA statements
};

// The server says that changes are missing from the binlog.
struct Incident {
  std::string_view message;
};

// MySQL's compressed transaction: all its events but the Gtid.
struct Payload {
  bool compressed = true;
  std::uint64_t expanded_size = 0;
  std::string_view bytes;
};

// One of MariaDB's compressed events. Its table id is known before it is expanded.
struct Compressed {
  std::optional<std::uint64_t> table_id;  // none for a statement
};

// Carries no change of its own.
struct Ignorable {};

struct Unknown {
  std::string name;
};

using Event = std::variant<Ignorable, Rotate, FormatDescription, Heartbeat, Gtid, PreviousGtids, Query, RowsQuery,
                           TableMap, Rows, Xid, XaPrepare, Incident, Payload, Compressed, Unknown>;

// Takes a whole event, from its header on, without the checksum. It allocates nothing for TableMap, Rows and Xid.
Event parse_event(std::string_view bytes, const Format& format);

}  // namespace cdc::binlog
