// Loads the flows, and keeps their notes until they can be stored.
#include "worker/dispatch/flows.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "worker/pg/records.h"

namespace cdc::dispatch {
namespace {

constexpr std::size_t kSeenBytesPerRow = std::size_t{512} << 10;
constexpr std::size_t kPendingKeysPerRow = 1000;
// Past this many in one transaction, one pass over the table is cheaper than reading rows by key.
constexpr std::size_t kMostPendingKeys = 200000;

std::optional<std::vector<std::size_t>> find_columns(const schema::Table& table,
                                                     const std::vector<std::string>& names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    const std::optional<std::size_t> column = schema::find_column(table, name);
    if (!column) return std::nullopt;
    columns.push_back(*column);
  }
  return columns;
}

// InnoDB changes a row index by index, the clustered one first, and at each follows the foreign keys by name.
auto cascade_order(const Table& parent, const Reference& reference) {
  const auto leads_with_reference = [&](const schema::Index& index) {
    return index.parts.size() >= reference.parent_columns.size() &&
           std::equal(reference.parent_columns.begin(), reference.parent_columns.end(), index.parts.begin(),
                      [&](std::size_t column, const schema::IndexPart& part) {
                        return schema::find_column(parent.definition(), part.column) == column;
                      });
  };
  const std::vector<schema::Index>& indexes = parent.definition().indexes;
  const schema::Index* clustered = schema::key_index(parent.definition());
  const auto index = clustered != nullptr && leads_with_reference(*clustered)
                         ? -1
                         : std::ranges::find_if(indexes, leads_with_reference) - indexes.begin();
  return std::tuple(index, reference.child->definition().name.database + "/" + reference.key->name);
}

}  // namespace

bool Table::descends_from(const Table& other) const { return std::ranges::find(ancestors, &other) != ancestors.end(); }

values::Converter& Table::converter() {
  if (!made_converter) made_converter = std::make_unique<values::Converter>(tracked.table);
  return *made_converter;
}

std::optional<std::string> pack_values(Table& table, const values::Row& row, std::span<const std::size_t> columns) {
  binlog::Arena arena;
  std::vector<binlog::Value> values;
  for (const std::size_t column : columns) {
    if (row.cells[column] != values::Cell::kValue) return std::nullopt;
    const std::optional<binlog::Value> value = table.converter().to_value(column, row.values[column], arena);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(binlog::pack(values));
}

std::string cascade_reason(const Table& syncing) {
  return "a cascade passed through " + schema::display(syncing.definition().name) +
         " while that table was being synced";
}

Flows::Flows(const catalog::Source& source, catalog::ParsedDefinitions& parsed)
    : source_(source), applier_(source, [this](catalog::MappingId id, const values::Row& row) {
        refetch(*by_id_.at(id), row, Damage::kMissingRows);
      }) {
  for (catalog::Tracked& tracked : catalog::all_tracked(source.id, &parsed)) {
    Table& table = tables_.emplace_back();
    table.tracked = std::move(tracked);
    table.key = schema::key_columns(table.definition());
    by_name_[table.definition().name.database + '\0' + table.definition().name.table] = &table;
  }

  std::map<catalog::MappingId, catalog::Scan> passes = catalog::source_scans(source.id);
  std::map<catalog::MappingId, std::int64_t> pending = catalog::source_pending(source.id);
  for (catalog::Mapping& mapping : catalog::source_mappings(source.id)) {
    has_mappings_ = true;
    Table* table = find(mapping.table.database, mapping.table.table);
    if (!mapping.failure.empty() || mapping.dropped || table == nullptr) continue;
    if (mapping.target == 0) {
      has_waiting_targets_ = true;
      continue;
    }
    Flow& flow = flows_.emplace_back();
    flow.table = table;
    flow.scan = std::move(passes[mapping.id]);
    flow.newest_pending = flow.pending_before_delete_missing = pending[mapping.id];
    if (flow.has_pending()) flow.pending_damage[Damage::kWrongKeys] = flow.newest_pending;
    flow.mapping = std::move(mapping);
    flow.is_listed = flow.needs_sync();
    if (flow.is_listed) sync_queue_.push_back(&flow);
    table->flows.push_back(&flow);
    by_id_[flow.mapping.id] = &flow;
  }
  connect_tables();
}

void Flows::connect_tables() {
  for (Table& child : tables_) {
    for (const schema::ForeignKey& key : child.definition().foreign_keys) {
      if (!key.cascades()) continue;
      Table* parent = find(key.parent.database, key.parent.table);
      if (parent == nullptr) continue;
      const auto parent_columns = find_columns(parent->definition(), key.parent_columns);
      const auto child_columns = find_columns(child.definition(), key.columns);
      if (parent_columns && child_columns)
        parent->children.push_back({parent, &child, &key, *parent_columns, *child_columns});
    }
  }
  for (Table& parent : tables_) {
    std::ranges::sort(parent.children, {}, [&](const Reference& each) { return cascade_order(parent, each); });
    for (const Reference& reference : parent.children) reference.child->references.push_back(&reference);
  }
  for (Table& table : tables_) {
    const auto add_children = [&](const Table& parent) {
      for (const Reference& reference : parent.children) {
        std::vector<Table*>& ancestors = reference.child->ancestors;
        if (!ancestors.empty() && ancestors.back() == &table) continue;
        ancestors.push_back(&table);
        table.descendants.push_back(reference.child);
      }
    };
    add_children(table);
    for (std::size_t next = 0; next != table.descendants.size();) add_children(*table.descendants[next++]);
  }
}

Table* Flows::find(std::string_view database, std::string_view table) {
  name_buffer_.assign(database).append(1, '\0').append(table);
  const auto found = by_name_.find(name_buffer_);
  return found == by_name_.end() ? nullptr : found->second;
}

apply::TableWriter& Flows::writer(Flow& flow) {
  if (flow.writer == nullptr) flow.writer = &applier_.add_writer(flow.mapping, flow.table->definition());
  if (std::exchange(flow.used_in, transaction_) != transaction_) ++writers_in_use_;
  return *flow.writer;
}

void Flows::note(Flow& flow) {
  if (!std::exchange(flow.is_unsaved, true)) unsaved_.push_back(&flow);
  if (flow.needs_sync() && !std::exchange(flow.is_listed, true)) sync_queue_.push_back(&flow);
}

void Flows::note_scan(Flow& flow) {
  flow.scan_changed = true;
  note(flow);
}

bool Flows::request_resync(Flow& flow, const std::string& reason) {
  if (flow.scan.queued()) return false;
  if (!flow.scan.wanted()) flow.wanted_since = ++requests_;
  flow.scan.asked = flow.scan.started + 1;
  flow.request = reason;
  note(flow);
  return true;
}

bool Flows::request_resync_from(Table& table, const binlog::Position& position, const std::string& reason) {
  bool is_new = false;
  const auto request = [&](Table& each) {
    if (each.is_newer_than(position)) return;
    for (Flow* flow : each.flows) is_new = request_resync(*flow, reason) || is_new;
  };
  request(table);
  for (Table* descendant : table.descendants) request(*descendant);
  return is_new;
}

void Flows::refetch(Flow& flow, const values::Row& row, Damage damage) {
  note_pending(flow, pack_values(*flow.table, row, flow.table->key), {}, damage);
}

void Flows::refetch(Flow& flow, const std::optional<std::string>& packed_key, Damage damage) {
  note_pending(flow, packed_key, {}, damage);
}

void Flows::refetch(Flow& flow, const values::Row& row, std::span<const std::size_t> columns, Damage damage) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) names.push_back(flow.table->definition().columns[column].name);
  note_pending(flow, pack_values(*flow.table, row, columns), names, damage);
}

