// One statement finds the rows that go, and pairs them by key with those that come. Then come the deletes, the updates
// and the inserts, in that order, so that a user's unique index is freed of a value before another row takes it.
#include "worker/queries/bag_writer.h"

#include <utility>

#include "worker/pg/error.h"
#include "worker/queries/inputs.h"
#include "worker/store/relation_info.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/tuptable.h>
}

namespace cdc::queries {
namespace {

using catalog::OnDelete;

class BagWriter {
 public:
  BagWriter(Round& round, const BagTable& table, const Changes& changes, const Fields& fields)
      : round_(round), table_(table), changes_(changes), fields_(fields), reported_(table.relation) {
    for (const Value& field : fields) values_.push_back(field.sql);
    if (!store::is_observed(table.relation)) return;
    for (const store::TargetColumn& column : store::columns_of(table.relation))
      attributes_.push_back(column.number - 1);
  }

  std::int64_t write() {
    if (changes_.removed() == 0 && table_.is_current() == "true") {
      insert(changes_.name() + " p, generate_series(1, p.w)", changes_.added());
      return changes_.added();
    }
    pair_up();
    const std::string goes = "p.is_current AND NOT p.comes";
    const std::string stays = "p.tid IS NOT NULL AND p.comes";
    const std::string is_new = pairs_ + " p WHERE p.tid IS NULL";
    remove(goes, removed_);
    if (!try_update(stays)) {
      remove(stays, updated_);
      insert(pairs_ + " p WHERE " + stays, updated_);
    }
    insert(is_new, inserted_);
    return removed_ + updated_ + inserted_;
  }

 private:
  std::string candidates() const {
    const std::string find = "SELECT ctid FROM " + table_.name + " t WHERE t._cdc_key = d._cdc_key AND ";
    const std::vector<std::string> values(values_.begin() + 1, values_.end());
    std::string sql = "SELECT t.ctid AS tid, true AS is_current, d._cdc_key FROM " + changes_.name() + " d, LATERAL (" +
                      find + table_.is_current() + " AND record_image_eq(ROW(" + list(table_.columns, "t.") +
                      "), ROW(" + list(values, "d.") + ")) LIMIT greatest(-d.w, 0)) t WHERE d.w < 0";
    if (table_.is_current() == "true") return sql;
    // A key that returns revives its marked or kept row.
    return sql + " UNION ALL SELECT t.ctid, false, d._cdc_key FROM (SELECT _cdc_key, sum(w) AS w FROM " +
           changes_.name() + " GROUP BY 1 HAVING sum(w) > 0) d, LATERAL (" + find + "NOT (" + table_.is_current() +
           ") LIMIT d.w) t";
  }

  void pair_up() {
    const ColumnType flag = make_type(BOOLOID);
    Fields fields{{"tid", make_type(TIDOID)}, {"is_current", flag}, {"comes", flag}, {"place", make_type(INT8OID)}};
    fields.insert(fields.end(), fields_.begin(), fields_.end());
    pairs_ = changes_.name() + "_pairs";
    Changes& pairs = round_.new_changes(pairs_, fields);
    std::int64_t found = 0;
    const std::string sql =
        "SELECT 1::bigint, tid, is_current, n.w IS NOT NULL, place" + more(values_, "n.") +
        " FROM (SELECT *, row_number() OVER (PARTITION BY _cdc_key ORDER BY is_current DESC) AS place FROM (" +
        candidates() + ") o) o FULL JOIN (SELECT d.*, row_number() OVER (PARTITION BY _cdc_key) AS place FROM " +
        changes_.name() + " d, generate_series(1, d.w)) n USING (_cdc_key, place)";
    round_.run({sql, Moment::kNow}, [&](TupleTableSlot* slot) {
      pairs.add(slot);  // which has read all attributes
      const bool exists = !slot->tts_isnull[1];
      found += exists && DatumGetBool(slot->tts_values[2]) ? 1 : 0;
      ++(!exists ? inserted_ : DatumGetBool(slot->tts_values[3]) ? updated_ : removed_);
    });
    pairs.finish();
    if (found != changes_.removed()) raise_out_of_step(table_.name + " lacks a row that it should have");
  }

  void report(TupleTableSlot* before, TupleTableSlot* after) const {
    pg::call([&] { store::report_write(table_.relation, attributes_, before, after); });
  }

