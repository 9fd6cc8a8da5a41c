// The values are checked by transform::Cast, as in the stream, and converted by the SQL of transform::StoredValues.
#include "worker/setup/convert_columns.h"

#include <algorithm>
#include <span>

#include "worker/catalog/enum_types.h"
#include "worker/catalog/events.h"
#include "worker/pg/owner.h"
#include "worker/pg/transaction.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/column_type.h"
#include "worker/setup/dependents.h"
#include "worker/setup/indexes.h"
#include "worker/setup/live_view.h"
#include "worker/setup/locks.h"
#include "worker/setup/rights.h"
#include "worker/setup/shard_columns.h"
#include "worker/setup/stored_keys.h"
#include "worker/setup/types.h"
#include "worker/transform/cast.h"
#include "worker/transform/cast_rules.h"
#include "worker/transform/expression.h"
#include "worker/transform/stored_values.h"
#include "worker/values/allocator.h"
#include "worker/values/time_zone.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
#include <parser/parse_coerce.h>
#include <utils/lsyscache.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;
using values::PgType;

PgType present_type(const Mapping& mapping, const std::string& column) {
  const auto columns = columns_of(mapping.target);
  const TargetColumn* found = find_exact(columns, column);
  if (found == nullptr) {
    throw pg::Error(ERRCODE_UNDEFINED_COLUMN,
                    "target table " + pg::relation_name(mapping.target) + " has no column " + pg::quote_name(column),
                    "", "Add the column again, or run mysql_cdc.resync on the table.");
  }
  return found->type;
}

// ALTER TABLE would keep the old type in the literals of indexes, constraints and defaults, such as WHERE state =
// 'open'. This drops those of the table that have one, and returns the statements that make them again.
std::vector<std::string> drop_users_of_type(const Mapping& mapping, Oid type) {
  std::vector<std::string> drops;
  std::vector<std::string> creates;
  for (const auto& row : pg::query(R"(
      WITH users AS (SELECT classid, objid FROM pg_depend WHERE refclassid = 'pg_type'::regclass
                     AND refobjid IN ($2::oid, (SELECT typarray FROM pg_type WHERE oid = $2)))
      SELECT 'DROP INDEX ' || c.oid::regclass, pg_get_indexdef(c.oid)
      FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      WHERE indrelid = $1 AND relkind = 'i' AND (c.tableoid, c.oid) IN (TABLE users)
      UNION ALL
      SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
             format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
      FROM pg_constraint WHERE conrelid = $1 AND (tableoid, oid) IN (TABLE users)
      UNION ALL
      SELECT format('ALTER TABLE %s ALTER %I DROP DEFAULT', adrelid::regclass, attname),
             format('ALTER TABLE %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname, pg_get_expr(adbin, adrelid))
      FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
      WHERE adrelid = $1 AND attgenerated = '' AND (d.tableoid, d.oid) IN (TABLE users))",
                                   {mapping.target, type})) {
    drops.push_back(row.text(0));
    creates.push_back(row.text(1));
  }
  run_as_owner(mapping, drops);
  return creates;
}

void alter_column_types(const Mapping& mapping, const std::vector<Conversion>& conversions) {
  const Oid owner = pg::relation_owner(mapping.target);
  for (const Conversion& conversion : conversions) drop_expression_indexes(mapping, conversion.column);
  std::string actions;
  std::vector<std::string> afterwards;
  for (const Conversion& conversion : conversions) {
    PgType to = conversion.to;
    if (const Oid from = present_type(mapping, conversion.column).oid;
        to == kOwnEnum && catalog::is_own_enum_type(from)) {
      for (std::string& sql : drop_users_of_type(mapping, from)) afterwards.push_back(std::move(sql));
      to = {replace_enum_type(from, owner, conversion.labels)};
    } else if (to == kOwnEnum) {
      to = {create_enum_type(enum_type_name(name_of(mapping.target), conversion.column), owner, conversion.labels)};
    }
    const std::string name = pg::quote_name(conversion.column);
    const std::string type = values::type_sql(to);
    actions += ", ALTER " + name + " TYPE " + type + " USING (" + conversion.value(name) + ")::" + type;
  }
  alter_target(mapping, actions.substr(2));
  run_as_owner(mapping, afterwards);
}

