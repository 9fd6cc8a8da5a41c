// Takes columns out of a history table and its layouts, as if they had never been recorded. It is for a column that
// becomes excluded, and the one case in which records are rewritten. The caller holds the source's lock.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "worker/catalog/history_tracks.h"

namespace cdc::history {

class ForgottenColumns {
 public:
  explicit ForgottenColumns(Oid history);  // which may be 0

  // Adds the columns of the mapping's records that were last called so in the source, or are held by these columns of
  // the target. False if there is none.
  bool add(const catalog::Mapping& mapping, const std::vector<std::string>& source_names,
           const std::set<std::string>& target_columns);

  void remove() const;  // as the table's owner. The statements of their records go too.

 private:
  Oid history_;
  Oid target_ = 0;
  std::vector<catalog::HistoryTrack> tracks_;
  std::map<int, std::vector<std::string>> numbers_;  // by track
  std::set<std::string> old_names_;                  // in the records of version 0.1.0, which have no layout
};

}  // namespace cdc::history
