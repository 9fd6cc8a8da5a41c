// Makes sure that a target's live rows fit a new key, and gets the other rows that do not out of its way.
#include "worker/ddl/key.h"

#include "worker/setup/former_columns.h"
#include "worker/values/types.h"

namespace cdc::ddl {

void require_live_rows_fit(const AlteredTarget& target, const std::vector<std::string>& key) {
  if (key.empty() || target.emptied || target.mapping.on_delete == catalog::OnDelete::kIgnore) return;
  const std::string columns = setup::column_list(key);
  if (target.any_row("EXISTS (SELECT FROM " + target.name() + " WHERE " + target.live_rows() + " GROUP BY " + columns +
                     " HAVING count(*) > 1 OR num_nulls(" + columns + ") > 0)")) {
    throw NeedsEmptying{};
  }
}

void make_room_for_key(AlteredTarget& target, const std::vector<std::string>& key) {
  if (key.empty()) return;
  const std::string columns = setup::column_list(key);
  // Under `ignore` nothing tells the live row from the kept ones, so all get NULL, and a resync inserts the live one
  // again.
  const bool ignores = target.mapping.on_delete == catalog::OnDelete::kIgnore;
  const std::string marked = target.mapping.deleted_column.empty()
                                 ? ""
                                 : " ORDER BY " + pg::quote_name(target.mapping.deleted_column) + " NULLS FIRST";
  const std::string rank = ignores ? "count(*) OVER (PARTITION BY " + columns + ')'
                                   : "row_number() OVER (PARTITION BY " + columns + marked + ')';
  const std::string repeated = "(tableoid, ctid) IN (SELECT t, c FROM (SELECT tableoid, ctid, " + rank + " FROM " +
                               target.name() + " WHERE " + target.own_rows() + " AND num_nulls(" + columns +
                               ") = 0) ranked (t, c, rank) WHERE rank > 1)";
  if (!target.any_row(repeated)) return;

  for (const setup::TargetIndex& index : setup::indexes_of(target.mapping.target)) {
    if (index.primary) target.alter("DROP CONSTRAINT " + pg::quote_name(index.constraint));
  }
  const std::string last = pg::quote_name(key.back());
  const std::string spare = pg::quote_name(setup::new_former_column(target.mapping.target, key.back()));
  target.alter("ALTER " + last + " DROP NOT NULL, ADD " + spare + ' ' +
               values::type_sql(target.column(key.back()).value().type));
  target.execute("UPDATE " + target.name() + " SET " + spare + " = " + last + ", " + last + " = NULL WHERE " +
                 repeated);
  target.log("rows that the source no longer has would repeat the new key, so their " + last + " is now in " + spare);
  if (ignores) target.resync = "the key changed";
}

}  // namespace cdc::ddl
