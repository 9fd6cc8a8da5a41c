// Carries `casts` through renames, and retypes the columns whose type a setting chooses.
#include "worker/ddl/chosen_columns.h"

#include <algorithm>
#include <cassert>

#include "worker/ddl/retype.h"
#include "worker/schema/text.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/convert_columns.h"
#include "worker/setup/live_view.h"
#include "worker/setup/types.h"
#include "worker/transform/cast_rules.h"

namespace cdc::ddl {

catalog::Casts casts_after(const catalog::Mapping& mapping, const DefinitionChange& change) {
  catalog::Casts casts;
  for (const transform::CastRule& rule : transform::cast_rules(mapping.settings.casts)) {
    const auto is_subject = [&](const std::optional<std::size_t>& origin) {
      return origin && schema::same_name(change.before.columns[*origin].name, rule.subject.name);
    };
    const auto after = rule.is_for_column() ? std::ranges::find_if(change.origins, is_subject) : change.origins.end();
    const bool is_kept = after != change.origins.end();
    const std::string name = is_kept ? change.after.columns[after - change.origins.begin()].name : rule.subject.name;
    if (is_kept && name != change.before.columns[**after].name) {
      casts[transform::column_rule_key(change.after.name, name)] = rule.type;
    } else if (const auto place = schema::find_column(change.after, name);
               is_kept || !place || !change.origins[*place]) {
      // Otherwise its column is gone, and another has been renamed to that name.
      casts[rule.key] = rule.type;
    }
  }
  return casts;
}

bool retype_chosen(AlteredTarget& target, const std::string& column, const setup::TargetColumns::Column& before,
                   const setup::TargetColumns::Column& after, bool in_key) {
  assert(before.chosen || after.chosen);
  const catalog::Mapping& mapping = target.mapping;
  const values::PgType present = target.column(column).value().type;
  const bool had_wanted = setup::has_wanted_type(present, before);
  if (setup::has_wanted_type(present, after)) {
    if (!before.definition || !after.definition || before.definition->labels != after.definition->labels) {
      setup::fit_enum_type(mapping, column, after);
    } else {
      // `before` is not what the target last had if the table has come back after a drop.
      setup::extend_enum_type(mapping, column, after, setup::LabelUse::kAfterCommit);
    }
    // As text, 1.5 is not 1.50.
    const bool is_same_value = before.type == after.type || setup::same_family(present, after.type);
    if (!is_same_value) target.resync = "the type of column " + pg::quote_name(column) + " changed";
    return false;
  }
  if (before.type == after.type && before.chosen == after.chosen) return false;

  bool replaced = false;
  const auto change_plain_type = [&] {
    if (before.type != after.type) replaced = retype(target, {column, before.type, after.type, in_key});
  };
  // A type that the user chose stays, as far as retype() leaves it.
  if (!had_wanted && !mapping.created) {
    change_plain_type();
    return replaced;
  }
  // Views are rebuilt once, since they may not work with the types in between.
  setup::without_live_view(mapping, {column}, [&] {
    // If the rows do not allow it, retype() takes the column for a user's, and resyncs.
    if (had_wanted && before.chosen) setup::attempt([&] { setup::use_plain_type(mapping, column, before); });
    change_plain_type();
    setup::use_chosen_type(mapping, column, after);
  });
  return replaced;
}

}  // namespace cdc::ddl
