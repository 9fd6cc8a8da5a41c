// Comparing, copying and naming a target's rows by the bytes of their values. Bytes tell apart what a type's own
// equality would not (1.0 and 1.00), and exist for types that have no equality at all.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "worker/store/target_info.h"

namespace cdc::store {

bool is_whole(const TargetInfo& target, const values::Row& row);  // every entry is a value or NULL
bool has_key(const TargetInfo& target, const values::Row& row);
bool same_value(const TargetColumn& column, Datum a, Datum b);
bool same_entry(const TargetInfo& target, const values::Row& a, const values::Row& b, std::size_t entry);
bool same_key(const TargetInfo& target, const values::Row& a, const values::Row& b);
bool same_row(const TargetInfo& target, const values::Row& a, const values::Row& b);

// Both allocate in the current memory context. copy_entries() is shallow; copy_values() also copies and detoasts the
// values.
values::Row copy_entries(const TargetInfo& target, const values::Row& row);
values::Row copy_values(const TargetInfo& target, const values::Row& row);

// A row's identity is the bytes of its key, or with no key of the whole row, without a route's constants.
void append_identity(const TargetInfo& target, const values::Row& row, std::string& out);
void read_identity(const TargetInfo& target, std::string_view identity, values::Row& row);

// Such as "(id)=(7)". It reads no catalog, so it may be called after an error and before the abort.
std::string describe_key(const TargetInfo& target, const values::Row& row);

}  // namespace cdc::store
