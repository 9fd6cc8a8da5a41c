// History is written like any target, so it may be partitioned, and its `id` comes from its own default.
#include "worker/history/history.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <optional>

#include "worker/binlog/position.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/store/access.h"
#include "worker/store/identity.h"
#include "worker/values/row_json.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace cdc::history {
namespace {

// Later records of one statement keep only this much of its text. Otherwise a 1 MB INSERT of 10,000 rows would take 10
// GB of history.
constexpr int kRepeatedStatementBytes = 1024;

enum FieldIndex { kOp, kKey, kData, kCause, kCommittedAt, kPosition, kGtid, kConnectionId, kStatement, kFieldCount };
constexpr std::array<HistoryColumn, kFieldCount> kFields{{{"op", TEXTOID},
                                                          {"key", JSONBOID},
                                                          {"data", JSONBOID},
                                                          {"cause", TEXTOID},
                                                          {"committed_at", TIMESTAMPTZOID},
                                                          {"position", TEXTOID},
                                                          {"gtid", TEXTOID},
                                                          {"connection_id", INT8OID},
                                                          {"statement", TEXTOID}}};
constexpr std::array<std::string_view, 4> kOpNames{"+I", "-U", "+U", "-D"};
constexpr std::array<std::string_view, 5> kCauseNames{"change", "copy", "cascade", "truncate", "resync"};

}  // namespace

std::span<const HistoryColumn> history_columns() { return kFields; }

store::TargetInfo inspect_history(Oid relation) {
  Relation open = store::open_target(relation);
  std::vector<std::int16_t> attributes;
  for (const HistoryColumn& field : kFields) {
    attributes.push_back(pg::call([&] { return get_attnum(relation, field.name); }));
    if (pg::call([&] { return get_atttype(relation, attributes.back()); }) != field.type) {
      throw pg::Error(ERRCODE_UNDEFINED_COLUMN,
                      "history table " + pg::relation_name(relation) + " has no column \"" + field.name +
                          "\" of type " + values::type_sql({field.type}),
                      {}, "Put the column back, or run: SELECT mysql_cdc.alter_table(target, history => false);");
    }
  }
  store::TargetInfo table = store::inspect_target(open, {attributes, {}, 0, {}, {}});
  store::close_target(open);
  return table;
}

// A SQL store must be called as the table's owner. A LocalStore switches to the owner by itself.
template <typename F>
void History::as_owner(F body) {
  std::optional<pg::AsRole> role;
  if (table_.by_sql) role.emplace(table_.owner);
  body();
}

History::History(const store::TargetInfo& table, const store::TargetInfo& target, Oid writer,
                 std::string& last_statement)
    : table_(table), target_(target), last_statement_(last_statement) {
  for (const store::TargetColumn& column : target.columns) {
    names_.push_back(column.name);
    types_.push_back(column.type.oid);
  }
  store::require_append(table_, writer);
  as_owner([&] { store_ = store::open_store(table_, current_change_); });
}

std::string_view History::statement_text(const values::ChangeSource& change_source) {
  const std::string_view text = change_source.statement;
  if (text.size() <= kRepeatedStatementBytes) return text;
  const bool is_repeated = text.data() == last_text_ || text == last_statement_;
  last_text_ = text.data();
  if (is_repeated) {
    return text.substr(
        0, pg_encoding_mbcliplen(PG_UTF8, text.data(), static_cast<int>(text.size()), kRepeatedStatementBytes));
  }
  last_statement_ = text;
  return text;
}

void History::record(HistoryOp op, const values::Row& row, const values::ChangeSource& change_source) {
  assert(change_source.committed_at != 0);
  memory_.reset();
  const pg::InMemory in(memory_.get());
  std::array<Datum, kFieldCount> values{};
  std::array<values::Cell, kFieldCount> cells{};
  cells.fill(values::Cell::kNull);
  const auto set = [&](FieldIndex field, Datum value) {
    values[field] = value;
    cells[field] = values::Cell::kValue;
  };
  const auto set_text = [&](FieldIndex field, std::string_view text) {
    if (text.empty()) return;
    set(field, pg::call([&] {
          return PointerGetDatum(cstring_to_text_with_len(text.data(), static_cast<int>(text.size())));
        }));
  };

  set_text(kOp, kOpNames[static_cast<std::size_t>(op)]);
  if (!target_.key.empty()) {
    const values::Row key = store::copy_entries(target_, row);
    std::fill_n(key.cells, target_.columns.size(), values::Cell::kAbsent);
    for (const std::size_t entry : target_.key) key.cells[entry] = row.cells[entry];
    set(kKey, values::to_jsonb(names_, types_, key));
  }
  set(kData, values::to_jsonb(names_, types_, row));
  set_text(kCause, kCauseNames[static_cast<std::size_t>(change_source.cause)]);
  set(kCommittedAt, Int64GetDatum(change_source.committed_at));
  if (!change_source.binlog_file.empty()) {
    set_text(kPosition, binlog::to_string({std::string(change_source.binlog_file), change_source.binlog_offset}));
  }
  set_text(kGtid, change_source.gtid);
  if (change_source.connection_id) set(kConnectionId, Int64GetDatum(*change_source.connection_id));
  set_text(kStatement, statement_text(change_source));

  as_owner([&] { store_->insert({values.data(), cells.data()}, std::nullopt); });
}

void History::close() {
  as_owner([&] { store_->close(); });
}

}  // namespace cdc::history
