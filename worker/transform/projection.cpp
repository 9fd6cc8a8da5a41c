// The query runs as the mapping's owner, and then the casts as the target's.
#include "worker/transform/projection.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/transform/cast.h"
#include "worker/transform/cast_rules.h"
#include "worker/transform/expression.h"
#include "worker/transform/query.h"
#include "worker/values/allocator.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace cdc::transform {
namespace {

// One column that the mapping writes.
struct WrittenColumn {
  std::string column;
  values::PgType type;
  bool not_null = false;
};

struct Entry : WrittenColumn {
  enum class From { kConstant, kColumn, kQuery };
  From from = From::kColumn;
  std::size_t index = 0;  // of the constant, the source's column or the query's
  bool may_merge = false;
  std::unique_ptr<Cast> cast{};
};

// The compiled query and casts, which are rebuilt when definitions_version() changes.
struct Program {
  pg::Memory memory{"mysql_cdc projection", pg::Memory::Use::kLittle};
  std::uint64_t version = definitions_version();
  std::optional<RowQuery> query;
  std::vector<Entry> entries;
  std::vector<std::size_t> key;
  std::vector<std::size_t> casts;      // the entries that have one
  std::vector<std::size_t> key_casts;  // those of them in the key
  bool casts_built_in = true;
  bool uses_definitions = false;
  bool passes_through = false;  // the source's row is the target's
};

std::optional<ExpressionScope> scope_unless(bool built_in, Oid role) {
  if (built_in && has_default_settings()) return std::nullopt;
  return std::optional<ExpressionScope>(std::in_place, role);
}

bool is_date(Oid type) { return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID; }

}  // namespace

struct Projection::State {
  State(const catalog::Mapping& own_mapping, const schema::Table& own_table) : mapping(own_mapping), table(own_table) {}

  void add_target_column(Relation target, const std::string& name) {
    TupleDesc description = RelationGetDescr(target);
    const AttrNumber number = pg::call([&] { return get_attnum(RelationGetRelid(target), name.c_str()); });
    if (number <= 0) {
      throw pg::Error(ERRCODE_UNDEFINED_COLUMN, "target table " + target_name + " has no column \"" + name + "\"",
                      "The mapping of " + schema::display(mapping.table) + " writes to it.",
                      "Add the column again or rename it back, then run mysql_cdc.resync on the table.");
    }
    const auto* attribute = TupleDescAttr(description, number - 1);
    attributes.push_back(number);
    columns.push_back({name, {attribute->atttypid, attribute->atttypmod}, attribute->attnotnull});
  }

  // Records in `entry` where its value comes from, and returns the type of that value.
  values::PgType find_input(const Program& built, const std::string& name, Entry& entry) const {
    if (!built.query) {
      const std::optional<std::size_t> column = schema::find_column(table, name);
      if (!column) lacks(name, "source table " + schema::display(mapping.table));
      entry.index = *column;
      return values::natural_type(table.columns[*column]);
    }
    const ParsedQuery& parsed = built.query->parsed();
    const auto& outputs = parsed.shape.columns;
    const auto found = std::find_if(outputs.begin(), outputs.end(), [&](const auto& c) { return c.name == name; });
    if (found == outputs.end()) lacks(name, "the query");
    const std::size_t output = found - outputs.begin();
    const std::optional<std::size_t> copies = parsed.outputs[output].copies;
    entry.from = copies ? Entry::From::kColumn : Entry::From::kQuery;
    entry.index = copies.value_or(output);
    return found->type;
  }

  [[noreturn]] void lacks(const std::string& column, const std::string& where) const {
    throw pg::Error(ERRCODE_UNDEFINED_COLUMN, where + " has no column \"" + column + "\" for " + target_name, {},
                    "Run mysql_cdc.resync on the table, which pairs its columns anew.");
  }

