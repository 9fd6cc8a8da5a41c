// Adds and drops indexes and foreign keys in a definition, and generates their names as the server does.
#include "worker/schema/keys.h"

#include <algorithm>
#include <tuple>

#include "worker/schema/charsets.h"
#include "worker/schema/numbers.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

using IndexKind = Index::Kind;
using What = DropClause::What;

auto named(std::string_view name) {
  return [name](const auto& key) { return same_name(key.name, name); };
}

bool has_index(const Table& table, std::string_view name) { return std::ranges::any_of(table.indexes, named(name)); }

// A clause names an index that the tracked definition lacks, perhaps because its generated name was guessed wrong. That
// matters only if it may be the key that identifies rows.
void missed_index(const Table& table, const std::string& name) {
  const Index* key = key_index(table);
  if (same_name(name, "PRIMARY") || (key != nullptr && key->kind != IndexKind::kPrimary)) {
    throw Error("index " + quote(name) + " is not known");
  }
}

bool begins_with(const Index& index, const std::vector<IndexPart>& parts) {
  return index.kind <= IndexKind::kPlain && parts.size() <= index.parts.size() &&
         std::equal(parts.begin(), parts.end(), index.parts.begin(), [](const IndexPart& a, const IndexPart& b) {
           return same_name(a.column, b.column) && a.prefix == b.prefix;
         });
}

// SHOW CREATE TABLE does not tell which indexes the server made by itself, so this goes by the name.
bool made_for_foreign_key(const Table& table, const Index& index) {
  return index.kind == IndexKind::kPlain && std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
           return std::ranges::equal(index.parts, key.columns, same_name, &IndexPart::column) &&
                  (same_name(index.name, key.name) || same_name(index.name, key.columns.front()));
         });
}

std::string unused_name(const Table& table, const Index& index) {
  const auto place = find_column(table, index.parts.front().column);
  const std::string base = place ? table.columns[*place].name : "functional_index";
  std::string name = base;
  for (int n = 2; has_index(table, name) || same_name(name, "PRIMARY"); ++n) name = base + '_' + std::to_string(n);
  return name;
}

std::uint64_t highest_number(const Table& table, const std::string& stem) {
  std::uint64_t highest = 0;
  for (const ForeignKey& key : table.foreign_keys) {
    if (!key.name.starts_with(stem)) continue;
    highest = std::max<std::uint64_t>(highest, parse_number<std::uint32_t>(key.name.substr(stem.size())).value_or(0));
  }
  return highest;
}

bool is_needless(const Table& table, const Clauses& clauses, const IndexClause& clause) {
  const Index& index = clause.index;
  if (clause.conditional) {
    const std::string name = index.kind == IndexKind::kPrimary ? "PRIMARY" : index.name;
    if (has_index(table, name.empty() ? index.parts.front().column : name)) return true;
  }
  if (!clause.for_foreign_key) return false;
  const auto serves = [&](const Index& other) {
    // Of two equal indexes made for foreign keys, the later stays.
    return begins_with(other, index.parts) &&
           (other.parts.size() > index.parts.size() || !made_for_foreign_key(table, other));
  };
  return std::ranges::any_of(table.indexes, serves) ||
         std::ranges::any_of(clauses.indexes, [&](const IndexClause& other) {
           return (!other.for_foreign_key || other.index.parts.size() > index.parts.size()) &&
                  begins_with(other.index, index.parts);
         });
}

Column& column_of(Table& table, std::string& name) {
  const auto place = find_column(table, name);
  if (!place) throw Error("a key names column " + quote(name) + ", which is not known");
  name = table.columns[*place].name;
  return table.columns[*place];
}

void settle_index(Table& table, Index& index, const Dialect& dialect) {
  std::uint64_t bytes = 0;
  for (IndexPart& part : index.parts) {
    if (part.column.empty()) continue;
    Column& column = column_of(table, part.column);
    if (index.kind == IndexKind::kPrimary) column.nullable = false;
    const bool blob = column.type == Type::kText || column.type == Type::kBlob;
    const bool string = column.type >= Type::kChar && column.type <= Type::kBlob;
    if (!string || index.kind > IndexKind::kPlain || (!blob && part.prefix >= column.length)) part.prefix = 0;
    if (blob && part.prefix == 0) bytes += 0xffff;
    if (string) bytes += (part.prefix != 0 ? part.prefix : column.length) * bytes_per_character(column.charset);
  }
  const std::uint64_t longest_key = table.engine == "myisam" ? 1000 : 3072;
  const bool can_hash = dialect.flavor == Flavor::kMariaDb && dialect.version >= 100400 &&
                        index.kind == IndexKind::kUnique && table.engine != "memory";
  index.hashed = can_hash && (index.hashed || bytes > longest_key);
}

}  // namespace

