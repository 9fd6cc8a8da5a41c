// Text is compared exactly here, since the counts cannot know what a collation takes as equal. What that lets through,
// the script itself or MySQL's own constraints stop.
#include "worker/recovery/undo_checks.h"

#include <algorithm>

#include "worker/recovery/undo_records.h"

namespace cdc::recovery {
namespace {

constexpr std::size_t kChecksPerQuery = 200;
constexpr std::size_t kBytesPerQuery = std::size_t{1} << 20;

std::string count_sql(const schema::Table& table, const std::string& condition) {
  return "(SELECT COUNT(*) FROM " + schema::quote(table.name) + " WHERE " + condition + ')';
}

// Empty unless the index is unique on whole columns.
Columns unique_columns(const schema::Table& table, const schema::Index& index) {
  if (index.kind != schema::Index::Kind::kPrimary && index.kind != schema::Index::Kind::kUnique) return {};
  Columns columns;
  for (const schema::IndexPart& part : index.parts) {
    const std::optional<std::size_t> column = schema::find_column(table, part.column);
    if (!column) return {};
    columns.push_back(*column);
  }
  return columns;
}

class CheckBatch {
 public:
  explicit CheckBatch(source::Connection& connection) : connection_(connection) {}

  // `holds` is a condition. The row has `problem` unless it is true.
  void add(const std::string& holds, std::string_view row, const char* problem) {
    sql_ += (sql_.empty() ? "SELECT " : ", ") + holds + " AS ok";
    checks_.emplace_back(row, problem);
    if (checks_.size() == kChecksPerQuery || sql_.size() >= kBytesPerQuery) flush();
  }

  void flush() {
    if (checks_.empty()) return;
    source::Row results;
    connection_.for_each_row(sql_, [&](source::RawRow fields) { results.assign(fields.begin(), fields.end()); });
    for (std::size_t i = 0; i < checks_.size(); ++i) {
      if (results.at(i) == "1") continue;
      refuse_undo("the row " + checks_[i].first + " has changed since", checks_[i].second,
                  "Undo the later transactions first, newest first; the row's history lists them.");
    }
    sql_.clear();
    checks_.clear();
  }

 private:
  source::Connection& connection_;
  std::string sql_;
  std::vector<std::pair<std::string, const char*>> checks_;
};

}  // namespace

void UndoChecks::add(const RowChange& change) {
  if (change.before) add_image(*change.table, *change.before, false);
  if (change.after) add_image(*change.table, *change.after, true);
}

void UndoChecks::add_image(const ChangedTable& table, const Image& image, bool is_new) {
  const schema::Table& definition = *table.definition;
  const std::string row = describe_row(table, image);
  const Counts own = is_new ? Counts{.came = 1} : Counts{.went = 1};
  const auto add = [&](Kind kind, const std::string& query, const Counts& counts, const Texts& texts) {
    counter_.add({static_cast<char>(kind) + query, counts, texts});
  };
  add(Kind::kRow, count_sql(definition, row_condition(table, image)), own, {row, {}});
  for (const schema::Index& index : definition.indexes) {
    const Columns columns = unique_columns(definition, index);
    if (columns.empty() || !has_values(image, columns)) continue;
    add(Kind::kUniqueKey,
        count_sql(definition, columns_condition(definition, columns, image, columns, Match::kExactly)), own, {row, {}});
  }

  const auto kind_of = [](const Reference& reference) {
    const auto is_text = [&](std::size_t column) { return schema::has_charset(reference.child->columns[column].type); };
    return std::ranges::any_of(reference.child_columns, is_text) ? Kind::kTextForeignKey : Kind::kForeignKey;
  };
  // Two foreign keys can be on the same columns, so the key's address tells their counts apart.
  const auto children_sql = [&](const Reference& reference, const Columns& from) {
    return count_sql(*reference.child,
                     columns_condition(*reference.child, reference.child_columns, image, from, Match::kExactly)) +
           "/*" + std::to_string(reinterpret_cast<std::uintptr_t>(&reference)) + "*/";
  };
  for (const Reference* reference : table.parents) {
    if (!has_values(image, reference->child_columns)) continue;
    const std::string parent =
        count_sql(*reference->parent, columns_condition(*reference->parent, reference->parent_columns, image,
                                                        reference->child_columns, Match::kByCollation));
    add(kind_of(*reference), children_sql(*reference, reference->child_columns), own, {row, parent});
  }
  for (const Reference* reference : table.children) {
    if (!has_values(image, reference->parent_columns)) continue;
    add(kind_of(*reference), children_sql(*reference, reference->parent_columns),
        is_new ? Counts{.parents_came = 1} : Counts{.parents_went = 1}, {row, {}});
  }
}

void UndoChecks::run(source::Connection& connection) {
  CheckBatch batch(connection);
  counter_.drain([&](const auto& entry) {
    const auto kind = static_cast<Kind>(entry.key.front());
    const std::string count(entry.key.substr(1));
    const Counts& counts = entry.counts;
    const std::string net = std::to_string(counts.came - std::min(counts.came, counts.went));
    const std::string_view row = entry.values.row;
    if (kind == Kind::kRow && counts.came > counts.went) {
      batch.add(count + " >= " + net, row, "It is gone, or no longer has the values that the transaction gave it.");
    } else if (kind == Kind::kUniqueKey && counts.went > counts.came) {
      batch.add(count + " = 0", row, "A row with its primary key, or with one of its unique keys, is there again.");
    } else if (counts.parents_came > counts.parents_went) {
      // A child can have had this spelling all along, while its parent had another.
      const std::string expected = kind == Kind::kTextForeignKey ? std::to_string(counts.came) : net;
      batch.add(count + " <= " + expected, row,
                "Further rows refer to it now, or to its parent, and would lose that row.");
    } else if (kind == Kind::kForeignKey && counts.parents_came == counts.parents_went && counts.went > counts.came &&
               parents_must_exist_) {
      batch.add(std::string(entry.values.parent_query) + " > 0", row, "The row that it referred to is gone.");
    }
  });
  batch.flush();
}

}  // namespace cdc::recovery
