// A batch reads its claims with one statement, and stores those that changed with two.
#include "worker/apply/key_claims.h"

#include <algorithm>

#include "worker/catalog/key_claims.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/store/identity.h"
#include "worker/values/allocator.h"

#include "worker/pg/postgres.h"

namespace cdc::apply {
namespace {

// The catalog table replaced_key also holds the claims of dispatch/replaced_keys. Those are stored under plain
// identities, which begin with byte 0 or 1, so this prefix keeps the two kinds apart.
constexpr char kPrefix = '\2';

pg::Error collision_error(const catalog::Mapping& mapping, const std::string& first, const std::string& second,
                          const std::string& cause) {
  const std::string target = pg::relation_name(mapping.target);
  return {ERRCODE_UNIQUE_VIOLATION,
          "two rows of " + schema::display(mapping.table) + " have keys that are equal in PostgreSQL: " + first +
              " and " + second,
          cause,
          "Change one of the keys in MySQL, or give the key of " + target +
              " a type and a collation that tell them apart. Then run: SELECT mysql_cdc.resync(" +
              pg::quote_text(target) + ");"};
}

}  // namespace

KeyCollision::KeyCollision(const catalog::Mapping& of, const std::string& first, const std::string& second,
                           const std::string& cause)
    : TargetError(collision_error(of, first, second, cause), of.id) {}

KeyClaims::KeyClaims(const Destination& destination, std::span<const store::Change* const> changes)
    : destination_(destination), key_(*destination.lossy_key) {
  std::vector<std::string> names;
  for (const store::Change* change : changes) {
    if (!is_exempt(change->row)) names.push_back(name_of(change->row));
  }
  if (!names.empty()) load(names);
}

bool KeyClaims::is_exempt(const values::Row& row) const {
  return !key_.safe_if_ascii.empty() && std::ranges::all_of(key_.safe_if_ascii, [&](std::size_t entry) {
    return row.cells[entry] == values::Cell::kValue && schema::is_ascii(values::varlena_bytes(row.values[entry]));
  });
}

std::string KeyClaims::name_of(const values::Row& row) const {
  std::string name(1, kPrefix);
  store::append_identity(destination_.target, row, name);
  return name;
}

void KeyClaims::load(const std::vector<std::string>& names) {
  std::vector<std::string> found = catalog::find_key_claims(key_.mapping.id, names);
  for (std::size_t i = 0; i < names.size(); ++i) claims_.try_emplace(names[i], Claim{std::move(found[i])});
}

void KeyClaims::begin(const store::Stored* stored, std::span<const store::Change* const> run) {
  is_exempt_run_ = (stored == nullptr || is_exempt(stored->row)) &&
                   std::ranges::all_of(run, [&](const store::Change* change) { return is_exempt(change->row); });
  if (is_exempt_run_) return;
  owner_.clear();
  stored_name_ = stored != nullptr ? name_of(stored->row) : std::string();
  if (stored == nullptr) return;
  // The index may have found a row whose key is equal but has other bytes, such as 'A' for 'a' in citext.
  if (!claims_.contains(stored_name_)) load({stored_name_});
  if (!stored->marked) owner_ = claims_.at(stored_name_).source_key;
}

KeyClaims::Verdict KeyClaims::admit(const RowState& state, const store::Change& change) {
  if (is_exempt_run_) return Verdict::kApply;
  std::string source_key;
  if (change.source_row != nullptr) store::append_identity(key_.source_table, *change.source_row, source_key);
  const bool is_anothers = state.is_live() && !owner_.empty() && !source_key.empty() && owner_ != source_key;
  const bool meets_exempt_row = state.is_live() && owner_.empty() && is_exempt(state.row) && !is_exempt(change.row);
  if (change.kind == store::Change::Kind::kDelete) {
    if (is_anothers || meets_exempt_row) return Verdict::kSkip;
    owner_.clear();
    return Verdict::kApply;
  }
  // While a resync is due the target may have missed the other key's delete, and that resync will check all keys.
  if (is_anothers && !catalog::is_sync_queued(key_.mapping.id)) {
    throw KeyCollision(key_.mapping, describe(owner_), describe(source_key),
                       "They would share one row of the target, where both are " +
                           store::describe_key(destination_.target, change.row) + ".");
  }
  const bool keeps_rows = destination_.on_delete == catalog::OnDelete::kIgnore;
  if (change.recorded_as == store::Change::RecordedAs::kInsert && state.is_live() && owner_.empty() && !keeps_rows) {
    return Verdict::kUnknown;
  }
  owner_ = std::move(source_key);
  return meets_exempt_row ? Verdict::kApplyAndResync : Verdict::kApply;
}

void KeyClaims::end(const RowState& state) {
  if (is_exempt_run_) return;
  const std::string name = state.is_live() ? name_of(state.row) : std::string();
  if (!stored_name_.empty() && stored_name_ != name) set(stored_name_, {});
  if (!name.empty()) set(name, owner_);
}

void KeyClaims::set(const std::string& name, const std::string& source_key) {
  Claim& claim = claims_[name];
  if (claim.source_key != source_key) claim = {source_key, true};
}

void KeyClaims::save() {
  std::vector<std::string> released;
  std::vector<std::string> claimed;
  std::vector<std::string> source_keys;
  for (const auto& [name, claim] : claims_) {
    if (!claim.is_changed) continue;
    (claim.source_key.empty() ? released : claimed).push_back(name);
    if (!claim.source_key.empty()) source_keys.push_back(claim.source_key);
  }
  catalog::delete_key_claims(key_.mapping.id, released);
  catalog::store_key_claims(key_.mapping.id, claimed, source_keys);
}

std::string KeyClaims::describe(const std::string& source_key) const {
  values::Row row = values::absent_row(key_.source_table.columns.size());
  store::read_identity(key_.source_table, source_key, row);
  return store::describe_key(key_.source_table, row);
}

}  // namespace cdc::apply
