// Outside a stored program MySQL has no IF. So the script counts the statements that succeed in @cdc_done, and a
// prepared statement rolls back unless all did. That also holds for a client that goes on after an error.
#include "worker/recovery/undo_script.h"

#include <algorithm>
#include <array>

namespace cdc::recovery {
namespace {

// What the statements rely on. The session gets its own values back at the end.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kSessionSettings{{
    {"character_set_client", "utf8mb4"},
    {"character_set_results", "utf8mb4"},
    {"collation_connection", "utf8mb4_general_ci"},
    {"sql_mode", "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'"},
    {"time_zone", "'+00:00'"},
    {"foreign_key_checks", "1"},
    {"unique_checks", "1"},
    {"sql_safe_updates", "0"},
    {"sql_auto_is_null", "0"},
}};

void add_item(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

bool is_written(const schema::Column& column, const MySqlValue& value) {
  return column.generated == schema::Generated::kNo && value.is_known();
}

std::string one_row(const ChangedTable& table, const Image& image) {
  return " WHERE " + row_condition(table, image) + (table.key.empty() ? " LIMIT 1" : "");
}

std::string insert_sql(const ChangedTable& table, const Image& image) {
  std::string names, values, ignore;
  for (std::size_t i = 0; i < image.size(); ++i) {
    const schema::Column& column = table.definition->columns[i];
    if (!is_written(column, image[i])) continue;
    add_item(names, schema::quote(column.name));
    add_item(values, image[i].literal);
    if (is_enum_error(column, image[i])) ignore = "IGNORE ";
  }
  return "INSERT " + ignore + "INTO " + schema::quote(table.definition->name) + " (" + names + ") VALUES (" + values +
         ')';
}

// Empty if nothing differs.
std::string update_sql(const ChangedTable& table, const Image& from, const Image& to) {
  std::string changed, kept, ignore;
  for (std::size_t i = 0; i < to.size(); ++i) {
    const schema::Column& column = table.definition->columns[i];
    const std::string name = schema::quote(column.name);
    if (column.generated != schema::Generated::kNo) continue;
    if (from[i].literal != to[i].literal) {
      add_item(changed, name + " = " + to[i].literal);
      if (is_enum_error(column, to[i])) ignore = "IGNORE ";
    } else if (column.type == schema::Type::kDateTime || column.type == schema::Type::kTimestamp) {
      kept += ", " + name + " = " + name;  // or ON UPDATE would set it
    }
  }
  if (changed.empty()) return {};
  return "UPDATE " + ignore + schema::quote(table.definition->name) + " SET " + changed + kept + one_row(table, from);
}

std::string reverse_sql(const ChangedTable& table, const std::optional<Image>& from, const std::optional<Image>& to) {
  if (!from) return insert_sql(table, *to);
  if (!to) return "DELETE FROM " + schema::quote(table.definition->name) + one_row(table, *from);
  return update_sql(table, *from, *to);
}

std::string locked_count(const schema::Table& table, const std::string& condition) {
  return "(SELECT COUNT(*) FROM " + schema::quote(table.name) + " WHERE " + condition + " FOR UPDATE)";
}

Image with_nulls(Image image, const Columns& columns) {
  for (const std::size_t column : columns) image[column] = null_value();
  return image;
}

// InnoDB refuses to delete a row that refers to itself, or to change the key by which it does.
const Reference* own_reference(const RowChange& change) {
  const auto is_own = [&](const Reference* reference) {
    return reference->child == reference->parent && change.after && change.changes(reference->parent_columns) &&
           has_values(*change.after, reference->child_columns) &&
           hash_of(reference, *change.after, reference->child_columns) ==
               hash_of(reference, *change.after, reference->parent_columns);
  };
  const auto found = std::ranges::find_if(change.table->parents, is_own);
  return found == change.table->parents.end() ? nullptr : *found;
}

std::string comment_line(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, '?');
  return "-- " + text;
}

}  // namespace

void UndoScript::add(const RowChange& change) {
  if (!change.is_cascade || !is_checked()) end_group();
  if (!order_) order_.emplace();
  order_->add(change);
  std::string bytes;
  append_change(change, bytes);
  group_.append(bytes);
  ++group_size_;
}

void UndoScript::end_group() {
  if (!order_) return;
  bool has_order = is_checked() && order_->sort();
  group_.for_each([&](std::string_view bytes) {
    const RowChange change = read_change(bytes);
    if (is_checked()) guard_children(change);
    const auto is_firm = [&](const Reference* each) { return detachable_columns(*change.table, *each).empty(); };
    if (const Reference* own = own_reference(change); own != nullptr && is_firm(own)) has_order = false;
  });
  const bool turns_checks_off = is_checked() && !has_order;
  if (turns_checks_off) {
    emit(Phase::kChecksOff, 0, Tally::kNone, comment_line("The foreign keys accept no order of the next rows."));
    emit(Phase::kChecksOff, 0, Tally::kNone, "SET SESSION foreign_key_checks = 0;");
    emit(Phase::kChecksOn, 0, Tally::kNone, "SET SESSION foreign_key_checks = 1;");
  }
  std::size_t place = 0;
  group_.for_each([&](std::string_view bytes) {
    const RowChange change = read_change(bytes);
    if (has_order) {
      undo_in_order(change, place);
    } else {
      emit(Phase::kUndo, group_size_ - place, Tally::kRowCount,
           reverse_sql(*change.table, change.after, change.before));
    }
    if (turns_checks_off) confirm_no_orphans(change, Phase::kConfirm);
    if (checks_ == Checks::kAtEnd) confirm_no_orphans(change, Phase::kAfterAllGroups);
    ++place;
  });
  order_.reset();
  group_.truncate(0);
  group_size_ = 0;
  ++groups_;
}

