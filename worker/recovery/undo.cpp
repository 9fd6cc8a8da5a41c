// Runs the steps of undo_sql in order. README.md describes them.
#include "worker/recovery/undo.h"

#include "worker/catalog/connection_options.h"
#include "worker/catalog/erasures.h"
#include "worker/decode/scope.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/recovery/undo_checks.h"
#include "worker/recovery/undo_records.h"
#include "worker/recovery/undo_script.h"

#include "worker/pg/postgres.h"

namespace cdc::recovery {
namespace {

std::vector<std::string> opening_comments(const UndoTables& tables, const std::string& name) {
  std::vector<std::string> comments{
      "Takes back the transaction " + name + ". Run all of it, in order, on one connection.",
      "Warning: MySQL's triggers will fire for these statements, and what they write is not accounted for."};
  for (const TableRecords& records : tables.tables()) {
    const schema::Table& table = *records.table.definition;
    if (table.engine == "innodb") continue;
    comments.push_back("Warning: " + schema::display(table.name) + " is not InnoDB, so a rollback may leave its rows.");
  }
  if (tables.has_note(decode::kSkippedForeignKeys)) {
    comments.emplace_back("The transaction ran without checks of foreign keys, and so does this.");
  }
  return comments;
}

void require_nothing_erased(const catalog::Source& source, const TransactionName& name) {
  for (const Oid history : histories_of_source(source.name)) {
    if (!catalog::has_erased_records(history, name.text)) continue;
    throw pg::Error(
        ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "transaction " + name.text + " changed a row that has been erased",
        "Its records in " + pg::relation_name(history) + " are gone, so it cannot be taken back as a whole.",
        "Read the other rows with as_of, and restore those by hand.");
  }
}

}  // namespace

void undo_sql(const catalog::Source& source, const std::string& transaction,
              const std::function<void(std::string_view line)>& visit) {
  const pg::AsRole caller(pg::current_role());
  const std::optional<TransactionName> name = parse_transaction(transaction);
  if (!name) throw_not_a_transaction(transaction);
  require_nothing_erased(source, *name);
  UndoTables tables(source, *name);
  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  tables.find_references(connection);

  // A server that logs its cascades does not tell them from other changes.
  const bool was_checked = !tables.has_note(decode::kSkippedForeignKeys);
  UndoChecks checks(was_checked);
  using Checks = UndoScript::Checks;
  const Checks possible = tables.has_note(decode::kLoggedCascades) ? Checks::kAtEnd : Checks::kEachStatement;
  UndoScript script(was_checked ? possible : Checks::kNever);
  for_each_change(tables, [&](const RowChange& change) {
    checks.add(change);
    script.add(change);
  });
  checks.run(connection);
  script.write(opening_comments(tables, name->text), visit);
}

}  // namespace cdc::recovery
