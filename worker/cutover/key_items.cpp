// Unique keys, other indexes and foreign keys.
#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/jobs.h"
#include "worker/catalog/upkeep.h"
#include "worker/cutover/indexes.h"
#include "worker/cutover/plan.h"
#include "worker/pg/role.h"
#include "worker/precheck/checks.h"
#include "worker/precheck/parking.h"
#include "worker/schema/text.h"
#include "worker/setup/marks.h"

namespace cdc::cutover {
namespace {

using IndexKind = schema::Index::Kind;
using Texts = std::vector<std::string>;

// A B-tree entry holds 2,704 bytes, and an index that refused a row would stop the stream.
constexpr std::uint64_t kWidestKey = 2600;
constexpr std::uint64_t kDigestBytes = 40;
constexpr std::uint64_t kBytesPerCharacter = 4;
constexpr std::uint64_t kBytesPerFoldedCharacter = 9;  // a Hangul syllable folds to three letters

std::string joined(const Texts& texts, const std::string& separator) {
  std::string result;
  for (const std::string& text : texts) result += (result.empty() ? "" : separator) + text;
  return result;
}

const schema::Column& source_column(const Table& table, const std::string& name) {
  return table.source.columns.at(schema::find_column(table.source, name).value());
}

std::uint64_t most_bytes(const Table& table, const schema::IndexPart& part, std::uint64_t per_character) {
  if (part.column.empty()) return kWidestKey + 1;
  const schema::Column& column = source_column(table, part.column);
  std::uint64_t length = part.prefix != 0 ? part.prefix : column.length;
  for (const std::string& label : column.labels)
    length =
        column.type == schema::Type::kSet ? length + label.size() + 8 : std::max<std::uint64_t>(length, label.size());
  if (column.type >= schema::Type::kJson && column.type <= schema::Type::kGeometry) return kWidestKey + 1;
  if (column.type < schema::Type::kChar) return kDigestBytes;
  return 16 + length * (column.charset.empty() || !column.labels.empty() ? 1 : per_character);
}

// The target's columns, if a plain index on them can hold every row.
std::optional<Texts> plain_columns(const Table& table, const std::vector<schema::IndexPart>& parts) {
  Texts names;
  std::uint64_t bytes = 0;
  for (const schema::IndexPart& part : parts) {
    if (part.column.empty()) return std::nullopt;
    names.push_back(table.column(part.column).name);
    bytes += most_bytes(table, {.column = part.column}, kBytesPerCharacter);
  }
  return bytes <= kWidestKey ? std::optional(names) : std::nullopt;
}

std::string live(const Table& table, const std::string& alias) {
  if (table.is_marked.empty()) return "true";
  return alias + "." + pg::quote_name(table.mapping.deleted_column) + "::integer <> 0 IS NOT TRUE";
}

struct Key {
  Texts parts;
  Texts operators;
  bool may_raise = false;
};

Key plain_key(const Table& table, const schema::Index& index, const std::string& prefix) {
  Key key;
  for (const schema::IndexPart& part : index.parts) {
    const Column& column = table.column(part.column);
    key.parts.push_back(prefix + column.sql());
    key.operators.push_back(precheck::equality_operator(column.type));
  }
  return key;
}

// With prefixes and collations. If the key may be too wide, a digest stands for each long string.
Key mysql_key(const Table& table, const schema::Index& index, const translate::Context& context) {
  std::vector<translate::KeyPart> parts;
  std::vector<std::uint64_t> bytes;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < index.parts.size(); ++i) {
    const schema::IndexPart& part = index.parts[i];
    if (part.column.empty() && !table.clauses.key_parts.contains(index.name))
      throw schema::Error("it is hidden from the account");
    parts.push_back(translate::key_part(
        part.column.empty() ? table.clauses.key_parts.at(index.name).at(i) : schema::quote(part.column), part.prefix,
        context));
    if (!parts.back().key.immutable) throw schema::Error("its value depends on the session's time zone");
    bytes.push_back(parts.back().is_string ? most_bytes(table, part, kBytesPerFoldedCharacter) : kDigestBytes);
    total += bytes.back();
  }
  Key key;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::string sql = parts[i].key.sql;
    const std::string& column = index.parts[i].column;
    if (total > kWidestKey && bytes[i] > kWidestKey / parts.size()) {
      sql = parts[i].is_binary ? "sha256(" + sql + ")"
                               : "sha256(decode(replace(" + sql + R"(, E'\\', E'\\\\'), 'escape')))";
    }
    key.parts.push_back(sql);
    key.operators.push_back(
        parts[i].is_string || column.empty() ? "=" : precheck::equality_operator(table.column(column).type));
    key.may_raise = key.may_raise || parts[i].key.may_raise;
  }
  return key;
}

