// Comparing, copying and naming a target's rows by the bytes of their values. Bytes tell apart what a type's own
// equality would not (1.0 and 1.00), and exist for types that have no equality at all.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "worker/apply/target.h"

namespace cdc::apply {

bool is_whole(const Target& target, const Row& row);  // every entry is a value or NULL
bool has_key(const Target& target, const Row& row);
bool same_value(const TargetColumn& column, Datum a, Datum b);
bool same_entry(const Target& target, const Row& a, const Row& b, std::size_t entry);
bool same_key(const Target& target, const Row& a, const Row& b);
bool same_row(const Target& target, const Row& a, const Row& b);

// Both allocate in the current memory context. The first shares the values; the second needs nothing of `row` later.
Row copy_entries(const Target& target, const Row& row);
Row copy_values(const Target& target, const Row& row);

// The key, or with no key the whole row, without a route's constants.
void append_identity(const Target& target, const Row& row, std::string& out);
void read_identity(const Target& target, std::string_view identity, Row& row);

// Such as "(id)=(7)". It is safe after an error.
std::string describe_key(const Target& target, const Row& row);

}  // namespace cdc::apply
