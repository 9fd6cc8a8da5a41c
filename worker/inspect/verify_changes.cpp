// This reads raw events and not assembled transactions, so a change that was rolled back or is only prepared counts
// too. That can hide a wrong row in this call, but cannot make a right one look wrong.
#include "worker/inspect/verify_changes.h"

#include <set>

#include "worker/binlog/logged_statement.h"
#include "worker/catalog/ancestors.h"
#include "worker/decode/row_decoder.h"
#include "worker/pg/error.h"
#include "worker/schema/redefinition.h"
#include "worker/source/server.h"
#include "worker/source/stream.h"

namespace cdc::inspect {
namespace {

using schema::TableName;

// Whether a statement may change the rows or the definition of a table.
bool touches(const schema::Statement& statement, const TableName& name) {
  const auto* truncate = std::get_if<schema::TruncateTable>(&statement);
  const auto* alter = std::get_if<schema::AlterTable>(&statement);
  return schema::may_redefine(statement, name) || (truncate != nullptr && truncate->name == name) ||
         (alter != nullptr && alter->other == name);
}

class ChangeReader {
 public:
  ChangeReader(schema::Dialect dialect, catalog::SourceId source, const schema::Table& table, ComparedRows& rows,
               RowCounter& suspects)
      : dialect_(std::move(dialect)), table_(table), rows_(rows), suspects_(suspects) {
    ancestors_ = catalog::cascading_ancestors(source, table);
  }

  const std::optional<std::string>& unseen() const { return unseen_; }

  void take(const source::StreamEvent& next) {
    const binlog::Event event = binlog::parse_event(next.bytes, *next.format);
    if (const auto* map = std::get_if<binlog::TableMap>(&event)) {
      take_map(*map, *next.format);
    } else if (const auto* rows = std::get_if<binlog::Rows>(&event)) {
      decoder_.take_rows(*rows, [&](MappedTable table) { take_rows(*rows, table); });
    } else if (const auto* query = std::get_if<binlog::Query>(&event)) {
      take_statement(binlog::read_statement(*query, *next.format, dialect_).statement);
    } else if (std::holds_alternative<binlog::Incident>(event) || std::holds_alternative<binlog::Unknown>(event)) {
      unseen_ = "an event that it cannot replay";
    }
  }

 private:
  struct MappedTable {
    bool is_ancestor = false;  // its deletes or updates can cascade into the verified table
    bool is_decoded = false;   // it is the verified table, and its map fits the definition
  };

  void take_map(const binlog::TableMap& map, const binlog::Format& format) {
    const TableName name{std::string(map.database), std::string(map.table)};
    const bool is_verified = name == table_.name;
    if (is_verified && !layout_.is_for(map)) layout_.update(map, table_, format);
    if (is_verified && layout_.mismatch()) unseen_ = "rows of another definition";
    decoder_.take_map(map, {ancestors_.contains(name), is_verified && !layout_.mismatch()});
  }

  void take_rows(const binlog::Rows& event, MappedTable table) {
    if (table.is_ancestor && event.kind != binlog::Rows::Kind::kInsert && !event.cascades_logged) {
      unseen_ = "a change that may cascade into the table";
    }
    if (!table.is_decoded) return;
    decoder_.for_each_row(layout_, event, [&](const decode::DecodedRow& row) {
      take_row(event.kind, row);
      return true;
    });
  }

  void take_row(binlog::Rows::Kind kind, const decode::DecodedRow& row) {
    if (kind == binlog::Rows::Kind::kDelete) return note(row.before, true);
    if (kind == binlog::Rows::Kind::kUpdate) {
      row.fill_in_unchanged();
      note(row.before, is_whole_image(row.after));
    }
    note(row.after, is_whole_image(row.after));
  }

  void note(std::span<const binlog::Value> image, bool whole) {
    if (!rows_.can_identify(image)) {
      unseen_ = "a change whose image does not tell its row";
      return;
    }
    const std::optional<std::string_view> identity = rows_.identity_of(image);
    if (!identity || !suspects_.may_have(*identity)) return;
    suspects_.add({.key = *identity, .counts = {.whole_changes = whole ? 1U : 0U, .partial_changes = whole ? 0U : 1U}});
  }

  void take_statement(const schema::Statement& statement) {
    const auto* xa = std::get_if<schema::Xa>(&statement);
    const auto* create = std::get_if<schema::CreateTable>(&statement);
    if (xa != nullptr && xa->verb == schema::Xa::Verb::kCommit && !xa->one_phase) {
      unseen_ = "the commit of an XA transaction";
    } else if (std::holds_alternative<schema::Write>(statement) || (create != nullptr && create->as_select)) {
      unseen_ = "a write that was logged as a statement";
    } else if (touches(statement, table_.name)) {
      unseen_ = "a schema change or TRUNCATE";
    }
  }

  schema::Dialect dialect_;
  schema::Table table_;
  ComparedRows& rows_;
  RowCounter& suspects_;
  std::set<TableName> ancestors_;
  decode::MappedLayout layout_;
  decode::RowDecoder<MappedTable> decoder_;
  std::optional<std::string> unseen_;
};

}  // namespace

std::optional<std::string> add_changes(source::Connection& connection, const catalog::Mapping& mapping,
                                       const schema::Table& table, const source::Checkpoint& from,
                                       const binlog::Position& to, ComparedRows& rows, RowCounter& suspects) {
  if (from.position >= to) return std::nullopt;
  ChangeReader reader(source::describe(connection).dialect, mapping.source, table, rows, suspects);
  source::Stream stream(connection.options(), from, {.follow = false}, {});
  while (const source::StreamEvent* next = stream.wait(pg::check_interrupts)) {
    pg::check_interrupts();
    reader.take(*next);
    if (next->end >= to) break;
  }
  return reader.unseen();
}

}  // namespace cdc::inspect