catalog::RowCheck duplicates_check(const Table& table, const Key& own, const Key& other) {
  Texts same;
  for (std::size_t i = 0; i < own.parts.size(); ++i)
    same.push_back(other.parts[i] + " " + own.operators[i] + " " + own.parts[i]);
  const std::string rows = precheck::rows_of(table.oid());
  const std::string key = joined(own.parts, ", ");
  Texts names;
  for (std::size_t i = 0; i < own.parts.size(); ++i) names.push_back("k" + std::to_string(i));
  const std::string list = joined(names, ", ");
  // OFFSET keeps the planner to one index lookup for each row, and the scan to computing each key once.
  return {.target = table.oid(),
          .condition = live(table, "t") + " AND EXISTS (SELECT FROM " + rows + " u WHERE " + joined(same, " AND ") +
                       " AND u.ctid <> t.ctid AND " + live(table, "u") + " OFFSET 0)",
          .scan = "SELECT rel, place FROM (SELECT rel, place, count(*) OVER (PARTITION BY " + list +
                  ") AS n FROM (SELECT t.tableoid, t.ctid, " + key + " FROM " + rows + " t WHERE " + live(table, "t") +
                  " OFFSET 0) keys (rel, place, " + list + ") WHERE num_nulls(" + list + ") = 0) counted WHERE n > 1"};
}

bool has_unique_on(const Table& table, const Texts& columns) {
  return std::ranges::any_of(table.indexes, [&](const setup::TargetIndex& index) {
    return index.finds_one_row && std::ranges::is_permutation(index.columns, columns);
  });
}

bool has_partition_key(const Table& table, const Texts& columns) {
  return pg::query(
             "SELECT FROM pg_partition_tree($1::oid) JOIN pg_partitioned_table ON partrelid = relid, unnest(partattrs) "
             "number"
             " WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = relid AND attnum = number AND attname = ANY "
             "($2::name[]))",
             {table.oid(), columns})
      .empty();
}

// A key on text gets two indexes: one that refuses what MySQL refuses, and a plain one for lookups, foreign keys and
// ON CONFLICT.
void fill_unique(Plan& plan, Item& item, const schema::Index& index) {
  const Table& table = *item.table;
  const std::string base = table.relation.name + "_" + (index.kind == IndexKind::kPrimary ? "pkey" : index.name);
  const std::optional<Texts> columns = plain_columns(table, index.parts);
  const Key key = mysql_key(table, index, plan.context_for_ddl(table));
  const bool is_plain = columns && key.parts == plain_key(table, index, "").parts;
  if (table.is_partitioned && (!is_plain || !has_partition_key(table, *columns))) {
    throw schema::Error(
        "a unique index on a partitioned table must be on plain columns, and include the partition key");
  }
  if (columns && !has_unique_on(table, *columns)) {
    item.indexes.push_back(
        {plan.new_schema_name(table, base, "_key"), "(" + setup::column_list(*columns) + ")", true, true});
    item.checks.push_back(duplicates_check(table, plain_key(table, index, "t."), plain_key(table, index, "u.")));
  }
  const std::string definition = "((" + joined(key.parts, "), (") + "))";
  if (!is_plain && !find_index(plan, table, definition).is_unique) {
    item.indexes.push_back({plan.new_schema_name(table, base, "_mysql_key"), definition, true, false, key.may_raise});
    item.checks.push_back(duplicates_check(table, mysql_key(table, index, plan.context_for_query(table, "t")),
                                           mysql_key(table, index, plan.context_for_query(table, "u"))));
  }
  if (key.may_raise) item.detail = "Its expression may raise an error, so cut_over itself builds the index.";
  if (item.indexes.empty()) item.status = Status::kDone;
  item.offence = "the same key as another row";
  for (const schema::IndexPart& part : index.parts) {
    if (!part.column.empty()) item.shown.push_back(table.column(part.column).sql());
  }
}