  void plan_entry(Program& built, std::size_t i) const {
    Entry& entry = built.entries[i];
    values::PgType type{TEXTOID};
    if (i < constants.size()) {
      entry.from = Entry::From::kConstant;
      entry.index = i;
    } else {
      type = find_input(built, mapping.columns[i - constants.size()].source, entry);
    }
    const schema::Column* column = entry.from == Entry::From::kColumn ? &table.columns[entry.index] : nullptr;
    // From here on, not_null means that a zero date, which the Converter makes NULL for a nullable source column, must
    // become -infinity instead because the target column is NOT NULL.
    entry.not_null = entry.not_null && column != nullptr && column->nullable && is_date(type.oid);
    if (type == entry.type) return;
    Cast cast = column != nullptr ? Cast(*column, entry.type, entry.column, mapping.settings.time_zone)
                                  : Cast(type, entry.type, entry.column);
    built.uses_definitions = true;
    entry.may_merge = cast.may_merge_values();
    if (cast.changes_nothing()) return;
    if (column != nullptr && mapping.created &&
        (mapping.settings.types == catalog::Types::kNative || !mapping.settings.casts.empty())) {
      cast.set_hint("Cast the column to a type that holds it: " +
                    plain_cast_sql(target_name, mapping.settings.casts, table, *column));
    }
    built.casts_built_in = built.casts_built_in && cast.is_built_in();
    built.casts.push_back(i);
    entry.cast = std::make_unique<Cast>(std::move(cast));
  }

  void plan_key(Program& built) const {
    const std::vector<std::size_t> source_key = schema::key_columns(table);
    if (source_key.empty()) return;
    built.key.resize(constants.size());
    std::iota(built.key.begin(), built.key.end(), 0);
    for (std::size_t part = 0; part < source_key.size(); ++part) {
      const std::string& name = built.query
                                    ? built.query->parsed().shape.columns[built.query->parsed().shape.key[part]].name
                                    : table.columns[source_key[part]].name;
      std::size_t i = constants.size();
      const auto is_part = [&] {
        if (built.query) return mapping.columns[i - constants.size()].source == name;
        return built.entries[i].index == source_key[part];
      };
      while (i < built.entries.size() && !is_part()) ++i;
      if (i == built.entries.size()) lacks(name, "the mapping");
      built.key.push_back(i);
    }
    std::copy_if(built.key.begin(), built.key.end(), std::back_inserter(built.key_casts),
                 [&](std::size_t i) { return built.entries[i].cast != nullptr; });
  }

  std::unique_ptr<Program> build() const {
    auto built = std::make_unique<Program>();
    const pg::InMemory in_program(built->memory.get());
    if (!mapping.query.empty()) {
      const ExpressionScope scope(mapping.owner);
      built->query.emplace(mapping.query, table, mapping.lowercase);
      built->uses_definitions = true;
    }
    for (const WrittenColumn& column : columns) built->entries.push_back({column});
    const ExpressionScope scope(target_owner);
    built->passes_through = !built->query && columns.size() == table.columns.size();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      plan_entry(*built, i);
      const Entry& entry = built->entries[i];
      built->passes_through &= entry.from == Entry::From::kColumn && entry.index == i && !entry.cast && !entry.not_null;
    }
    plan_key(*built);
    return built;
  }

  void refresh() {
    if (program->uses_definitions && program->version != definitions_version()) program = build();
  }

  values::Row new_row(const values::Row& in) const {
    values::Row out = values::absent_row(columns.size());
    out.replaced = in.replaced;
    out.key_replaced = in.key_replaced;
    return out;
  }

  void copy(std::size_t i, const values::Row& in, values::Row& out) const {
    const Entry& entry = program->entries[i];
    if (entry.from == Entry::From::kConstant) {
      out.values[i] = values::Allocator().varlena(constants[entry.index]);
      out.cells[i] = values::Cell::kValue;
    } else if (entry.from == Entry::From::kColumn) {
      out.values[i] = in.values[entry.index];
      const bool replaced_date = entry.not_null && in.cells[entry.index] == values::Cell::kNull && out.values[i] != 0;
      out.cells[i] = replaced_date ? values::Cell::kValue : in.cells[entry.index];
    }
  }

  Result run_query(const values::Row& in, values::Row& out) const {
    RowQuery& query = *program->query;
    if (!can_evaluate(query.parsed().filter, in)) return Result::kIncomplete;
    const auto scope = scope_unless(query.is_built_in(), mapping.owner);
    if (!query.passes(in)) return Result::kFiltered;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Entry& entry = program->entries[i];
      if (entry.from == Entry::From::kQuery && can_evaluate(query.parsed().outputs[entry.index], in)) {
        out.cells[i] = query.compute(entry.index, in, out.values[i]);
      }
      if (out.cells[i] != values::Cell::kValue && out.cells[i] != values::Cell::kNull) return Result::kIncomplete;
    }
    return Result::kRow;
  }

  void run_casts(std::span<const std::size_t> which, values::Row& out) const {
    if (which.empty()) return;
    const auto scope = scope_unless(program->casts_built_in, target_owner);
    for (const std::size_t i : which) {
      const std::unique_ptr<Cast>& cast = program->entries[i].cast;
      if (cast && out.cells[i] != values::Cell::kAbsent)
        out.values[i] = cast->apply(out.values[i], out.cells[i] == values::Cell::kNull);
    }
  }

  const catalog::Mapping& mapping;
  const schema::Table& table;
  std::string target_name;
  Oid target_owner = 0;
  std::vector<std::string> constants;
  std::vector<std::int16_t> attributes;
  std::vector<WrittenColumn> columns;
  std::vector<std::size_t> key;
  std::unique_ptr<Program> program;
};

