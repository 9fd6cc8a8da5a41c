// A user's own target may bring columns that serve as marks: a boolean or integer flag, and a timestamp.
#include "worker/setup/marks.h"

#include <algorithm>

#include "worker/catalog/owned.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/setup/live_view.h"
#include "worker/setup/names.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;

constexpr const char* kDeleted = "is_deleted";
constexpr const char* kDeletedAt = "deleted_at";
constexpr const char* kNameThem = "Choose other names with deleted_column and deleted_at_column.";

bool fits_flag(Oid type) { return type == BOOLOID || type == INT2OID || type == INT4OID || type == INT8OID; }
bool fits_time(Oid type) { return type == TIMESTAMPTZOID || type == TIMESTAMPOID; }

bool is_written(const std::vector<std::string>& written, const std::string& name) {
  return std::ranges::any_of(written, [&](const auto& column) {
    return values::natural_name(column, true) == values::natural_name(name, true);
  });
}

// A created target keeps the values of a column that the source has dropped, and they must not turn into marks.
bool holds_old_data(const Mapping& mapping, const TargetColumn* column, bool (*fits)(Oid)) {
  if (!mapping.created || column == nullptr) return false;
  if (!fits(column->type.oid)) return true;
  return has_row(mapping.target, pg::quote_name(column->name) + "::text NOT IN ('false', '0')");
}

MarkNames choose_names(const Mapping& mapping, MarkNames names, const std::vector<std::string>& written,
                       const std::vector<TargetColumn>& columns) {
  const auto taken = [&](const char* name, bool (*fits)(Oid)) {
    return is_written(written, name) || holds_old_data(mapping, find_exact(columns, name), fits);
  };
  const bool clash = (names.deleted.empty() && taken(kDeleted, fits_flag)) ||
                     (names.deleted_at.empty() && taken(kDeletedAt, fits_time));
  const bool other = clash || (find_exact(columns, kOtherDeleted) != nullptr && !is_written(written, kOtherDeleted));
  // A source that is itself fed by this extension has the other names too.
  const auto unwritten = [&](const char* name) {
    for (int n = 1;; ++n) {
      if (std::string candidate = numbered({"", name}, "", n).name; !is_written(written, candidate)) return candidate;
    }
  };
  if (names.deleted.empty()) names.deleted = other ? unwritten(kOtherDeleted) : kDeleted;
  if (names.deleted_at.empty()) names.deleted_at = other ? unwritten(kOtherDeletedAt) : kDeletedAt;
  if (clash) {
    pg::notice("the marks of " + pg::relation_name(mapping.target) + " are " + pg::quote_name(names.deleted) + " and " +
                   pg::quote_name(names.deleted_at) + ", since the source has a column is_deleted or deleted_at",
               kNameThem);
  }
  return names;
}

void require_free(const Mapping& mapping, const MarkNames& names, const std::vector<std::string>& written) {
  if (names.deleted == names.deleted_at) {
    throw pg::Error(ERRCODE_DUPLICATE_COLUMN, "both marks would be named " + pg::quote_name(names.deleted), "",
                    kNameThem);
  }
  for (const auto& name : {names.deleted, names.deleted_at}) {
    if (!is_written(written, name)) continue;
    throw pg::Error(ERRCODE_DUPLICATE_COLUMN,
                    "column " + pg::quote_name(name) + " of " + pg::relation_name(mapping.target) +
                        " is written from the source, and cannot be a mark",
                    "A source column is never merged with a mark.", kNameThem);
  }
}

void require_fit(const Mapping& mapping, const TargetColumn& column, bool fits, const std::string& expected) {
  if (fits && !column.generated) return;
  throw pg::Error(
      ERRCODE_DATATYPE_MISMATCH,
      "column " + pg::quote_name(column.name) + " of " + pg::relation_name(mapping.target) + " cannot be a mark",
      "Expected " + expected + ", but it is " + (column.generated ? "generated" : values::type_sql(column.type)) + ".",
      kNameThem);
}

void add_marks(Mapping& mapping, const MarkNames& wanted, const std::vector<std::string>& written) {
  const auto columns = columns_of(mapping.target);
  const MarkNames names = choose_names(mapping, wanted, written, columns);
  require_free(mapping, names, written);
  if (const auto* own = find_exact(columns, names.deleted)) {
    require_fit(mapping, *own, fits_flag(own->type.oid), "boolean or an integer");
  } else {
    alter_target(mapping, "ADD " + pg::quote_name(names.deleted) + " boolean NOT NULL DEFAULT false");
  }
  if (const auto* own = find_exact(columns, names.deleted_at)) {
    require_fit(mapping, *own, fits_time(own->type.oid), "timestamptz or timestamp");
  } else {
    alter_target(mapping, "ADD " + pg::quote_name(names.deleted_at) + " timestamptz");
  }
  mapping.deleted_column = names.deleted;
  mapping.deleted_at_column = names.deleted_at;
  catalog::record_owned(mapping);
  ensure_live_view(mapping);
}