// A column of an imported foreign table that has the enum type of a target's column.
struct Borrower {
  Oid table;
  std::string column;
  std::string target_column;
};

std::vector<Borrower> borrowers_of(const Mapping& mapping, const std::vector<Conversion>& conversions) {
  std::vector<Borrower> borrowers;
  for (const Conversion& conversion : conversions) {
    const Oid type = present_type(mapping, conversion.column).oid;
    if (conversion.to != kOwnEnum || !catalog::is_own_enum_type(type)) continue;
    for (const auto& row : pg::query(R"(
        SELECT ftrelid, attname FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
          JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw JOIN pg_attribute ON attrelid = ftrelid
        WHERE fdwname = 'mysql_cdc' AND atttypid = $1 AND NOT attisdropped AND attinhcount = 0 AND NOT atthasdef)",
                                     {type})) {
      borrowers.push_back({row.oid(0), row.text(1), conversion.column});
    }
  }
  return borrowers;
}

// Runs `change`, which replaces enum types, and gives the borrowers the new ones. With the old they would lack later
// labels, and no longer compare with the target. A view may read both, so all views are dropped before the change.
void with_borrowers(const Mapping& mapping, std::span<const Borrower> borrowers, const std::function<void()>& change) {
  if (borrowers.empty()) return change();
  const Borrower& first = borrowers.front();
  without_dependents(first.table, {first.column}, {}, [&] {
    with_borrowers(mapping, borrowers.subspan(1), change);
    const std::string sql = "ALTER FOREIGN TABLE " + pg::relation_name(first.table) + " ALTER " +
                            pg::quote_name(first.column) + " TYPE " +
                            values::type_sql(present_type(mapping, first.target_column));
    // As when its owner has no right to name the type. That must not stop the source.
    if (const auto error = attempt([&] {
          const pg::AsRole role(pg::relation_owner(first.table));
          pg::execute(sql);
        })) {
      catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema,
                         "a foreign table keeps the former enum type (" + error->message + "); run: " + sql);
    }
  });
}

void require_values_fit(const Mapping& mapping, const std::string& column, const TargetColumns::Column& written,
                        const std::string& plain_value) {
  const pg::Memory memory{"mysql_cdc conversion check"};
  pg::Memory row_memory{"mysql_cdc converted value"};
  const pg::InMemory in_memory(memory.get());
  const pg::AsOwner owner(mapping.target);
  transform::Cast cast(*written.definition, written.wanted(), column, mapping.settings.time_zone);
  if (cast.changes_nothing()) return;
  cast.set_hint("Rows that are marked as deleted count too. To keep the column plain, add this to casts: \"" +
                transform::column_rule_key(mapping.table, written.definition->name) + "\": \"" +
                values::type_sql(written.type) + "\"");
  const bool is_varlena = pg::call([&] { return get_typlen(written.type.oid); }) == -1;
  pg::for_each(
      "SELECT " + plain_value + " FROM " + pg::relation_name(mapping.target), {},
      [&](std::span<const Datum> values, std::span<const bool> nulls) {
        row_memory.reset();
        const pg::InMemory in_row(row_memory.get());
        // Cast expects a value as the Converter makes it, with a full header and not toasted.
        cast.apply(is_varlena && !nulls[0] ? values::Allocator().varlena(values::varlena_bytes(values[0])) : values[0],
                   nulls[0]);
      });
}

// A column may be wider than the source's, for the sake of rows that the source no longer has.
void require_no_rounding(const Mapping& mapping, const std::string& column, PgType present, PgType plain,
                         const std::string& plain_value) {
  const auto is_number = [](PgType type) {
    return pg::call([&] { return TypeCategory(type.oid); }) == TYPCATEGORY_NUMERIC;
  };
  if (present == plain || !(same_family(present, plain) || (is_number(present) && is_number(plain)))) return;
  const std::string name = pg::quote_name(column);
  if (!has_row(mapping.target, conversion("(" + plain_value + ")", plain, present) + " <> " + name)) return;
  throw pg::Error(ERRCODE_DATA_EXCEPTION, "column " + name + " has values that would be cut or rounded",
                  "They do not fit " + values::type_sql(plain) + ", so the source no longer has their rows.",
                  "Remove those rows, for example with purge_deleted.");
}

}  // namespace

