// Two keys of the source can be one key in the target: '1' and '01' in an integer column, or 'a' and 'A' in citext. For
// a mapping where that is possible, the catalog records which source key each live row belongs to, so that a second one
// fails the table instead of overwriting the row. Other mappings never come here.
//
// Claims are checked as the changes are applied, in their order for each key, and so by the equality of the target's
// index. Each copy or resync rebuilds them. A row has no claim if it predates the claims or a change of the key's type,
// or if it was deleted in the source and on_delete = 'ignore' has kept it.
//
// The usual case, citext for a case-insensitive key, mostly needs none: two ASCII keys that citext takes as equal are
// equal in MySQL too. So a run that meets only such keys is "exempt", and reads and writes no claim. When another key
// replaces such a row, the row is either stale or a collision. The resync that is then asked for meets both keys in
// runs that are not exempt, and so tells which.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "worker/apply/applier.h"
#include "worker/apply/open_target.h"

namespace cdc::apply {

// Fails its mapping whatever on_error says, since no retry can help.
struct KeyCollision : TargetError {
  // The keys are given as text, and `cause` is a sentence.
  KeyCollision(const catalog::Mapping& mapping, const std::string& first, const std::string& second,
               const std::string& cause);
};

// The claims that one batch reads and makes.
class KeyClaims {
 public:
  KeyClaims(const Destination& destination, std::span<const store::Change* const> changes);

  // For each run of changes to one key: begin(), then admit() before each change, and end() once the row is written.
  // After a concurrent update the run starts again with begin().
  void begin(const store::Stored* stored, std::span<const store::Change* const> run);
  enum class Verdict {
    kApply,
    kApplyAndResync,  // it replaces a row with an exempt key
    kSkip,            // it deletes a row that belongs to another key, as when a query filters this one out
    kUnknown,  // it inserts over a live row that has no claim; only a resync can tell whether that is a collision
  };
  Verdict admit(const RowState& state, const store::Change& change);  // throws KeyCollision
  void end(const RowState& state);

  void save();

 private:
  struct Claim {
    std::string source_key;  // empty: none
    bool is_changed = false;
  };
  bool is_exempt(const values::Row& row) const;
  std::string name_of(const values::Row& row) const;
  void load(const std::vector<std::string>& names);
  void set(const std::string& name, const std::string& source_key);
  std::string describe(const std::string& source_key) const;

  const Destination& destination_;
  const LossyKey& key_;
  std::unordered_map<std::string, Claim> claims_;  // by name_of() the target's row
  // State of the current run.
  bool is_exempt_run_ = false;
  std::string stored_name_;
  std::string owner_;  // the source key that owns the live row; empty if none
};

}  // namespace cdc::apply
