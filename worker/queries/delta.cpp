// One rule for each kind of stage; README.md works one through. With L and R as they were, L' and R' as they are, and
// dL and dR the differences:
//
//   kMap, kUnion   the stage over dL; dL + dR
//   kJoin          dL join R + L' join dR
//   kLookup        dL with R, and for the rows X of L' that dR may concern, X with R' - X with R
//   outer join     the inner join, and the rule of kLookup for the rows that match nothing
//
// No term mixes the two moments, so each is one statement under one snapshot. Terms are passed on as text for as long
// as possible, so that a change to one table goes through a whole chain of joins in a single statement.
#include "worker/queries/delta.h"

#include <algorithm>
#include <cassert>
#include <optional>

#include "worker/queries/bag_writer.h"
#include "worker/queries/stage_sql.h"

namespace cdc::queries {
namespace {

using Kind = Stage::Kind;
using Wrap = std::function<std::string(const std::string& rows)>;

void append(Delta& delta, const Delta& terms, const Wrap& wrap, std::optional<Moment> moment = std::nullopt) {
  for (const Term& term : terms) {
    assert(!moment || term.moment == Moment::kEither || term.moment == *moment);
    delta.push_back({wrap(term.sql), moment.value_or(term.moment)});
  }
}

Delta wrapped(const Delta& terms, const Wrap& wrap) {
  Delta delta;
  append(delta, terms, wrap);
  return delta;
}

Delta terms_of(const Changes& changes, const Columns& columns) {
  if (changes.size() == 0) return {};
  return {{"SELECT w" + more(columns) + " FROM " + changes.name(), Moment::kEither, true}};
}

class Calculation {
 public:
  Calculation(Round& round, const Plan& plan, Captures& captures) : round_(round), plan_(plan), captures_(captures) {}

  Delta of(const Stage& stage) {
    if (const auto known = known_.find(&stage); known != known_.end()) return known->second;
    Delta delta = derive(stage);
    if (stage.readers > 1) delta = settle(stage, "shared", stage, delta);
    return known_[&stage] = delta;
  }

 private:
  static std::string name(const Stage& stage, const char* role) {
    return "stage_" + std::to_string(stage.number) + "_" + role;
  }

  // Evaluates changes in the columns of `rows` and adds them up. They can then be read at either moment.
  Delta settle(const Stage& stage, const char* role, const Stage& rows, const Delta& delta) {
    if (delta.empty() || (delta.size() == 1 && delta[0].is_settled)) return delta;
    return terms_of(round_.collect(name(stage, role), fields_of(plan_, rows.columns), delta), rows.columns);
  }

  Delta derive(const Stage& stage) {
    switch (stage.kind) {
      case Kind::kInput:
        return captured(stage);
      case Kind::kUnit:
        return {};
      case Kind::kMap:
        return wrapped(of(*stage.left), [&](const std::string& rows) { return weighted_sql(stage, rows); });
      case Kind::kUnion: {
        Delta delta = of(*stage.left);
        append(delta, of(*stage.right), std::identity());
        return delta;
      }
      case Kind::kJoin:
        return join(stage);
      case Kind::kLookup:
        return look_up(stage);
      case Kind::kRows:
        return store(stage, wrapped(of(*stage.left), [&](const std::string& rows) {
                       return "SELECT w" + more(stage.stored) + " FROM (" + rows + ") l";
                     }));
      case Kind::kTotals:
        return add_to_totals(stage);
      case Kind::kGroups:
        return recompute_groups(stage);
    }
    return {};
  }

  Delta captured(const Stage& stage) {
    Capture& capture = captures_.at(stage.number);
    if (capture.is_empty()) return {};
    require_readable(*stage.input);
    Changes& changes = round_.new_changes(name(stage, "input"), fields_of(plan_, stage.columns));
    capture.move_to(changes);
    changes.finish();
    round_.note_input(changes.size());
    return terms_of(changes, stage.columns);
  }

