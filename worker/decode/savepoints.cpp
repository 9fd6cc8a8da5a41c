// Matches savepoint names as the source does, and asks it where their bytes do not settle that.
#include "worker/decode/savepoints.h"

#include <algorithm>

#include "worker/schema/table.h"
#include "worker/schema/text.h"
#include "worker/source/error.h"

namespace cdc::decode {
namespace {

// False if no collation could make the names equal. Those that the server uses for names compare character by
// character, and distinguish all lower-case ASCII characters.
bool may_be_equal(const std::string& a, const std::string& b) {
  return std::ranges::equal(schema::code_points(a), schema::code_points(b),
                            [](char32_t x, char32_t y) { return x == y || x >= 0x80 || y >= 0x80; });
}

// Sets one savepoint and releases the other. The transaction is empty, so it neither locks nor logs anything.
bool server_takes_for_equal(source::Connection& connection, const std::string& a, const std::string& b) {
  constexpr unsigned kNoSuchSavepoint = 1305;
  connection.query("START TRANSACTION READ ONLY");
  connection.query("SAVEPOINT " + schema::quote(a));
  bool is_found = true;
  try {
    connection.query("RELEASE SAVEPOINT " + schema::quote(b));
  } catch (const source::Error& error) {
    if (error.code() != kNoSuchSavepoint) throw;
    is_found = false;
  }
  connection.query("ROLLBACK");
  return is_found;
}

}  // namespace

void Savepoints::set(const std::string& name, std::uint64_t spool_size) {
  if (const auto earlier = by_name_.find(name); earlier != by_name_.end()) in_order_.erase(earlier->second);
  by_name_[name] = in_order_.insert(in_order_.end(), {name, spool_size});
}

// Of two savepoints with equal names the later has replaced the earlier, so the search goes backwards.
std::uint64_t Savepoints::roll_back_to(const std::string& name) {
  for (; !in_order_.empty(); in_order_.pop_back()) {
    if (is_same_name(in_order_.back().name, name)) return in_order_.back().spool_size;
    by_name_.erase(in_order_.back().name);
  }
  return 0;
}

void Savepoints::clear() {
  if (in_order_.empty()) return;
  in_order_.clear();
  by_name_ = {};
}

bool Savepoints::is_same_name(const std::string& a, const std::string& b) const {
  return a == b || (may_be_equal(a, b) && server_takes_for_equal(connect_(), a, b));
}

}  // namespace cdc::decode