// Taking a parent's key away would cascade to the children that it has got since. Its lock keeps out further ones.
void UndoScript::guard_children(const RowChange& change) {
  for (const Reference* reference : change.table->children) {
    const Columns& key = reference->parent_columns;
    if (!change.after || !change.changes(key) || !has_values(*change.after, key)) continue;
    const auto count_in = [&](const schema::Table& table, const Columns& columns) {
      return locked_count(table, columns_condition(table, columns, *change.after, key, Match::kByCollation));
    };
    emit(Phase::kGuard, 0, Tally::kCondition,
         count_in(*reference->parent, key) + " > 0 AND " + count_in(*reference->child, reference->child_columns) +
             " <= " + std::to_string(order_->children_of(*reference, *change.after)));
  }
}

void UndoScript::undo_in_order(const RowChange& change, std::size_t place) {
  const ChangedTable& table = *change.table;
  const std::size_t rank = order_->rank(place);
  if (follows_parent(change)) {
    return emit(Phase::kConfirm, 0, Tally::kCondition,
                locked_count(*table.definition, row_condition(table, *change.before)) + " > 0");
  }
  RowChange rest = change;
  while (const Reference* own = own_reference(rest)) {
    const Image detached = with_nulls(*rest.after, detachable_columns(table, *own));
    if (detachable_columns(table, *own).empty()) break;
    emit(Phase::kUndo, rank, Tally::kRowCount, update_sql(table, *rest.after, detached));
    rest.after = detached;
  }
  if (order_->is_detached(place)) {
    for (const Reference* reference : table.parents) {
      rest.before = with_nulls(std::move(*rest.before), detachable_columns(table, *reference));
    }
    emit(Phase::kReattach, rank, Tally::kRowCount, update_sql(table, *rest.before, *change.before));
  }
  emit(Phase::kUndo, rank, Tally::kRowCount, reverse_sql(table, rest.after, rest.before));
}

// What the foreign keys would have checked.
void UndoScript::confirm_no_orphans(const RowChange& change, Phase phase) {
  const auto confirm = [&](const Reference& reference, const std::optional<Image>& image, const Columns& columns) {
    if (!image || !change.changes(columns) || !has_values(*image, columns)) return;
    const auto count_in = [&](const schema::Table& table, const Columns& own) {
      return locked_count(table, columns_condition(table, own, *image, columns, Match::kByCollation));
    };
    emit(phase, 0, Tally::kCondition,
         count_in(*reference.parent, reference.parent_columns) + " > 0 OR " +
             count_in(*reference.child, reference.child_columns) + " = 0");
  };
  for (const Reference* reference : change.table->parents) confirm(*reference, change.before, reference->child_columns);
  for (const Reference* reference : change.table->children)
    confirm(*reference, change.after, reference->parent_columns);
}

// The bytes before the statement sort the last group first.
void UndoScript::emit(Phase phase, std::size_t rank, Tally tally, const std::string& sql) {
  if (sql.empty()) return;
  std::string bytes;
  append_ordered(~(phase == Phase::kAfterAllGroups ? 0 : groups_), bytes);
  bytes += static_cast<char>(phase);
  append_ordered(rank, bytes);
  append_ordered(statements_++, bytes);
  sorted_.add(bytes + static_cast<char>(tally) + sql);
  if (tally != Tally::kNone) ++tallied_;
}

void UndoScript::write(const std::vector<std::string>& comments, const LineVisitor& visit) {
  end_group();
  std::string save, set, restore;
  for (const auto& [name, value] : kSessionSettings) {
    const std::string variable(name);
    const bool is_off = name == "foreign_key_checks" && !is_checked();
    add_item(save, "@cdc_" + variable + " = @@session." + variable);
    add_item(set, variable + " = " + std::string(is_off ? "0" : value));
    add_item(restore, variable + " = @cdc_" + variable);
  }
  for (const std::string& comment : comments) visit(comment_line(comment));
  // Without autocommit, the statements after a deadlock do not commit one by one.
  visit("SET " + save + ", @cdc_autocommit = @@session.autocommit, @cdc_done = 0;");
  visit("SET SESSION " + set + ", autocommit = 0;");
  visit("START TRANSACTION;");

  sorted_.drain([&](std::string_view bytes) {
    constexpr std::size_t kOrderBytes = 3 * sizeof(std::uint64_t) + 1;
    const auto tally = static_cast<Tally>(bytes[kOrderBytes]);
    const std::string sql(bytes.substr(kOrderBytes + 1));
    if (tally == Tally::kCondition) return visit("SET @cdc_done = @cdc_done + (" + sql + ");");
    visit(tally == Tally::kNone ? sql : sql + ';');
    if (tally == Tally::kRowCount) visit("SET @cdc_done = @cdc_done + ROW_COUNT();");
  });

  const std::string if_done = "IF(@cdc_done = " + std::to_string(tallied_) + ", ";
  visit(comment_line("If a row has changed meanwhile, this rolls back and then fails on purpose."));
  visit("SET @cdc_end = " + if_done + "'DO 0', 'ROLLBACK');");
  visit("PREPARE cdc_end FROM @cdc_end;");
  visit("EXECUTE cdc_end;");
  visit("DEALLOCATE PREPARE cdc_end;");
  visit("SET SESSION " + restore + ';');
  visit("SET SESSION sql_mode = " + if_done + "@cdc_sql_mode, 'nothing was undone: a row has changed since');");
  visit("COMMIT;");
  visit("SET SESSION autocommit = @cdc_autocommit;");
}

}  // namespace cdc::recovery