void add_unique(Plan& plan, const Table& table, const schema::Index& index) {
  const bool is_primary = index.kind == IndexKind::kPrimary;
  plan.add(table, Kind::kUnique, is_primary ? table.relation.name + "_pkey" : index.name,
           [&](Item& item) { fill_unique(plan, item, index); });
  // A primary key that the mirror has had all along is no news.
  if (is_primary && plan.items.back().status == Status::kDone) plan.items.pop_back();
}

void fill_index(Plan& plan, Item& item, const schema::Index& index) {
  const Table& table = *item.table;
  const std::vector<catalog::OwnedIndex> copies = catalog::owned_indexes(table.oid());
  const auto copy = std::ranges::find(copies, index.name, &catalog::OwnedIndex::source_index);
  if (copy != copies.end()) {
    const std::vector<catalog::Job> jobs = catalog::target_jobs(table.oid());
    const auto job = std::ranges::find(jobs, copy->name, &catalog::Job::name);
    if (job != jobs.end() && !job->failure.empty())
      throw schema::Error("its copy could not be built (" + job->failure + ")");
    item.status = job == jobs.end() ? Status::kDone : Status::kTodo;
    item.detail = "Its copy is " + pg::quote_name(copy->name) + ".";
    return;
  }
  if (table.mapping.settings.copy_indexes.value_or(false) && !table.trouble.empty()) {
    item.detail = "It is copied after the rows.";
    return;
  }
  const std::optional<Texts> columns =
      index.kind == IndexKind::kPlain ? plain_columns(table, index.parts) : std::nullopt;
  if (!columns) {
    throw schema::Error(table.mapping.settings.copy_indexes.value_or(false)
                            ? "mysql_cdc.events says why it is not copied"
                            : "it needs alter_table() with copy_indexes => true");
  }
  if (has_index_on(table, *columns)) {
    item.status = Status::kDone;
    return;
  }
  item.indexes.push_back({plan.new_schema_name(table, table.relation.name + "_" + index.name, "_idx"),
                          "(" + setup::column_list(*columns) + ")"});
}

// Of a parent's several targets, one in the child's schema goes first.
const Table& parent_of(const Plan& plan, const Table& child, const schema::ForeignKey& key) {
  if (key.parent == child.source.name) return child;
  const Table* found = nullptr;
  for (const Table& table : plan.tables) {
    if (table.source.name != key.parent || !table.unfit.empty()) continue;
    if (table.relation.schema == child.relation.schema) return table;
    if (found == nullptr) found = &table;
  }
  if (found == nullptr)
    throw schema::Error("its parent, " + schema::display(key.parent) + ", has no target that is cut over");
  return *found;
}