  // For an UPDATE or DELETE of the table as `t`, joined with `pairs`.
  void change(const std::string& statement, const std::string& which, std::int64_t rows, bool keeps_rows) {
    if (rows == 0) return;
    const std::string pairs = pairs_ + " p WHERE t.ctid = p.tid AND " + which;
    if (!attributes_.empty()) {
      round_.run({"SELECT t.* FROM " + table_.name + " t, " + pairs, Moment::kNow},
                 [&](TupleTableSlot* slot) { report(slot, nullptr); });
    }
    execute(statement + " " + pairs, rows, keeps_rows);
  }

  void execute(const std::string& sql, std::int64_t rows, bool makes_rows) {
    const std::uint64_t written =
        round_.run({sql + (makes_rows && !attributes_.empty() ? " RETURNING t.*" : ""), Moment::kNow},
                   [&](TupleTableSlot* slot) { report(nullptr, slot); });
    if (std::cmp_not_equal(written, rows))
      raise_out_of_step("a trigger or another session changed a row of " + table_.name);
  }

  void remove(const std::string& which, std::int64_t rows) {
    if (table_.on_delete == OnDelete::kHard)
      return change("DELETE FROM " + table_.name + " t USING", which, rows, false);
    const std::string marks = table_.on_delete == OnDelete::kSoft
                                  ? table_.deleted + " = true, " + table_.deleted_at + " = now()"
                                  : std::string(kKeptColumn) + " = true";
    change("UPDATE " + table_.name + " t SET " + marks + " FROM", which, rows, true);
  }

  // False if rows swap the values of a unique index, which an UPDATE checks row by row.
  bool try_update(const std::string& which) {
    std::vector<std::string> settings;
    for (std::size_t i = 0; i < table_.columns.size(); ++i)
      settings.push_back(table_.columns[i] + " = p." + values_[i + 1]);
    if (!table_.deleted.empty()) settings.push_back(table_.deleted + " = false, " + table_.deleted_at + " = NULL");
    if (table_.has_kept) settings.push_back(std::string(kKeptColumn) + " = false");
    if (settings.empty()) settings.emplace_back("_cdc_key = p._cdc_key");
    const auto update = [&] {
      change("UPDATE " + table_.name + " t SET " + list(settings) + " FROM", which, updated_, true);
    };
    // Observers could not be told of a rollback, so for them the rows are deleted and inserted from the start.
    if (!table_.has_unique || table_.on_delete != OnDelete::kHard || updated_ < 2) return update(), true;
    if (!attributes_.empty()) return false;
    try {
      pg::subtransaction(update);
      return true;
    } catch (const pg::Error& error) {
      if (error.sqlstate != ERRCODE_UNIQUE_VIOLATION) throw;
      return false;
    }
  }

  void insert(const std::string& from, std::int64_t rows) {
    if (rows == 0) return;
    execute("INSERT INTO " + table_.name + " AS t (_cdc_key" + more(table_.columns) + ") SELECT " +
                list(values_, "p.") + " FROM " + from,
            rows, true);
  }

  Round& round_;
  const BagTable& table_;
  const Changes& changes_;
  const Fields& fields_;
  const store::ReportedStatements reported_;
  const ByIndex by_index_;
  std::vector<std::string> values_;  // the names of the fields
  std::vector<int> attributes_;      // of `t.*`; empty unless the table is observed
  std::string pairs_;
  std::int64_t removed_ = 0;
  std::int64_t updated_ = 0;
  std::int64_t inserted_ = 0;
};

}  // namespace

std::string BagTable::is_current() const {
  std::vector<std::string> conditions;
  if (!deleted.empty()) conditions.push_back("NOT t." + deleted);
  if (has_kept) conditions.push_back(std::string("NOT t.") + kKeptColumn);
  return all_of(conditions);
}

Fields with_key(Fields fields) {
  fields.insert(fields.begin(), {kKeyColumn, make_type(INT8OID)});
  return fields;
}

std::int64_t write_changes(Round& round, const BagTable& table, const Changes& changes, const Fields& fields) {
  return changes.size() == 0 ? 0 : BagWriter(round, table, changes, fields).write();
}

}  // namespace cdc::queries
