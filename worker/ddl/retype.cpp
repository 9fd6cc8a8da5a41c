// Chooses a column's new type, which must hold the values of all shards, and converts the stored values to it.
#include "worker/ddl/retype.h"

#include <algorithm>

#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/setup/column_type.h"
#include "worker/setup/live_view.h"
#include "worker/setup/shard_columns.h"
#include "worker/setup/types.h"

// PostgreSQL's headers come last.
#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::ddl {
namespace {

using setup::common_type;
using setup::conversion;
using setup::same_family;
using values::PgType;

std::string type_changed(const Retype& change) {
  return "the type of column " + pg::quote_name(change.column) + " changed";
}

// Shards may get one ALTER at different times, and the column must hold the values of all.
PgType type_for_all_shards(const AlteredTarget& target, const Retype& change) {
  PgType type = change.after;
  for (const catalog::Mapping& shard : target.shards) {
    if (shard.dropped) continue;
    if (const auto other = setup::written_type(shard, change.column)) type = setup::holding_type(type, *other);
  }
  return type;
}

// False, with nothing done, if the rows do not allow it.
bool attempt(const std::function<bool()>& change) {
  try {
    bool done = false;
    pg::subtransaction([&] { done = change(); });
    return done;
  } catch (const pg::Error& error) {
    const int category = ERRCODE_TO_CATEGORY(error.sqlstate);
    if (category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION) throw;
    return false;
  }
}

// Converts to a type that does not hold every value of the old one. False, with the column unchanged, if a row that no
// resync can restore would lose its value.
bool convert(AlteredTarget& target, const Retype& change, PgType from, PgType to) {
  const std::string name = pg::quote_name(change.column);
  const std::string converted = conversion(name, from, to);
  const std::string kept = target.kept_rows();
  // CASE, so that the other rows are not converted.
  const std::string lossy =
      "CASE WHEN " + kept + " THEN " + conversion('(' + converted + ')', to, from) + " <> " + name + " END";
  if (!attempt([&] { return !target.any_row(lossy); })) return false;

  const auto convert_by = [&](const std::string& value) {
    return attempt([&] {
      setup::change_column_type(target.mapping, change.column, from, to, value);
      return true;
    });
  };
  if (convert_by(converted)) return true;
  target.resync = type_changed(change);
  if (!change.in_key) return convert_by("CASE WHEN " + kept + " THEN " + converted + " END");
  if (!target.emptied) throw NeedsEmptying{};
  return false;
}

}  // namespace

bool retype(AlteredTarget& target, const Retype& change) {
  const PgType present = target.column(change.column).value().type;
  const bool created = target.mapping.created;
  const bool follows =
      present == change.before || (created && (target.is_shared() || same_family(present, change.before)));
  const PgType wanted = follows ? type_for_all_shards(target, change) : change.after;
  // As text, 1.5 is not 1.50.
  if (!same_family(present, change.after) || !same_family(wanted, change.after)) {
    target.resync = type_changed(change);
  }
  // A type that the user chose is only ever widened.
  if (present == wanted || (!follows && !same_family(present, wanted))) return false;

  const PgType common =
      follows && target.is_shared() ? setup::holding_type(present, wanted) : common_type(present, wanted);
  if (follows && common != wanted) {
    if (convert(target, change, present, wanted)) return false;
    if (!target.is_shared() && (present.oid == BITOID || !same_family(present, wanted))) {
      // Users' views must go on reading the column that is written, not the one that is set aside.
      setup::without_live_view(target.mapping, {change.column}, [&] {
        target.set_aside(change.column);
        target.alter("ADD " + pg::quote_name(change.column) + ' ' + values::type_sql(wanted));
      });
      target.resync = type_changed(change);
      return true;
    }
    target.log("column " + pg::quote_name(change.column) + " is " + values::type_sql(common) + ", since " +
               values::type_sql(wanted) + " cannot hold the values of rows that the source table no longer has");
  }
  if (common != present) {
    setup::change_column_type(target.mapping, change.column, present, common,
                              conversion(pg::quote_name(change.column), present, common));
  }
  return false;
}

void narrow(AlteredTarget& target, const std::string& column, PgType written) {
  const Retype change{column, target.column(column).value().type, written};
  const PgType wanted = type_for_all_shards(target, change);
  if (wanted == change.before || !convert(target, change, change.before, wanted)) return;
  if (!setup::converts_exactly(written, change.before, wanted)) target.resync = type_changed(change);
}

}  // namespace cdc::ddl