// InnoDB also lets a foreign key refer to a part of a key, or to columns that are not unique.
void require_unique_parent(const Table& parent, const Texts& columns) {
  const auto becomes_it = [&](const schema::Index& index) {
    if ((index.kind != IndexKind::kPrimary && index.kind != IndexKind::kUnique) || index.parts.size() != columns.size())
      return false;
    const bool is_written =
        std::ranges::all_of(index.parts, [&](const auto& part) { return parent.columns.contains(part.column); });
    const std::optional<Texts> own = is_written ? plain_columns(parent, index.parts) : std::nullopt;
    return own && std::ranges::is_permutation(*own, columns);
  };
  const bool has_it = !pg::query(
                           "SELECT FROM pg_index WHERE indrelid = $1 AND indisunique AND indimmediate AND indisvalid "
                           "AND indpred IS NULL AND indexprs IS NULL"
                           " AND indnkeyatts = cardinality($2::name[]) AND $2 <@ ARRAY(SELECT attname FROM "
                           "pg_attribute WHERE attrelid = $1"
                           " AND attnum = ANY (indkey[:indnkeyatts - 1]))",
                           {parent.oid(), columns})
                           .empty();
  if (has_it || (!parent.is_partitioned && std::ranges::any_of(parent.source.indexes, becomes_it))) return;
  throw schema::Error("PostgreSQL needs a unique index on just (" + setup::column_list(columns) + ") of " +
                      parent.name);
}

bool can_refer(const Column& child, const Column& parent) {
  const auto is_integer = [](const Column& column) {
    return column.stored.type.starts_with("int") && column.stored.type.size() == 4;
  };
  const auto is_string = [](const Column& column) {
    return column.stored.type == "text" || column.stored.type == "varchar";
  };
  return child.type == parent.type || (is_integer(child) && (is_integer(parent) || parent.stored.type == "numeric")) ||
         (child.is_text() && is_string(parent));
}

std::string action_sql(schema::Action action) {
  return action == schema::Action::kCascade ? "CASCADE" : action == schema::Action::kSetNull ? "SET NULL" : "RESTRICT";
}

// The definition of one that the user has given the target, or empty. The stream does not enforce it, so its rows are
// checked too.
std::string own_foreign_key(const Table& table, const Table& parent, const Texts& columns) {
  const auto rows = pg::query(R"(
      SELECT pg_get_constraintdef(oid) FROM pg_constraint
      WHERE conrelid = $1 AND contype = 'f' AND confrelid = $2 AND $3::name[] = ARRAY(
        SELECT attname FROM unnest(conkey) WITH ORDINALITY k (number, place)
        JOIN pg_attribute ON attrelid = $1 AND attnum = number ORDER BY place))",
                              {table.oid(), parent.oid(), columns});
  return rows.empty() ? "" : rows[0].text(0);
}

bool has_action(const std::string& definition, const std::string& event, schema::Action action) {
  const auto has = [&](const std::string& words) { return definition.find(event + words) != std::string::npos; };
  return action == schema::Action::kRestrict ? !has("CASCADE") && !has("SET ") : has(action_sql(action));
}

// The user's key stays, and a second one with other actions would contradict it.
void note_other_actions(Plan& plan, const Table& table, const schema::ForeignKey& key, const std::string& own) {
  if (has_action(own, " ON DELETE ", key.on_delete) && has_action(own, " ON UPDATE ", key.on_update)) return;
  plan.add_manual(&table, Kind::kForeignKey, key.name + "_actions",
                  "MySQL has ON DELETE " + action_sql(key.on_delete) + " ON UPDATE " + action_sql(key.on_update) +
                      ", but the target keeps its own " + own + ". Drop that to get MySQL's.");
}