  Delta join(const Stage& stage) {
    Delta left = of(*stage.left);
    Delta right = of(*stage.right);
    if ((!left.empty() && !right.empty()) || stage.keeps_right) left = settle(stage, "left", *stage.left, left);
    if (!left.empty() || stage.keeps_left) right = settle(stage, "right", *stage.right, right);
    const auto with_right = [&](const char* kind) -> Wrap {
      return [&stage, kind](const std::string& rows) {
        return weighted_join_sql(stage, rows, kind, read_sql(*stage.right));
      };
    };
    const Wrap with_left = [&](const std::string& rows) {
      return weighted_join_sql(stage, read_sql(*stage.left), "JOIN", rows);
    };
    // A side whose changes add up to nothing is the same at both moments.
    if (right.empty() && !stage.keeps_right) return wrapped(left, with_right(stage.keeps_left ? "LEFT JOIN" : "JOIN"));
    if (left.empty() && !stage.keeps_left) return wrapped(right, with_left);

    Delta delta;
    append(delta, left, with_right("JOIN"), Moment::kBefore);
    append(delta, right, with_left, Moment::kNow);
    const auto add_unmatched = [&](const Stage& side, const Delta& changed, const Stage& other, const Delta& of_other) {
      const Delta concerned = concerned_rows(stage, &side == stage.left ? "left_rows" : "right_rows", side, of_other);
      add_dependent(delta, side, changed, concerned,
                    [&](const std::string& rows) { return unmatched_sql(plan_, stage, rows, other); });
    };
    if (stage.keeps_left) add_unmatched(*stage.left, left, *stage.right, right);
    if (stage.keeps_right) add_unmatched(*stage.right, right, *stage.left, left);
    // Some terms pair a new row with an old one that it never met. They cancel here, before any expression sees them.
    return settle(stage, "out", stage, delta);
  }

  Delta look_up(const Stage& stage) {
    const Wrap with_values = [&](const std::string& rows) { return weighted_sql(stage, rows); };
    const Delta right = settle(stage, "right", *stage.right, of(*stage.right));
    if (right.empty()) return wrapped(of(*stage.left), with_values);
    const Delta left = settle(stage, "left", *stage.left, of(*stage.left));
    Delta delta;
    add_dependent(delta, *stage.left, left, concerned_rows(stage, "left_rows", *stage.left, right), with_values);
    return settle(stage, "out", stage, delta);
  }

  // For what a row gets from the rows of another side that it matches.
  static void add_dependent(Delta& delta, const Stage& side, const Delta& changed, const Delta& concerned,
                            const Wrap& evaluate) {
    append(delta, changed, evaluate, Moment::kBefore);
    append(delta, concerned, evaluate, Moment::kNow);
    append(
        delta, concerned,
        [&](const std::string& rows) {
          return evaluate("SELECT -w AS w" + more(side.columns) + " FROM (" + rows + ") l");
        },
        Moment::kBefore);
  }

  // The present rows of `side` that may match a changed row of the other side. Too many do no harm.
  Delta concerned_rows(const Stage& stage, const char* role, const Stage& side, const Delta& other) {
    if (other.empty()) return {};
    const std::string rows = "SELECT 1::bigint" + more(side.columns) + " FROM (" + read_sql(side) + ") l WHERE ";
    const std::string changed = " FROM (" + other.front().sql + ") r";
    if (stage.threshold.empty()) {
      return settle(stage, role, side,
                    {{rows + "EXISTS (SELECT" + changed + " WHERE " + stage.link + ")", Moment::kNow}});
    }
    const std::string has_moved =
        "(SELECT count(*) = 2 AND count(" + stage.threshold + ") = 2 AND sum(w) = 0" + changed + ")";
    const std::string value = "(SELECT " + stage.threshold + changed + " ORDER BY 1";
    return settle(stage, role, side,
                  {{rows + has_moved + " AND " + stage.compared + " BETWEEN " + value + " LIMIT 1) AND " + value +
                        " DESC LIMIT 1) UNION ALL " + rows + "NOT " + has_moved,
                    Moment::kNow}});
  }

  // Writes changes in the `stored` columns to the state table, and passes them on.
  Delta store(const Stage& stage, const Delta& delta) {
    if (delta.empty()) return {};
    const Fields fields = with_key(fields_of(plan_, stage.stored));
    const Changes& changes =
        round_.collect(name(stage, "out"), fields, wrapped(delta, [&](const std::string& rows) {
                         return "SELECT w, " + digest_sql(stage.stored) + more(stage.stored) + " FROM (" + rows + ") l";
                       }));
    write_changes(round_, {stage.table, stage.stored}, changes, fields);
    return terms_of(changes, stage.columns);
  }

