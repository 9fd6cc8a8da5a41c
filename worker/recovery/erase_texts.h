// Removes an erased row's values from the texts that quote them by the way: the statements in history tables, events
// and failures, and the catalog's prepared transactions and scan keys. A text that has a value goes as a whole.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "worker/pg/spi.h"
#include "worker/recovery/erased_row.h"
#include "worker/recovery/value_finder.h"

namespace cdc::recovery {

// What is kept of a row while its rows and records are being deleted. Reads as the current role.
class RowTexts {
 public:
  void take_object(const std::string& json);
  void take_rows(Oid table, const std::string& condition);
  void take_records(Oid history, const std::vector<std::string>& ids);
  // Once the row is deleted. A value that other rows have too, such as a country, tells nothing about this one, and a
  // text is not removed just for having it.
  void note_shared_values(Oid target);
  ValueFinder telling_values() const;

  // Raises unless the current role may update each history table in which it finds something.
  void erase(const std::vector<ErasedRow>& rows) const;

 private:
  void take_values(const std::string& objects, const std::vector<pg::Param>& params);

  std::set<std::string> values_;
  std::set<std::string> shared_;
  struct Statement {
    std::string name;  // the same in all records that have it
    std::string text;
    auto operator<=>(const Statement&) const = default;
  };
  std::set<Statement> statements_;  // of the row's own records
};

}  // namespace cdc::recovery
