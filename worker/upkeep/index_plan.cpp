// An index of MySQL may become two: a B-tree on its leading parts, and another index on the first part that does not
// fit into that one. The planner combines them.
#include "worker/upkeep/index_plan.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/schema/dialect.h"
#include "worker/upkeep/index_parts.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_am_d.h>
#include <catalog/pg_type.h>
#include <commands/defrem.h>
#include <utils/lsyscache.h>
}

namespace cdc::upkeep {
namespace {

using IndexKind = schema::Index::Kind;

// A B-tree entry may take a third of a page, less its headers.
constexpr std::uint64_t kLongestEntry = BLCKSZ / 3 - 100;
// SP-GiST takes a text of any length, but its work grows with the square of that length. This covers TEXT.
constexpr std::uint64_t kLongestRadixText = 200'000;
// A tsvector holds 1 MB, and a character can add eight bytes to it.
constexpr std::uint64_t kLongestSearchedText = 125'000;

bool has_operators(Oid type, Oid method) {
  return pg::call([&] { return GetDefaultOpClass(type, method); }) != InvalidOid;
}

// The operators for prefixes compare bytes, which would give wrong answers under a nondeterministic collation.
bool has_byte_prefixes(const IndexablePart& part) {
  return (part.type == TEXTOID || part.type == VARCHAROID) && part.collation != InvalidOid &&
         pg::call([&] { return get_collation_isdeterministic(part.collation); });
}

// Only then does an ordinary B-tree serve LIKE 'abc%'.
bool is_c_collation(Oid collation) {
  return pg::query(R"(
      SELECT CASE collprovider WHEN 'd' THEN datlocprovider = 'c' AND datcollate IN ('C', 'POSIX')
                               ELSE collname IN ('C', 'POSIX', 'ucs_basic') END
      FROM pg_collation c, pg_database WHERE c.oid = $1 AND datname = current_database())",
                   {collation})
      .at(0)
      .boolean(0);
}

// A second index slows every write, so labels and codes of a fixed length get none, unless MySQL indexes a prefix.
bool is_searched_by_prefix(const MappedTable& mapped, const schema::IndexPart& part) {
  const auto place = schema::find_column(mapped.table, part.column);
  return part.prefix != 0 || (place && mapped.table.columns[*place].type == schema::Type::kVarChar);
}

std::string hash_definition(const IndexablePart& part) { return "USING hash (" + part.sql + ")"; }

// What setup/long_indexes.h also makes of a B-tree that a value overflows.
std::string fallback_for(const std::vector<IndexablePart>& parts) {
  const auto last = std::find_if(parts.rbegin(), parts.rend(), [](const IndexablePart& part) {
    return part.type != NUMERICOID && pg::call([&] { return get_typlen(part.type); }) < 0 &&
           has_operators(part.type, HASH_AM_OID);
  });
  return last == parts.rend() ? "" : hash_definition(*last);
}

PlannedIndex index_on_one_part(const IndexablePart& part) {
  if (part.bytes <= kLongestEntry && has_operators(part.type, BTREE_AM_OID)) {
    return {"(" + part.sql + ")", fallback_for({part})};
  }
  if (part.is_multi_valued && part.type == JSONBOID) return {"USING gin (" + part.sql + ")"};
  if (part.bytes <= kLongestRadixText && has_byte_prefixes(part)) return {"USING spgist (" + part.sql + ")"};
  if (has_operators(part.type, HASH_AM_OID)) return {hash_definition(part)};
  throw schema::Error("PostgreSQL cannot index " + part.sql + " in its type");
}

// Adds to `planned` as far as it gets, and then throws schema::Error.
void plan_ordinary(const IndexParts& parts, const MappedTable& mapped, const schema::Index& index,
                   std::vector<PlannedIndex>& planned) {
  std::vector<IndexablePart> leading;
  std::vector<std::string> list;
  std::uint64_t bytes = 0;
  for (const schema::IndexPart& source_part : index.parts) {
    const IndexablePart part = parts.find(mapped, source_part);
    bytes += part.bytes;
    if (bytes > kLongestEntry || part.is_multi_valued || !has_operators(part.type, BTREE_AM_OID)) {
      return planned.push_back(index_on_one_part(part));
    }
    leading.push_back(part);
    list.push_back(part.sql + (source_part.descending ? " DESC" : ""));
    if (planned.empty()) planned.emplace_back();
    planned.front() = {"(" + boost::algorithm::join(list, ", ") + ")", fallback_for(leading)};
    if (leading.size() == 1 && is_searched_by_prefix(mapped, source_part) && has_byte_prefixes(part) &&
        !is_c_collation(part.collation)) {
      planned.push_back({"(" + part.sql + " text_pattern_ops)", hash_definition(part), "like"});
    }
  }
}

// The configuration 'simple' does no stemming, as MySQL does none.
PlannedIndex plan_full_text(const IndexParts& parts, const MappedTable& mapped, const schema::Index& index) {
  std::vector<std::string> texts;
  std::uint64_t characters = 0;
  for (const schema::IndexPart& source_part : index.parts) {
    const IndexablePart part = parts.find(mapped, source_part);
    const std::string text = part.type == TEXTOID ? part.sql : part.sql + "::text";
    if (part.collation == InvalidOid) throw schema::Error("column " + part.sql + " is not text in the target");
    texts.push_back(index.parts.size() == 1 ? text : "coalesce(" + text + ", '')");
    characters += part.characters + 1;
  }
  std::string text = boost::algorithm::join(texts, " || ' ' || ");
  if (characters > kLongestSearchedText) text = "left(" + text + ", " + std::to_string(kLongestSearchedText) + ")";
  return {"USING gin (to_tsvector('simple', " + text + "))"};
}

PlannedIndex plan_spatial(const IndexParts& parts, const MappedTable& mapped, const schema::Index& index) {
  const schema::IndexPart& source_part = index.parts.front();
  const IndexablePart part = parts.find(mapped, source_part);
  if (mapped.table.columns[schema::find_column(mapped.table, source_part.column).value()].type !=
      schema::Type::kGeometry) {
    throw schema::Error("PostgreSQL has no index for vectors of its own");
  }
  // With btree_gist, bytea and text have GiST operators too.
  if (part.type == BYTEAOID || part.collation != InvalidOid || !has_operators(part.type, GIST_AM_OID)) {
    throw schema::Error("column " + part.sql + " needs PostGIS's type geometry or geography, which casts can give it");
  }
  return {"USING gist (" + part.sql + ")"};
}

template <typename T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::count(list, item) == 0) list.push_back(item);
}