  Delta recompute_groups(const Stage& stage) {
    const Delta changed = settle(stage, "left", *stage.left, of(*stage.left));
    if (changed.empty()) return {};
    const std::string keys = group_keys_sql(stage, changed.front().sql);
    const ByIndex by_index;
    return store(
        stage,
        {{"SELECT 1::bigint AS w, * FROM (" + groups_sql(stage, keys) + ") g UNION ALL SELECT -1, t.* FROM (" + keys +
              ") k, LATERAL (SELECT " + list(stage.stored) + " FROM " + stage.table + " WHERE " + stage.hash + " = k." +
              stage.left_hash + " AND " + same_group(list(stage.groups), list(stage.groups, "k.")) + " OFFSET 0) t",
          Moment::kNow}});
  }

  Delta add_to_totals(const Stage& stage) {
    const Delta addends = wrapped(of(*stage.left), [&](const std::string& rows) {
      return "SELECT 1::bigint, * FROM (" + totals_sql(stage, rows, false) + ") t";
    });
    if (addends.empty()) return {};
    const Changes& sums = round_.collect(name(stage, "sums"), fields_of(plan_, stage.stored), addends);
    if (sums.size() == 0) return {};
    const ByIndex by_index;
    return settle(stage, "out", stage, {{merge_sql(stage, sums), Moment::kNow}});
  }

  // Adds the sums to their groups, and returns each group as it was and as it is. A weight of NULL says that this went
  // wrong: a count fell below zero, or a sum is NaN, from which nothing can be subtracted.
  static std::string merge_sql(const Stage& stage, const Changes& sums) {
    Columns added{stage.count};
    for (const Computed& sum : stage.computed) added.push_back(sum.column);
    std::string items, differs = "false", is_sound = "coalesce(t." + stage.count + ", 0) + d." + stage.count + " >= 0";
    std::vector<std::string> settings;
    for (const Column& column : stage.stored) {
      items += ", t." + column + " AS old" + column + ", ";
      if (std::ranges::count(added, column) == 0) {
        items += "CASE WHEN t.ctid IS NULL THEN d." + column + " ELSE t." + column + " END AS " + column;
        continue;
      }
      const std::string total = "coalesce(t." + column + ", 0) + d." + column;
      items += total + " AS " + column;
      differs += " OR d." + column + " <> 0";
      is_sound += " AND (scale(d." + column + ") IS NOT NULL OR " + total + " <> 'NaN')";
      settings.push_back(column + " = m." + column);
    }
    const std::string stays = stage.groups.empty() ? "true" : "m." + stage.count + " > 0";
    return "WITH m AS MATERIALIZED (SELECT t.ctid AS tid, " + is_sound + " AS is_sound" + items + " FROM (" +
           totals_sql(stage, "SELECT * FROM " + sums.name(), true) + ") d LEFT JOIN LATERAL (SELECT ctid, * FROM " +
           stage.table + " t WHERE t." + stage.hash + " = d." + stage.hash + " AND " +
           same_group(list(stage.groups, "t."), list(stage.groups, "d.")) + " LIMIT 1) t ON true WHERE " + differs +
           ")," + " u AS (UPDATE " + stage.table + " t SET " + list(settings) + " FROM m WHERE t.ctid = m.tid AND " +
           stays + ")," + " x AS (DELETE FROM " + stage.table + " t USING m WHERE t.ctid = m.tid AND NOT " + stays +
           ")," + " i AS (INSERT INTO " + stage.table + " (" + list(stage.stored) + ") SELECT " + list(stage.stored) +
           " FROM m WHERE tid IS NULL AND " + stays + ")" + " SELECT -1::bigint" + more(stage.columns, "old") +
           " FROM m WHERE tid IS NOT NULL" + " UNION ALL SELECT CASE WHEN is_sound THEN 1 END" + more(stage.columns) +
           " FROM m WHERE NOT is_sound OR " + stays;
  }

  Round& round_;
  const Plan& plan_;
  Captures& captures_;
  std::map<const Stage*, Delta> known_;
};

}  // namespace

Delta calculate_delta(Round& round, const Plan& plan, Captures& captures) {
  return Calculation(round, plan, captures).of(*plan.result);
}

}  // namespace cdc::queries
