// Plays a binlog file through the whole decoder, and writes a line for each event and row. The unit tests read the
// lines, and the fuzzers only want to come through.
#pragma once

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "test/unit/json_text.h"
#include "worker/binlog/charset.h"
#include "worker/binlog/compression.h"
#include "worker/binlog/cursor.h"
#include "worker/binlog/json.h"
#include "worker/binlog/rows.h"
#include "worker/schema/statement.h"
#include "worker/schema/text.h"

namespace cdc::binlog::testing {

struct ValuePrinter {
  std::ostream& out;
  void operator()(Absent /*value*/) const { out << "absent"; }
  void operator()(Null /*value*/) const { out << "null"; }
  void operator()(Decimal value) const { out << value.text; }
  void operator()(Timestamp value) const { out << '@' << value.microseconds; }
  void operator()(Time value) const { out << value.microseconds << "us"; }
  void operator()(Utf8 value) const { out << value.text; }
  void operator()(JsonText value) const { out << value.text; }
  void operator()(JsonBinary value) const { out << json_to_text(value); }
  void operator()(DateTime v) const {
    out << v.year << '-' << +v.month << '-' << +v.day << 'T' << +v.hour << ':' << +v.minute << ':' << +v.second << '+'
        << v.microsecond;
  }
  void operator()(Bytes value) const {
    if (value.bytes.size() > 100) {
      out << value.bytes.size() << '*' << value.bytes.back();
    } else if (value.bytes.find('\0') != std::string_view::npos) {
      out << 'x' << schema::hex(value.bytes);
    } else {
      out << '\'' << value.bytes << '\'';
    }
  }
  void operator()(JsonPatch patch) const {
    for (const JsonEdit& edit : parse_json_patch(patch)) {
      out << '<' << "=+-"[static_cast<int>(edit.operation)];
      for (const JsonStep& step : edit.path) {
        out << '/' << (step.kind == JsonStep::Kind::kKey ? step.key : std::to_string(step.index));
      }
      out << (edit.value.bytes.empty() ? "" : ' ' + json_to_text(edit.value)) << '>';
    }
  }
  void operator()(auto number) const { out << number; }
};

inline std::string print(std::span<const Value> values) {
  std::ostringstream out;
  for (const Value& value : values) {
    out << (&value == values.data() ? "" : " ");
    std::visit(ValuePrinter{out}, value);
  }
  return out.str();
}

inline std::vector<std::string_view> split_file(std::string_view file) {
  Cursor in(file, "file");
  in.skip(4);  // the magic number
  std::vector<std::string_view> events;
  while (!in.empty()) events.push_back(in.bytes(std::max<std::size_t>(parse_header(in.rest()).size, kHeaderSize)));
  return events;
}

class Transcript {
 public:
  std::vector<std::string> lines;
  std::map<std::string, schema::Table, std::less<>> tables;
  Format format;

  // Without `verify`, checksums are cut off unread, so that changed bytes reach the parsers.
  void play(std::string_view file, bool verify = true) {
    for (const std::string_view raw : split_file(file)) {
      const bool cut = format.checksum && parse_header(raw).type != EventType::kFormatDescription;
      take(verify ? strip_checksum(raw, format) : raw.substr(0, raw.size() - (cut ? 4 : 0)));
    }
  }

 private:
  void take(std::string_view bytes) {
    std::visit([&](const auto& event) { on(event, bytes); }, parse_event(bytes, format));
  }

  void on(const FormatDescription& event, std::string_view /*bytes*/) { format = event.format; }
  void on(const Compressed& /*event*/, std::string_view bytes) { take(expand_event(bytes)); }
  void on(const Payload& payload, std::string_view /*bytes*/) {
    PayloadReader reader;
    reader.open(payload);
    while (const auto event = reader.next()) take(*event);
  }
  void on(const Rotate& event, std::string_view /*bytes*/) { lines.push_back("rotate " + to_string(event.next)); }
  void on(const XaPrepare& event, std::string_view /*bytes*/) { lines.push_back("prepare " + event.xid); }
  void on(const PreviousGtids& event, std::string_view /*bytes*/) { lines.push_back("after " + event.set.to_string()); }
  void on(const Gtid& event, std::string_view /*bytes*/) {
    lines.push_back("gtid " + to_string(event.id) + (event.xid.empty() ? "" : " " + event.xid) +
                    (event.standalone ? " standalone" : "") + (event.committed_at != 0 ? " timed" : "") +
                    (event.alter == Gtid::Alter::kStart ? " start alter" : "") +
                    (event.alter == Gtid::Alter::kCommit ? " commit alter" : ""));
  }
  void on(const Query& query, std::string_view /*bytes*/) {
    constexpr std::string_view kCreate = "CREATE TABLE ";
    if (!query.sql.starts_with(kCreate)) return lines.emplace_back(query.sql), void();
    const std::string name(query.sql.substr(kCreate.size(), query.sql.find(" (") - kCreate.size()));
    schema::Dialect dialect;
    dialect.flavor = format.flavor;
    dialect.version = format.version;
    tables[name] = schema::parse_create_table({std::string(query.database), name}, query.sql, dialect);
  }
  void on(const TableMap& map, std::string_view /*bytes*/) {
    schema::Table& table = tables[std::string(map.table)];
    auto layout = make_layout(map, table, format);
    if (const auto* mismatch = std::get_if<Mismatch>(&layout)) return lines.push_back(mismatch->reason);
    if (adopt_labels(map, table, format)) lines.emplace_back("labels adopted");
    layouts_[map.table_id] = std::get<TableLayout>(std::move(layout));
  }
  void on(const Rows& rows, std::string_view /*bytes*/) {
    const auto found = layouts_.find(rows.table_id);
    if (found == layouts_.end()) return;
    std::vector<Value> before(rows.kind == Rows::Kind::kInsert ? 0 : found->second.column_count);
    std::vector<Value> after(rows.kind == Rows::Kind::kDelete ? 0 : found->second.column_count);
    Arena arena;
    for (RowReader reader(found->second, rows); reader.next(before, after, arena); arena.release()) {
      lines.push_back('[' + print(before) + "] [" + print(after) + ']' + (rows.foreign_key_checks ? "" : " unchecked"));
    }
  }
  void on(const Unknown& event, std::string_view /*bytes*/) { lines.push_back("unknown " + event.name); }
  void on(const auto& /*event*/, std::string_view /*bytes*/) {}

  std::map<std::uint64_t, TableLayout> layouts_;
};

}  // namespace cdc::binlog::testing