void require_cast(values::PgType from, values::PgType to, const std::string& column) {
  if (from == to) return;
  const pg::Memory memory{"mysql_cdc cast check"};
  const pg::InMemory in_memory(memory.get());
  const Cast cast(from, to, column);
}

Projection::Projection(const catalog::Source& source, const catalog::Mapping& mapping, const schema::Table& table,
                       Relation target)
    : state_(std::make_unique<State>(mapping, table)) {
  State& state = *state_;
  state.target_name = pg::relation_name(RelationGetRelid(target));
  state.target_owner = target->rd_rel->relowner;
  if (mapping.shares_target()) {
    state.constants = {source.name, schema::display(mapping.table)};
    state.add_target_column(target, catalog::kRouteSourceColumn);
    state.add_target_column(target, catalog::kRouteTableColumn);
  }
  for (const catalog::ColumnPair& pair : mapping.columns) state.add_target_column(target, pair.target);
  state.program = state.build();
  state.key = state.program->key;
}

Projection::~Projection() = default;

std::span<const std::int16_t> Projection::attributes() const { return state_->attributes; }
std::span<const std::size_t> Projection::key() const { return state_->key; }
std::size_t Projection::constants() const { return state_->constants.size(); }

bool Projection::may_merge_values(std::size_t entry) const { return state_->program->entries[entry].may_merge; }

Projection::Result Projection::project(const values::Row& in, values::Row& out) {
  State& state = *state_;
  if (state.program->passes_through) {
    out = in;
    return Result::kRow;
  }
  state.refresh();
  const Program& program = *state.program;
  values::Row row = state.new_row(in);
  for (std::size_t i = 0; i < program.entries.size(); ++i) state.copy(i, in, row);
  Result result = program.query ? state.run_query(in, row) : Result::kRow;
  const auto is_patch = [&](std::size_t i) { return row.cells[i] == values::Cell::kJsonPatch; };
  if (result == Result::kRow && std::any_of(program.casts.begin(), program.casts.end(), is_patch)) {
    result = Result::kIncomplete;
  }
  if (result == Result::kRow) {
    state.run_casts(program.casts, row);
  } else {
    row = project_key(in);
  }
  out = row;
  return result;
}

values::Row Projection::project_key(const values::Row& in) {
  State& state = *state_;
  state.refresh();
  values::Row out = state.new_row(in);
  for (std::size_t i = 0; i < state.constants.size(); ++i) state.copy(i, in, out);
  for (const std::size_t i : state.key) {
    if (i >= state.constants.size()) state.copy(i, in, out);
  }
  state.run_casts(state.program->key_casts, out);
  return out;
}

}  // namespace cdc::transform
