// Where a route's shards disagree, the first one that has a comment decides.
#include "worker/upkeep/comments.h"

#include <algorithm>
#include <map>

#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/setup/rights.h"

namespace cdc::upkeep {
namespace {

// By the target's column, and the table's under the empty name. A column with no comment has an empty one.
using Comments = std::map<std::string, std::string>;

Comments source_comments(const std::vector<MappedTable>& tables) {
  Comments comments;
  const auto add = [&](const std::string& column, const schema::Remark& comment) {
    if (comments[column].empty()) comments[column] = schema::as_text(comment.text);
  };
  for (const MappedTable& mapped : tables) {
    // A user's own target is used as it is, unless the user has asked for the source's indexes.
    if (!mapped.mapping.created && !mapped.mapping.settings.copy_indexes.value_or(false)) continue;
    add("", mapped.table.comment);
    for (std::size_t i = 0; i < mapped.table.columns.size(); ++i) {
      if (!mapped.target_columns[i].empty()) add(mapped.target_columns[i], mapped.table.columns[i].comment);
    }
  }
  return comments;
}

Comments target_comments(Oid target) {
  Comments comments;
  for (const pg::Record& row : pg::query(R"(
      SELECT '', obj_description($1, 'pg_class')
      UNION ALL
      SELECT attname::text, col_description($1, attnum) FROM pg_attribute
      WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped)",
                                         {target})) {
    comments.emplace(row.text(0), row.text(1));
  }
  return comments;
}

void write_comment(const catalog::Mapping& mapping, const std::string& column, const std::string& text) {
  setup::require_may_alter(mapping);
  const std::string table = pg::relation_name(mapping.target);
  const pg::AsRole owner(pg::relation_owner(mapping.target));
  pg::execute("COMMENT ON " + (column.empty() ? "TABLE " + table : "COLUMN " + table + "." + pg::quote_name(column)) +
              " IS " + pg::quote_text(text));  // an empty text removes it
}

}  // namespace

std::vector<std::string> follow_comments(const std::vector<MappedTable>& tables,
                                         const std::vector<std::string>& written) {
  const Comments wanted = source_comments(tables);
  if (written.empty() && std::ranges::all_of(wanted, [](const auto& entry) { return entry.second.empty(); })) return {};
  const catalog::Mapping& mapping = tables.at(0).mapping;
  std::vector<std::string> own;
  for (auto& [column, text] : target_comments(mapping.target)) {
    if (!text.empty() && std::ranges::count(written, text) == 0) continue;
    if (const auto found = wanted.find(column); found != wanted.end() && found->second != text) {
      text = found->second;
      write_comment(mapping, column, text);
    }
    if (!text.empty()) own.push_back(text);
  }
  return own;
}

}  // namespace cdc::upkeep
