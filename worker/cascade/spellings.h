// The keys of shadow key tables that are not plain text, by their fold (weights.h). PostgreSQL cannot compute that
// fold, so no index has it, and the worker keeps this map in a temporary file.
//
// A column is read once, at its first cascade, and from then on every write to it is noted. So the map has every such
// key that the table has, and perhaps some that it had. After a rollback that no longer holds: destroy the object.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/cascade/weights.h"
#include "worker/pg/spool_map.h"
#include "worker/store/target_info.h"
#include "worker/values/row.h"

namespace cdc::cascade {

class Spellings {
 public:
  explicit Spellings(std::function<source::Connection&()> connection) : connection_(std::move(connection)) {}

  using Visit = std::function<void(std::string_view text)>;
  struct Column {
    Oid table;
    const std::string& name;  // in that table
    const schema::Column& definition;
    // Visits the values that are not plain, with all writes flushed. It may repeat them.
    std::function<void(const Visit&)> read;
  };
  // Where to look for the keys that may equal a value.
  struct Candidates {
    std::string fold;                 // of the plain ones, if Weights::is_plain_fold
    std::vector<std::string> others;  // all that are not plain
  };
  // Nothing if that takes weights, and the collation's are not usable.
  std::optional<Candidates> find(const Column& column, const std::string& value);

  // The fold of each text, in any column. Nothing for one that takes weights, if those are not usable.
  std::vector<std::optional<std::string>> folds(const schema::Column& definition, std::span<const std::string> texts);

  void note_write(const store::TargetInfo& target, const values::Row& row);

 private:
  using Number = std::uint32_t;
  struct Known {
    schema::Column definition;
    bool has_others = false;
    bool is_complete = true;  // false once a key could not be weighed
    std::string last_noted{};
  };

  Number number_of(const Column& column);
  void note(Number number, std::string_view text);
  void weigh_noted();
  void add(Number number, std::vector<std::string> texts);
  void forget_all();

  std::function<source::Connection&()> connection_;
  std::map<std::string, Weights> weights_;  // by collation
  std::map<Oid, std::map<std::string, Number>> numbers_;
  std::vector<Known> columns_;    // by number
  pg::Spool noted_;               // keys that are yet to be weighed, each after its column's number
  pg::SpoolMap map_;              // for each column, from key to fold and from fold to keys
  std::uint64_t read_bytes_ = 0;  // how much of the map comes from reading columns
};

}  // namespace cdc::cascade
