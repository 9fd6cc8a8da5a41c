// Builds and runs the query that reads a target's rows from its records. moments.h says which records count.
#include "worker/recovery/as_of.h"

#include <algorithm>
#include <map>

#include "worker/catalog/erasures.h"
#include "worker/catalog/owned.h"
#include "worker/history/recorded_types.h"
#include "worker/history/row_encoder.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/transaction.h"
#include "worker/recovery/moments.h"
#include "worker/values/allocator.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/fmgrprotos.h>
#include <utils/timestamp.h>
}

namespace cdc::recovery {
namespace {

std::optional<TimestampTz> parse_time(const std::string& text) {
  try {
    TimestampTz time = 0;
    pg::subtransaction([&] {
      time = pg::call([&] {
        return DatumGetTimestampTz(DirectFunctionCall3(timestamptz_in, CStringGetDatum(text.c_str()),
                                                       ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
      });
    });
    return time;
  } catch (const pg::Error& error) {
    if (ERRCODE_TO_CATEGORY(error.sqlstate) != ERRCODE_DATA_EXCEPTION) throw;
    return std::nullopt;
  }
}

std::variant<TimestampTz, TransactionName> parse_moment(const WantedMoment& moment) {
  if (const auto* time = std::get_if<TimestampTz>(&moment)) return *time;
  const auto& text = std::get<std::string>(moment);
  const std::optional<TransactionName> name = parse_transaction(text);
  // A date has the form of a GTID of MariaDB.
  const bool may_be_date = name && name->text.size() == 10 && name->text[4] == '-' && name->text[7] == '-';
  if (name && !may_be_date) return *name;
  if (const std::optional<TimestampTz> time = parse_time(text)) return *time;
  if (name) return *name;
  throw_not_a_transaction(text);
}

// Gives `copies`, `partial` and `lossy`, and then the target's columns.
std::string rows_sql(Oid target, const std::vector<history::Slice>& slices, bool by_key) {
  const std::vector<catalog::Mapping> mappings = catalog::target_mappings(target);
  const std::string mark =
      mappings.empty() ? catalog::owned_objects(target).deleted_column : mappings.front().deleted_column;
  std::map<std::string, std::string> generated;
  for (const pg::Record& row : pg::query("SELECT attname, pg_get_expr(adbin, adrelid) FROM pg_attribute JOIN pg_attrdef"
                                         " ON (adrelid, adnum) = (attrelid, attnum)"
                                         " WHERE attrelid = $1 AND attgenerated <> ''",
                                         {target})) {
    generated[row.text(0)] = row.text(1);
  }

  std::vector<history::WantedColumn> wanted;
  std::string named;
  std::string result;
  for (const store::TargetColumn& column : store::columns_of(target)) {
    const std::string type = history::recorded_type(column.type);
    if (generated.contains(column.name) && pg::current_role() == pg::relation_owner(target)) {
      result += ", (" + generated.at(column.name) + ")::" + type;
      continue;
    }
    named += ", " + (column.name == mark ? "'0'::" + type : 'c' + std::to_string(wanted.size())) + " AS " +
             pg::quote_name(column.name);
    result += ", " + pg::quote_name(column.name);
    wanted.push_back({column.name, type});
  }
  return "SELECT _cdc_copies, _cdc_partial, _cdc_lossy" + result +
         " FROM (SELECT copies AS _cdc_copies, partial AS _cdc_partial, lossy AS _cdc_lossy" + named + " FROM (" +
         history::live_rows_sql(slices, wanted, by_key) + ") live) named";
}

constexpr const char* kReadRecordsInstead = "Read the column data of the history table, or name a later moment.";

// A cast to a column's later type can fail outright, and PostgreSQL's error then names no cause.
void explain_failed_cast(pg::Error& error, const std::string& target, const std::vector<history::Slice>& slices) {
  const auto was_altered = [](const history::Slice& slice) { return slice.track->layouts.size() > 1; };
  if (ERRCODE_TO_CATEGORY(error.sqlstate) != ERRCODE_DATA_EXCEPTION || error.hint == kReadRecordsInstead ||
      std::ranges::none_of(slices, was_altered)) {
    return;
  }
  error.message = "a retyped column of " + target + " cannot hold a value of that moment: " + error.message;
  error.hint = kReadRecordsInstead;
}

void require_exact_row(Oid target, std::span<const Datum> fields, std::span<const bool> nulls) {
  if (!nulls[2]) {
    const std::string column = pg::quote_name(values::varlena_bytes(fields[2]));
    throw pg::Error(ERRCODE_DATA_EXCEPTION,
                    "column " + column + " of " + pg::relation_name(target) + " cannot hold a value of that moment",
                    "Its type has changed since, and the value would be cut or rounded.", kReadRecordsInstead);
  }
  if (DatumGetBool(fields[1]) || DatumGetInt64(fields[0]) < 0) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "the history of " + pg::relation_name(target) + " has only part of a row at that moment",
                    "The binlog left out columns or changes, and the row was read from the source later.",
                    "Name a later moment. With binlog_row_image = FULL, every image is whole.");
  }
}

}  // namespace

void as_of(Oid target, const WantedMoment& wanted, std::span<const ColumnCondition> conditions, const RowVisitor& row) {
  const pg::AsRole caller(pg::current_role());
  const Oid history = history_of(target);
  require_privileges(history, {"SELECT"});
  const auto moment = parse_moment(wanted);
  const auto* time = std::get_if<TimestampTz>(&moment);
  const AppliedUntil applied = time != nullptr ? confirm_applied(target, *time) : AppliedUntil();
  const Recorded recorded(history);
  const std::vector<history::Slice> slices = time != nullptr
                                                 ? slices_at(recorded, *time, applied)
                                                 : slices_before(recorded, std::get<TransactionName>(moment));

  const auto lacks_rows = [&](const history::Slice& slice) {
    return catalog::may_lack_erased_rows(history, slice.last_id, time != nullptr ? *time : 0);
  };
  if (std::ranges::any_of(slices, lacks_rows)) {
    pg::warning("the result lacks rows of " + pg::relation_name(target) +
                " that have been erased, and may have been live then");
  }

  // Only now, so that times are read and shown in the caller's zone.
  const pg::AsOwner owner(history::reading_owner(*slices.front().track));
  history::use_stable_formats();
  std::vector<pg::Param> params;
  if (const auto keys = recorded_keys(target, slices, conditions)) {
    params.emplace_back(*keys);
    pg::set_scoped("enable_seqscan", "off");
  }
  const std::string name = pg::relation_name(target);
  try {
    pg::for_each(rows_sql(target, slices, !params.empty()), params,
                 [&](std::span<const Datum> fields, std::span<const bool> nulls) {
                   require_exact_row(target, fields, nulls);
                   for (std::int64_t copies = DatumGetInt64(fields[0]); copies > 0; --copies) {
                     row(fields.subspan(history::kFirstLiveValue), nulls.subspan(history::kFirstLiveValue));
                   }
                 });
  } catch (pg::Error& error) {
    explain_failed_cast(error, name, slices);
    throw;
  }

  // Each statement above saw the latest commits.
  if (catalog::tracks_of_history(history).at(0).purged_id != recorded.tables().front().track.purged_id) {
    throw pg::Error(ERRCODE_T_R_SERIALIZATION_FAILURE,
                    "history table " + pg::relation_name(history) + " was purged while it was read", "", "Try again.");
  }
}

}  // namespace cdc::recovery