void fill_foreign_key(Plan& plan, Item& item, const schema::ForeignKey& key) {
  const Table& table = *item.table;
  const Table& parent = parent_of(plan, table, key);
  Texts own, referenced, same, same_as_lost, lost, present;
  std::vector<schema::IndexPart> parts;
  bool ignores_case = false;
  for (std::size_t i = 0; i < key.columns.size(); ++i) {
    const Column& from = table.column(key.columns[i]);
    const Column& to = parent.column(key.parent_columns[i]);
    if (!can_refer(from, to)) {
      item.status = Status::kBlocked;
      item.detail = "Column " + from.sql() + " is of type " + from.stored.type_sql +
                    ", and cannot refer to one of type " + to.stored.type_sql + ". Give both the same type with casts.";
      return;
    }
    const std::string equals = " " + precheck::equality_operator(to.type) + " t." + from.sql();
    own.push_back(from.name);
    referenced.push_back(to.name);
    parts.push_back({.column = key.columns[i]});
    same.push_back("p." + to.sql() + equals);
    same_as_lost.push_back("lost." + to.sql() + equals);
    lost.push_back(to.sql() + " " + to.stored.type_sql);
    present.push_back("t." + from.sql() + " IS NOT NULL");
    item.shown.push_back(from.sql());
    ignores_case |=
        source_column(table, key.columns[i]).collation.ends_with("_ci") && to.is_text() && to.stored.type != "citext";
  }
  require_unique_parent(parent, referenced);
  if (!pg::has_rights_of(pg::relation_owner(table.oid()), pg::relation_owner(parent.oid()))) {
    throw schema::Error("the target's owner does not own " + parent.name);
  }

  item.referenced = referenced;
  item.parent = &parent;
  if (const std::string definition = own_foreign_key(table, parent, own); !definition.empty()) {
    note_other_actions(plan, table, key, definition);
  } else {
    item.constraint = plan.new_constraint_name(table, key.name);
    item.action = "ADD CONSTRAINT " + pg::quote_name(item.constraint) + " FOREIGN KEY (" + setup::column_list(own) +
                  ") REFERENCES " + parent.name + " (" + setup::column_list(referenced) + ") ON DELETE " +
                  action_sql(key.on_delete) + " ON UPDATE " + action_sql(key.on_update);
  }
  // If MySQL's own index for the key is a plain one, its item keeps the index afterwards.
  if (!has_index_on(table, own) && plain_columns(table, parts))
    item.indexes.push_back({"", "(" + setup::column_list(own) + ")"});
  const std::string no_parent = live(table, "t") + " AND " + joined(present, " AND ") +
                                " AND NOT EXISTS (SELECT FROM " + precheck::rows_of(parent.oid()) + " p WHERE " +
                                joined(same, " AND ") + " AND " + live(parent, "p");
  const std::string condition = no_parent + " OFFSET 0)";  // one lookup for each row, where the scan makes a join
  item.checks = {
      {.target = table.oid(),
       .parent = parent.oid(),
       .condition = condition,
       .scan = "SELECT t.tableoid, t.ctid FROM " + precheck::rows_of(table.oid()) + " t WHERE " + no_parent + ")",
       .orphans = "SELECT t.tableoid, t.ctid FROM jsonb_to_recordset($1) lost (" + joined(lost, ", ") + ") JOIN " +
                  precheck::rows_of(table.oid()) + " t ON " + joined(same_as_lost, " AND ") + " WHERE " + condition}};
  item.offence = "no parent in " + parent.name;
  if (ignores_case) item.detail = "PostgreSQL needs the parent's text spelled exactly, where MySQL ignores case.";
}

}  // namespace

void add_key_items(Plan& plan, const Table& table) {
  for (const schema::Index& index : table.source.indexes) {
    if (index.kind == IndexKind::kPrimary || index.kind == IndexKind::kUnique) {
      add_unique(plan, table, index);
    } else {
      plan.add(table, Kind::kIndex, index.name, [&](Item& item) { fill_index(plan, item, index); });
    }
  }
  for (const schema::ForeignKey& key : table.source.foreign_keys) {
    plan.add(table, Kind::kForeignKey, key.name, [&](Item& item) { fill_foreign_key(plan, item, key); });
  }
  if (table.hides_clauses() && table.source.column_grants->hides_foreign_keys) {
    plan.add_manual(&table, Kind::kForeignKey, table.relation.name + "_hidden_foreign_keys",
                    "The MySQL account has grants by column only, so the server hides the table's foreign keys.");
  }
}

}  // namespace cdc::cutover