void drop_keys(Table& table, const Clauses& clauses) {
  for (const DropClause& drop : clauses.drops) {
    if (drop.what == What::kForeignKey) {
      // Engines without foreign keys take any name.
      if (std::erase_if(table.foreign_keys, named(drop.name)) == 0 && !drop.conditional &&
          !table.foreign_keys.empty()) {
        throw Error("foreign key " + quote(drop.name) + " is not known");
      }
    } else if (drop.what == What::kIndex) {
      if (std::erase_if(table.indexes, named(drop.name)) == 0 && !drop.conditional) missed_index(table, drop.name);
    } else if (drop.what == What::kConstraint && std::erase_if(table.foreign_keys, named(drop.name)) == 0) {
      // If it is no unique key either, it is a check.
      std::erase_if(table.indexes,
                    [&](const Index& i) { return i.kind <= IndexKind::kUnique && same_name(i.name, drop.name); });
    }
  }
  const std::vector<Index> before = table.indexes;
  for (const RenameClause& rename : clauses.renamed_indexes) {
    const auto found = std::ranges::find_if(before, named(rename.from));
    if (found != before.end()) {
      table.indexes[found - before.begin()].name = rename.to;
    } else if (!rename.conditional) {
      missed_index(table, rename.from);
    }
  }
}

void add_keys(Table& table, const Clauses& clauses, const std::vector<std::string>& skipped_columns) {
  for (const IndexClause& clause : clauses.indexes) {
    if (std::ranges::count(skipped_columns, clause.of_optional_column) != 0) continue;
    if (is_needless(table, clauses, clause)) continue;
    Index index = clause.index;
    std::erase_if(table.indexes,
                  [&](const Index& old) { return made_for_foreign_key(table, old) && begins_with(index, old.parts); });
    if (index.kind == IndexKind::kPrimary) index.name = "PRIMARY";
    if (index.name.empty()) index.name = unused_name(table, index);
    if (has_index(table, index.name)) {
      missed_index(table, index.name);
      std::erase_if(table.indexes, named(index.name));
    }
    table.indexes.push_back(std::move(index));
  }
}

void add_foreign_keys(Table& table, const Table& old, const Clauses& clauses, const Dialect& dialect) {
  // Other engines accept a FOREIGN KEY clause and create its index, but keep no constraint.
  if (table.engine != "innodb") return;
  const bool bare_numbers = dialect.flavor == Flavor::kMariaDb && dialect.version >= 120100;
  const std::string stem = bare_numbers ? "" : table.name.table + "_ibfk_";
  // The keys that this statement drops still count, and those that it names do not.
  std::uint64_t number = highest_number(old, stem);
  for (const ForeignKeyClause& clause : clauses.foreign_keys) {
    if (clause.conditional && std::ranges::any_of(table.foreign_keys, named(clause.key.name))) continue;
    ForeignKey key = clause.key;
    if (key.name.empty()) key.name = stem + std::to_string(++number);
    table.foreign_keys.push_back(std::move(key));
  }
}

void settle_keys(Table& table, const Dialect& dialect) {
  for (Index& index : table.indexes) settle_index(table, index, dialect);
  for (ForeignKey& key : table.foreign_keys) {
    for (std::string& column : key.columns) column_of(table, column);
  }
  std::ranges::stable_sort(table.foreign_keys, {}, &ForeignKey::name);
}

void sort_indexes(Table& table) {
  std::ranges::stable_sort(table.indexes, {}, [&](const Index& index) {
    const bool unique = index.kind == IndexKind::kUnique;
    const bool nullable = std::ranges::any_of(index.parts, [&](const IndexPart& part) {
      const auto place = find_column(table, part.column);
      return !place || table.columns[*place].nullable;
    });
    const bool prefixed = std::ranges::any_of(index.parts, [](const IndexPart& part) { return part.prefix != 0; });
    return std::tuple(index.kind == IndexKind::kSpatial ? IndexKind::kPlain : index.kind, index.hashed,
                      unique && nullable, unique && prefixed);
  });
}

}  // namespace cdc::schema