void add_to_plan(IndexPlan& plan, const IndexParts& parts, const MappedTable& mapped, const schema::Index& index) {
  std::vector<PlannedIndex> planned;
  try {
    if (index.kind == IndexKind::kFullText) {
      planned.push_back(plan_full_text(parts, mapped, index));
    } else if (index.kind == IndexKind::kSpatial) {
      planned.push_back(plan_spatial(parts, mapped, index));
    } else {
      plan_ordinary(parts, mapped, index, planned);
    }
  } catch (const schema::Error& error) {
    add_once(plan.omissions, "index " + schema::quote(index.name) +
                                 (planned.empty() ? " is not copied: " : " is copied only in its first columns: ") +
                                 error.what());
  }
  for (PlannedIndex& each : planned) {
    each.has_expressions =
        index.kind == IndexKind::kFullText || std::ranges::count(index.parts, "", &schema::IndexPart::column) != 0;
    auto same = std::ranges::find(plan.indexes, each.definition, &PlannedIndex::definition);
    if (same == plan.indexes.end()) same = plan.indexes.insert(same, each);
    add_once(same->source_indexes, index.name);
  }
}

}  // namespace

IndexPlan plan_indexes(const std::vector<MappedTable>& tables) {
  IndexPlan plan;
  std::optional<IndexParts> parts;
  const MappedTable* previous = nullptr;
  for (const MappedTable& mapped : tables) {
    if (!mapped.mapping.settings.copy_indexes.value_or(false)) continue;
    // Most of a route's shards are alike.
    if (previous != nullptr && previous->table.indexes == mapped.table.indexes &&
        previous->table.columns == mapped.table.columns && previous->target_columns == mapped.target_columns) {
      continue;
    }
    previous = &mapped;
    for (const schema::Index& index : mapped.table.indexes) {
      const bool is_row_key = &index == schema::key_index(mapped.table) && !mapped.mapping.shares_target();
      if (index.kind == IndexKind::kPrimary || is_row_key) continue;
      if (!parts) parts.emplace(tables);
      add_to_plan(plan, *parts, mapped, index);
    }
  }
  return plan;
}

}  // namespace cdc::upkeep
