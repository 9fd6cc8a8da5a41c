// What a source transaction wrote, whether it is mapped or not. History stores that with each record, so that undo_sql
// can tell whether it has the whole transaction.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/binlog/event.h"

namespace cdc::decode {

// The entries that are not names of tables. They are stored, and so must not change.
inline constexpr std::string_view kWroteByStatement = "(statements)";
inline constexpr std::string_view kSkippedForeignKeys = "(foreign_key_checks=0)";
inline constexpr std::string_view kLoggedCascades = "(logged cascades)";

class Scope {
 public:
  void take(const binlog::Event& event);
  void add(std::string_view entry);
  void clear();
  // Joined by pg::append_record. Tables are named as by schema::display().
  const std::string& entries() const { return entries_; }

 private:
  std::vector<std::pair<std::uint64_t, std::string>> unwritten_;  // by table id: the statement's tables not yet added
  std::string entries_;
};

}  // namespace cdc::decode
