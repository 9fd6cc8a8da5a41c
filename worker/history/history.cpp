// History is written like any target, so it may be partitioned, and its `id` comes from its own default.
#include "worker/history/history.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <charconv>
#include <numeric>
#include <optional>

#include "worker/history/key_order.h"
#include "worker/history/tracks.h"
#include "worker/pg/error.h"
#include "worker/pg/records.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/store/access.h"
#include "worker/values/allocator.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
}

namespace cdc::history {
namespace {

// Later records of one statement keep only this much of its text. Otherwise a 1 MB INSERT of 10,000 rows would take 10
// GB of history.
constexpr int kRepeatedStatementBytes = 1024;

// The room for a record's texts, so that they usually cost one allocation.
constexpr std::size_t kUsualTextBytes = 256;

enum FieldIndex {
  kOp,
  kKey,
  kData,
  kCause,
  kCommittedAt,
  kPosition,
  kGtid,
  kConnectionId,
  kStatement,
  kEffectiveAt,
  kStep,
  kLayout,
  kPartial,
  kReplaced,
  kExact,
  kScope,
  kFieldCount
};
constexpr std::array<HistoryColumn, kFieldCount> kFields{{{"op", TEXTOID},
                                                          {"key", JSONBOID},
                                                          {"data", JSONBOID},
                                                          {"cause", TEXTOID},
                                                          {"committed_at", TIMESTAMPTZOID},
                                                          {"position", TEXTOID},
                                                          {"gtid", TEXTOID},
                                                          {"connection_id", INT8OID},
                                                          {"statement", TEXTOID},
                                                          {"effective_at", TIMESTAMPTZOID},
                                                          {"step", INT8OID},
                                                          {"layout", INT4OID},
                                                          {"partial", BOOLOID},
                                                          {"replaced", BOOLOID},
                                                          {"exact", JSONBOID},
                                                          {"scope", TEXTARRAYOID}}};
constexpr std::array<std::string_view, 4> kOpNames{"+I", "-U", "+U", "-D"};
constexpr std::array<std::string_view, 5> kCauseNames{"change", "copy", "cascade", "truncate", "resync"};

// 0 unless the table has it, with the right type.
std::int16_t attribute_of(Oid relation, const HistoryColumn& field) {
  return pg::call([&]() -> std::int16_t {
    const std::int16_t number = get_attnum(relation, field.name);
    return get_atttype(relation, number) == field.type ? number : 0;
  });
}

store::TargetInfo inspect_history(Oid relation) {
  Relation open = store::open_target(relation);
  std::vector<std::int16_t> attributes;
  for (const HistoryColumn& field : has_recovery_columns(relation) ? std::span(kFields) : history_columns()) {
    attributes.push_back(attribute_of(relation, field));
    if (attributes.back() == 0) {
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

std::vector<std::size_t> all_entries(std::size_t count) {
  std::vector<std::size_t> entries(count);
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

}  // namespace

std::span<const HistoryColumn> history_columns() { return std::span(kFields).first(kEffectiveAt); }
std::span<const HistoryColumn> recovery_columns() { return std::span(kFields).subspan(kEffectiveAt); }

bool has_recovery_columns(Oid relation) {
  return std::ranges::all_of(recovery_columns(),
                             [&](const HistoryColumn& field) { return attribute_of(relation, field) != 0; });
}

Recording::Recording(Oid history, std::span<const store::TargetColumn> columns, std::span<const std::size_t> key)
    : table(inspect_history(history)), data(columns, all_entries(columns.size())) {
  if (!key.empty()) this->key.emplace(columns, key);
}

// A SQL store must be called as the table's owner. A LocalStore switches to the owner by itself.
template <typename F>
void History::as_owner(F body) {
  std::optional<pg::AsRole> role;
  if (recording_.table.by_sql) role.emplace(recording_.table.owner);
  body();
}

History::History(Recording& recording, Oid writer) : recording_(recording) {
  store::require_append(recording.table, writer);
  use_fast_key_order(recording.table.relation);
  as_owner([&] { store_ = store::open_store(recording.table, current_change_); });
}

std::string_view History::statement_text(const values::ChangeSource& change_source) {
  const std::string_view text = change_source.statement;
  if (text.size() <= kRepeatedStatementBytes) return text;
  const bool is_repeated = text.data() == last_text_ || text == recording_.last_statement;
  last_text_ = text.data();
  if (is_repeated) {
    return text.substr(
        0, pg_encoding_mbcliplen(PG_UTF8, text.data(), static_cast<int>(text.size()), kRepeatedStatementBytes));
  }
  recording_.last_statement = text;
  return text;
}

// As binlog::to_string, without its allocations.
std::string_view History::position_of(const values::ChangeSource& change_source) {
  if (change_source.binlog_file.empty()) return {};
  std::array<char, 24> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), change_source.binlog_offset).ptr;
  return position_.assign(change_source.binlog_file).append(1, ':').append(digits.data(), end);
}

std::optional<Datum> History::scope_of(const values::ChangeSource& change_source) {
  if (change_source.scope == scope_text_) return scope_;
  scope_text_ = change_source.scope;
  scope_memory_.reset();
  scope_.reset();
  std::vector<std::string_view> names;
  pg::for_each_record(scope_text_, [&](std::string_view name) { names.push_back(name); });
  if (names.empty() || (names.size() == 1 && names.front() == recording_.source_table)) return scope_;

  const pg::InMemory in(scope_memory_.get());
  std::vector<Datum> elements;
  for (const std::string_view name : names) elements.push_back(values::Allocator().varlena(name));
  scope_ = pg::call([&] {
    return PointerGetDatum(
        construct_array(elements.data(), static_cast<int>(elements.size()), TEXTOID, -1, false, TYPALIGN_INT));
  });
  return scope_;
}

void History::record(const Record& record, const store::Change* change) {
  current_change_ = change;
  const values::ChangeSource& change_source = *record.change_source;
  assert(change_source.committed_at != 0);
  memory_.reset();
  const pg::InMemory in(memory_.get());
  values::Allocator texts(kUsualTextBytes);
  std::array<Datum, kFieldCount> values{};
  std::array<values::Cell, kFieldCount> cells{};
  cells.fill(values::Cell::kNull);
  const auto set = [&](FieldIndex field, std::optional<Datum> value) {
    if (!value) return;
    values[field] = *value;
    cells[field] = values::Cell::kValue;
  };
  const auto set_text = [&](FieldIndex field, std::string_view text) {
    if (!text.empty()) set(field, texts.varlena(text));
  };

  set_text(kOp, kOpNames[static_cast<std::size_t>(record.op)]);
  if (recording_.key) set(kKey, recording_.key->encode(record.row));
  set(kData, recording_.data.encode(record.row));
  set_text(kCause, kCauseNames[static_cast<std::size_t>(change_source.cause)]);
  set(kCommittedAt, Int64GetDatum(change_source.committed_at));
  set_text(kPosition, position_of(change_source));
  set_text(kGtid, change_source.gtid);
  if (change_source.connection_id) set(kConnectionId, Int64GetDatum(*change_source.connection_id));
  set_text(kStatement, statement_text(change_source));

  // A table without the remaining columns has fewer entries, and the store reads only those.
  if (change_source.effective_at != 0) set(kEffectiveAt, Int64GetDatum(change_source.effective_at));
  if (record.step != 0) set(kStep, Int64GetDatum(record.step));
  set(kLayout, Int32GetDatum(recording_.layout));
  set(kPartial, BoolGetDatum(recording_.data.was_partial()));
  if (record.is_from_source || record.row.replaced > 0) set(kReplaced, BoolGetDatum(record.row.replaced > 0));
  set(kExact, recording_.data.exact_texts());
  set(kScope, scope_of(change_source));

  as_owner([&] { store_->insert({values.data(), cells.data()}, std::nullopt); });
  has_recorded_ = true;
}

void History::close() {
  as_owner([&] { store_->close(); });
  if (has_recorded_ && std::exchange(recording_.lacks_oldest_id, false)) note_oldest_record(recording_.table.relation);
}

}  // namespace cdc::history
