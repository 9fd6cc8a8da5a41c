// The target is read by SQL as the caller, so partitions and foreign tables need no care here.
#include "worker/inspect/verify_rows.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/store/identity.h"
#include "worker/values/allocator.h"
#include "worker/values/row_json.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/table.h>
#include <catalog/pg_type.h>
#include <common/hashfn.h>
#include <storage/itemptr.h>
#include <utils/rel.h>
#include <utils/rls.h>
}

namespace cdc::inspect {
namespace {

bool is_known(const binlog::Value& value) {
  return !std::holds_alternative<binlog::Absent>(value) && !std::holds_alternative<binlog::JsonPatch>(value);
}

std::vector<store::TargetColumn> read_columns(Relation target, std::span<const std::int16_t> numbers) {
  std::vector<store::TargetColumn> columns;
  for (const std::int16_t number : numbers) columns.push_back(store::read_column(target, number));
  return columns;
}

// The caller's search_path is in force, so all is qualified.
std::string select_live_rows(const catalog::Mapping& mapping, const store::TargetInfo& target) {
  std::string sql = "SELECT ";
  for (const store::TargetColumn& column : target.columns) sql += pg::quote_name(column.name) + ", ";
  sql += "ctid, xmin FROM " + pg::relation_name(mapping.target) + " WHERE true";
  for (std::size_t i = 0; i < target.constants; ++i) {
    sql += " AND " + pg::quote_name(target.columns[i].name) + "::pg_catalog.text OPERATOR(pg_catalog.=) $" +
           std::to_string(i + 1);
  }
  if (!mapping.deleted_column.empty()) {
    sql +=
        " AND (" + pg::quote_name(mapping.deleted_column) + "::pg_catalog.int4 OPERATOR(pg_catalog.<>) 0) IS NOT TRUE";
  }
  return sql;
}

std::uint64_t version_of(Datum ctid, Datum xmin) {
  const auto* tid = reinterpret_cast<const unsigned char*>(DatumGetPointer(ctid));
  return hash_bytes_extended(tid, sizeof(ItemPointerData), DatumGetTransactionId(xmin));
}

}  // namespace

void require_full_view(Oid target) {
  const std::string name = pg::relation_name(target);
  if (pg::call([&] { return pg_class_aclcheck(target, GetUserId(), ACL_SELECT); }) != ACLCHECK_OK) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for table " + name, {},
                    "Run: GRANT SELECT ON " + name + " TO " + pg::quoted_role(GetUserId()) + ";");
  }
  if (pg::call([&] { return check_enable_rls(target, InvalidOid, true); }) == RLS_ENABLED) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "row security hides rows of " + name + " from you",
                    "They would be reported as missing.", "Verify as a role that the policies do not apply to.");
  }
}

ComparedRows::ComparedRows(const catalog::Source& source, const catalog::Mapping& mapping, const schema::Table& table)
    : source_key_(schema::key_columns(table)), converter_(table) {
  Relation target = pg::call([&] { return table_open(mapping.target, AccessShareLock); });
  const transform::Projection& projection = projection_.emplace(source, mapping, table, target);
  whole_.columns = read_columns(target, projection.attributes());
  pg::call([&] { table_close(target, NoLock); });

  whole_.constants = projection.constants();
  keyed_ = whole_;
  keyed_.key.assign(projection.key().begin(), projection.key().end());
  if (whole_.constants > 0) constants_ = {source.name, schema::display(mapping.table)};
  select_ = select_live_rows(mapping, whole_);
}

ComparedRows::Image ComparedRows::image_of(const values::Row& row) {
  identity_.clear();
  row_.clear();
  store::append_identity(keyed_, row, identity_);
  if (has_key()) store::append_identity(whole_, row, row_);
  return {identity_, row_};
}

void ComparedRows::scan_target(const std::function<void(const Image&, std::uint64_t version)>& visit) {
  const std::size_t width = whole_.columns.size();
  pg::for_each(select_, {constants_.begin(), constants_.end()}, [&](auto values, auto nulls) {
    row_memory_.reset();
    const pg::InMemory in_row(row_memory_.get());
    const values::Row row = values::absent_row(width);
    for (std::size_t i = 0; i < width; ++i) {
      row.values[i] = values[i];
      row.cells[i] = nulls[i] ? values::Cell::kNull : values::Cell::kValue;
    }
    const Image image = image_of(row);
    // A foreign table has no xmin, and may have no ctid, so the values count too.
    const std::uint64_t tid = nulls[width] ? 0 : version_of(values[width], values[width + 1]);
    visit(image, (tid ^ std::hash<std::string_view>{}(image.row)) | 1);
  });
}

std::optional<ComparedRows::Image> ComparedRows::from_source(std::span<const binlog::Value> values) {
  row_memory_.reset();
  const pg::InMemory in_row(row_memory_.get());
  values::Row row;
  if (projection_->project(converter_.convert(values), row) != transform::Projection::Result::kRow) return std::nullopt;
  return image_of(row);
}

std::string ComparedRows::source_key(std::span<const binlog::Value> values) const {
  if (!has_key()) return {};
  std::vector<binlog::Value> key;
  for (const std::size_t column : source_key_) key.push_back(values[column]);
  return binlog::pack(key);
}

bool ComparedRows::can_identify(std::span<const binlog::Value> values) const {
  if (!has_key()) return is_whole_image(values);
  return std::all_of(source_key_.begin(), source_key_.end(), [&](std::size_t i) { return is_known(values[i]); });
}

std::optional<std::string_view> ComparedRows::identity_of(std::span<const binlog::Value> values) {
  assert(can_identify(values));
  if (!has_key()) {
    const std::optional<Image> image = from_source(values);
    return image ? std::optional(image->identity) : std::nullopt;
  }
  row_memory_.reset();
  const pg::InMemory in_row(row_memory_.get());
  identity_.clear();
  store::append_identity(keyed_, projection_->project_key(converter_.convert(values, source_key_)), identity_);
  return identity_;
}

Datum ComparedRows::json(const store::TargetInfo& target, std::string_view bytes) const {
  values::Row row = values::absent_row(target.columns.size());
  store::read_identity(target, bytes, row);
  std::vector<std::string> names;
  std::vector<Oid> types;
  for (const store::TargetColumn& column : target.columns) {
    names.push_back(column.name);
    types.push_back(column.type.oid);
  }
  for (std::size_t i = 0; i < constants_.size(); ++i) {
    types[i] = TEXTOID;
    row.values[i] = values::Allocator().varlena(constants_[i]);
    row.cells[i] = values::Cell::kValue;
  }
  return values::to_jsonb(names, types, row);
}

Datum ComparedRows::key_json(std::string_view identity) const { return json(keyed_, identity); }
Datum ComparedRows::row_json(std::string_view row) const { return json(whole_, row); }

bool is_whole_image(std::span<const binlog::Value> values) {
  return std::all_of(values.begin(), values.end(), is_known);
}

}  // namespace cdc::inspect