void rename_mark(const Mapping& mapping, std::string& name, const std::string& new_name) {
  if (new_name == name) return;
  const auto columns = columns_of(mapping.target);
  // The user may have renamed the column by hand already.
  const bool done = find_exact(columns, name) == nullptr;
  if (!done && find_exact(columns, new_name) != nullptr) {
    throw pg::Error(
        ERRCODE_DUPLICATE_COLUMN,
        "target table " + pg::relation_name(mapping.target) + " already has a column " + pg::quote_name(new_name), "",
        kNameThem);
  }
  if (!done || find_exact(columns, new_name) == nullptr) {
    alter_target(mapping, "RENAME " + pg::quote_name(name) + " TO " + pg::quote_name(new_name));
  }
  name = new_name;
}

}  // namespace

void ensure_marks(Mapping& mapping, const MarkNames& wanted, const std::vector<std::string>& written) {
  if (mapping.deleted_column.empty()) return add_marks(mapping, wanted, written);
  const MarkNames names{wanted.deleted.empty() ? mapping.deleted_column : wanted.deleted,
                        wanted.deleted_at.empty() ? mapping.deleted_at_column : wanted.deleted_at};
  if (!wanted.deleted.empty() || !wanted.deleted_at.empty()) require_free(mapping, names, written);
  rename_mark(mapping, mapping.deleted_column, names.deleted);
  rename_mark(mapping, mapping.deleted_at_column, names.deleted_at);
  catalog::record_owned(mapping);
  refresh_live_view(mapping);
}

MarkNames usable_marks(const Mapping& mapping, MarkNames wanted) {
  if (mapping.is_explicit()) return wanted;
  std::vector<std::string> written;
  for (const auto& pair : mapping.columns) written.push_back(pair.target);
  if (is_written(written, wanted.deleted)) wanted.deleted.clear();
  if (is_written(written, wanted.deleted_at)) wanted.deleted_at.clear();
  return wanted;
}

MarkNames leftover_marks(Oid target, const std::vector<std::string>& written) {
  const auto columns = columns_of(target);
  const catalog::Owned owned = catalog::owned_objects(target);
  const auto is_left = [&](const std::string& name) {
    return find_exact(columns, name) != nullptr && !is_written(written, name);
  };
  if (is_left(owned.deleted_column) && is_left(owned.deleted_at_column)) {
    return {owned.deleted_column, owned.deleted_at_column};
  }
  // With no record, or after a user has renamed a mark, the live view still tells.
  const Oid view = catalog::find_live_view(target);
  if (view == InvalidOid) return {};
  // The view depends on every column but the timestamp, and shows all of those but the flag. Columns that were added
  // after the view come later than the timestamp.
  const auto read = pg::query(R"(
      SELECT ARRAY(SELECT attname::text FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
                   WHERE classid = r.tableoid AND objid = r.oid AND refobjid = $2)
      FROM pg_rewrite r WHERE ev_class = $1)",
                              {view, target})
                        .at(0)
                        .texts(0);
  const auto shown = columns_of(view);
  std::vector<std::string> flags;
  std::string time;
  for (const auto& column : columns) {
    if (is_written(written, column.name) || find_exact(shown, column.name) != nullptr) continue;
    const bool is_read = std::ranges::count(read, column.name) > 0;
    if (is_read && fits_flag(column.type.oid)) flags.push_back(column.name);
    if (!is_read && fits_time(column.type.oid) && time.empty()) time = column.name;
  }
  // A column that was renamed by hand is no longer shown under its name either.
  if (flags.size() > 1)
    std::erase_if(flags, [](const auto& name) { return name != kDeleted && name != kOtherDeleted; });
  return flags.size() == 1 ? MarkNames{flags.front(), time} : MarkNames{};
}

std::string is_marked_sql(const Mapping& mapping) {
  const auto columns = columns_of(mapping.target);
  const auto* flag = find_exact(columns, mapping.deleted_column);
  const std::string name = pg::quote_name(mapping.deleted_column);
  return flag == nullptr || flag->type.oid == BOOLOID ? name : "(" + name + " OPERATOR(pg_catalog.<>) 0)";
}

std::string own_rows_sql(const Mapping& mapping) {
  if (!mapping.shares_target()) return "true";
  return catalog::shard_condition(catalog::find_source(mapping.source).value().name, mapping.table);
}

std::string live_rows_sql(const Mapping& mapping) {
  return own_rows_sql(mapping) +
         (mapping.deleted_column.empty() ? "" : " AND " + is_marked_sql(mapping) + " IS NOT TRUE");
}

}  // namespace cdc::setup
