// A statement does not tell all that the server did. These parts of its outcome are guesses:
//
//   - the engine, and so whether foreign keys exist: default_storage_engine, substitution, enforce_storage_engine;
//   - the names that the server gives to foreign keys, and so which one a later DROP removes;
//   - whether foreign keys follow a parent that ALTER TABLE renames;
//   - explicit_defaults_for_timestamp before MariaDB 10.10.
//
// Each is checked while its statement is followed, before any row depends on it. The statements that lie ahead in the
// binlog are applied to the guess, and the result must agree with the source's present definition. If no guess agrees,
// the table is read again and resyncs. For a table that has been dropped since, the likeliest guess stands.
#pragma once

#include "worker/ddl/follow.h"
#include "worker/ddl/lookahead.h"
#include "worker/schema/alter.h"

namespace cdc::ddl {

// As schema::create_table and schema::alter_table, with the engine and TIMESTAMP rules that the server used.
schema::Table checked_create(const Context& context, const schema::CreateTable& create,
                             schema::SessionSettings session);
schema::Altered checked_alter(const Context& context, const schema::Table& table, const schema::AlterTable& alter,
                              schema::SessionSettings session);

// These two come after the statement's outcome is stored, and correct it.
void check_foreign_keys(const Context& context, const schema::TableName& name);
void check_foreign_keys_after(const Context& context, const schema::AlterTable& alter);

bool has_cascade(const schema::Table& table);
// Whether applying the future's statements to the table gives the foreign keys that the source has now. If so, the
// table takes the source's names for them where it can.
bool confirm_foreign_keys(schema::Table& table, const Future& future);
// The same for the nullability and defaults of its TIMESTAMP columns.
bool confirm_timestamps(const schema::Table& table, Future future, bool explicit_defaults);
// The table's engine, if the future shows it.
std::optional<std::string> engine_of(const Future& future);

}  // namespace cdc::ddl