void Flows::note_pending(Flow& flow, std::optional<std::string> packed, const std::vector<std::string>& names,
                         Damage damage) {
  // A pass that has not begun will read every row.
  if (flow.scan.wanted() && !flow.scan.under_way()) return;
  if (!packed) {
    request_resync(flow,
                   "a change did not tell all values of a row that has no key by which to read it, or met a row "
                   "that may belong to an equal key");
    return;
  }
  std::vector<std::string>& keys = flow.pending[names];
  keys.push_back(std::move(*packed));
  flow.pending_damage[damage] = Flow::kUnsaved;
  if (keys.size() > kMostPendingKeys) {
    flow.pending.clear();
    request_resync(flow, "changes to very many rows did not tell all their values");
  }
  note(flow);
}

void Flows::see(Flow& flow, std::string_view identity) {
  pg::append_record(flow.seen, identity);
  if (flow.seen.size() >= kSeenBytesPerRow) catalog::add_seen(flow.mapping.id, std::exchange(flow.seen, {}));
  note(flow);
}

void Flows::save() {
  for (Flow* flow : std::exchange(unsaved_, {})) {
    const catalog::MappingId id = flow->mapping.id;
    flow->is_unsaved = false;
    // The request counts from the stored pass, so that goes first.
    if (std::exchange(flow->scan_changed, false)) catalog::store_scan(id, flow->scan);
    if (const auto reason = std::exchange(flow->request, {})) {
      catalog::request_sync(flow->mapping, *reason, catalog::Urgency::kAfterScan);
    }
    if (!flow->seen.empty()) catalog::add_seen(id, std::exchange(flow->seen, {}));
    for (const auto& [columns, keys] : std::exchange(flow->pending, {})) {
      std::string joined;
      for (std::size_t i = 1; i <= keys.size(); ++i) {
        pg::append_record(joined, keys[i - 1]);
        if (i % kPendingKeysPerRow != 0 && i != keys.size()) continue;
        flow->newest_pending = catalog::add_pending(id, columns, std::exchange(joined, {}));
      }
    }
    for (auto& [damage, newest] : flow->pending_damage) newest = std::min(newest, flow->newest_pending);
  }
}

void Flows::end_transaction() {
  applier_.end_transaction();
  save();
  ++transaction_;
  writers_in_use_ = 0;
}

}  // namespace cdc::dispatch