void convert_columns(const Mapping& mapping, const std::vector<Conversion>& conversions) {
  if (conversions.empty()) return;
  refuse_retype_of_foreign_rows(mapping.target, conversions.front().column, conversions.front().to);
  std::vector<std::string> names;
  for (const Conversion& conversion : conversions) names.push_back(conversion.column);
  // Before the indexes go, by which the key is known.
  for (const std::string& name : names) void_stored_keys(mapping, name);
  const transform::ExpressionScope scope(pg::current_role());
  without_live_view(mapping, names, [&] {
    with_borrowers(mapping, borrowers_of(mapping, conversions), [&] { alter_column_types(mapping, conversions); });
  });
  catalog::drop_unused_enum_types();
}

Conversion plan_conversion(const Mapping& mapping, const std::string& column, const TargetColumns::Column& written,
                           const std::string& old_zone) {
  require_may_alter(mapping);
  lock_for_ddl(mapping.target);  // so that the rows stay as they are checked
  const transform::ExpressionScope scope(pg::current_role());
  const PgType present = present_type(mapping, column);
  const PgType to = written.chosen == kOwnEnum ? written.type : written.wanted();
  const schema::Column& definition = written.definition.value();
  const std::string plain_value =
      transform::StoredValues{definition, present, old_zone}.to_plain(pg::quote_name(column));
  require_no_rounding(mapping, column, present, written.type, plain_value);

  Conversion conversion{
      column, written.wanted(), [=, zone = mapping.settings.time_zone](const std::string& value) {
        const std::string plain = transform::StoredValues{definition, present, old_zone}.to_plain(value);
        return transform::StoredValues{definition, to, zone}.from_plain(plain);
      }};
  if (written.chosen == kOwnEnum) {
    conversion.labels = labels_for(written);
    for (const ColumnWriter& other : other_writers(mapping, column)) {
      if (other.column.chosen == kOwnEnum)
        conversion.labels = merge_labels(conversion.labels, labels_for(other.column));
    }
    conversion.labels = with_labels_in_use(mapping, conversion.labels, plain_value);
  } else if (written.chosen) {
    require_values_fit(mapping, column, written, plain_value);
  }
  return conversion;
}

bool conversion_may_differ(const Mapping& mapping, const std::string& column, const TargetColumns::Column& written,
                           const std::string& old_zone) {
  const transform::StoredValues stored{written.definition.value(), present_type(mapping, column), old_zone};
  if (!stored.is_ambiguous()) return !stored.is_reversible();
  const transform::ExpressionScope scope(pg::current_role());
  return has_row(mapping.target, values::TimeZone(old_zone).skipped_time_sql(pg::quote_name(column)) + " IS NOT NULL");
}

void use_plain_type(const Mapping& mapping, const std::string& column, const TargetColumns::Column& written) {
  // Shards may have one chosen type and different plain ones. The widest of those takes the values of all.
  TargetColumns::Column plain = written;
  bool is_mixed = false;
  for (const ColumnWriter& other : other_writers(mapping, column)) {
    is_mixed = is_mixed || other.column.type != written.type;
    if (holding_type(plain.type, other.column.type) == other.column.type) plain = other.column;
  }
  plain.chosen.reset();
  const std::string& zone = mapping.settings.time_zone;
  if (is_mixed || conversion_may_differ(mapping, column, plain, zone)) {
    resync_target(mapping, "the type of column " + pg::quote_name(column) + " changed");
  }
  convert_columns(mapping, {plan_conversion(mapping, column, plain, zone)});
}

void use_chosen_type(const Mapping& mapping, const std::string& column, const TargetColumns::Column& written) {
  if (!written.chosen || present_type(mapping, column) != written.type) return;
  const auto agrees = [&](const ColumnWriter& other) {
    return other.shard.dropped || (other.column.chosen == written.chosen && other.column.type == written.type);
  };
  if (!std::ranges::all_of(other_writers(mapping, column), agrees)) return;
  const auto error = attempt(
      [&] { convert_columns(mapping, {plan_conversion(mapping, column, written, mapping.settings.time_zone)}); });
  if (!error) return;
  catalog::log_event(
      mapping.source, mapping.target, catalog::EventKind::kSchema,
      "column " + pg::quote_name(column) + " stays " + values::type_sql(written.type) + ": " + error->message);
}

}  // namespace cdc::setup
