"""The steps on PostgreSQL's side: mappings and their settings, users' objects, continuous queries, pauses, crashes.

The target of an add_table is named `m<number>_<table>`, which tells the audit what it must follow.
"""

from .script import TABLES, step
from .writes import change

# Both servers can run these, and the audit has MySQL do so.
_TRANSFORMS = [
    "SELECT id, f0, v FROM {} WHERE v <> 1",
    "SELECT id, f0, v, v * 2 + 1 AS odd FROM {}",
    "SELECT id, f0, v, CASE WHEN f1 IS NULL THEN 0 ELSE v END AS linked FROM {} WHERE f0 IS NOT NULL OR v > 1",
]
# Each table has an alias, so that the audit can put the table's live rows in its place.
_QUERIES = [
    "SELECT x.v, count(*) AS n, count(x.f0) AS linked FROM {} x GROUP BY x.v",
    "SELECT count(*) AS n, sum(x.v) AS total, max(x.v) AS most FROM {} x",
    "SELECT x.id, y.v FROM {} x JOIN {} y ON y.id = x.f0",
    "SELECT x.v, sum(y.v) AS total, count(y.id) AS n FROM {} x LEFT JOIN {} y ON y.f0 = x.id GROUP BY x.v",
    "SELECT x.id, x.v FROM {} x WHERE NOT EXISTS (SELECT FROM {} y WHERE y.f0 = x.id AND y.v > 0)",
    "SELECT DISTINCT x.v, y.v AS other FROM {} x RIGHT JOIN {} y ON x.f0 = y.id",
    "SELECT x.v FROM {} x UNION ALL SELECT y.v FROM {} y WHERE y.f0 IS NULL",
    "SELECT x.id, rank() OVER (PARTITION BY x.f0 IS NULL ORDER BY x.v) AS place FROM {} x",
]


def _mode(script):
    return f"'{script.pick(['hard', 'soft'])}'"


def _settings(script, has_all_columns=True):
    choices = {
        "history": ["history => true"] * 3 + [""],
        "native types": ["types => 'native'"],
        "exclusions": ["exclude_columns => '{secret}'" * has_all_columns],
        "indexes": ["copy_indexes => true"] * 3 + ["copy_indexes => false"],
    }
    return filter(None, [script.pick(settings) for theme, settings in choices.items() if theme in script.themes])


def _target(script):
    return script.pick(script.targets)


def map_database(script):
    script.targets += [f"$db.{table}" for table in TABLES]
    script.call("add_database", "'src'", "'$db'", _mode(script), *_settings(script))


def add_route(script):
    script.targets.append("public.merged")
    script.call("add_route", "'src'", r"'$db\.t[0-2]'", "'merged'", _mode(script), *_settings(script))


@step(3, "single tables")
def add_table(script):
    table, mode = script.pick(TABLES), script.pick(["hard", "hard", "soft", "soft", "ignore"])
    target = f"{script.new_name('m')}_{table}"
    script.targets += [f"public.{target}"] * (mode != "ignore" or not script.targets)
    query = script.maybe(f"query => '{script.pick(_TRANSFORMS).format(table)}'", 0.5 * ("transforms" in script.themes))
    more = [*filter(None, [query]), *_settings(script, not query)]
    script.call("add_table", "'src'", f"'$db.{table}'", f"'{mode}'", f"'{target}'", *more)
    _write_while_it_copies(script)


def _write_while_it_copies(script):
    if "slow copies" in script.themes and not script.is_paused:
        for _ in range(3):
            script.steps.append(("chunk", None))
            script.mysql(*(change(script) for _ in range(4)))


@step(2)
def resync(script):
    script.call("resync", f"'{_target(script)}'")
    _write_while_it_copies(script)


@step(2)
def switch_mode(script):
    script.call("set_delete_mode", f"'{_target(script)}'", _mode(script))


@step(0.5)
def purge(script):
    script.call("purge_deleted", f"'{_target(script)}'", "'infinity'")


@step(0.5)
def remove_table(script):
    script.call("remove_table", f"'{_target(script)}'")


@step(1, "history")
def switch_history(script):
    script.call("alter_table", f"'{_target(script)}'", f"history => {script.pick(['true', 'true', 'false'])}")


@step(1, "indexes")
def switch_indexes(script):
    script.call("alter_table", f"'{_target(script)}'", f"copy_indexes => {script.pick(['true', 'false'])}")


@step(1, "transforms", "single tables")
def change_transform(script):
    target = _target(script)
    if target.startswith("public.m") and "_" in target:
        script.call("alter_table", f"'{target}'", f"query => '{script.pick(_TRANSFORMS).format(target[-2:])}'")


@step(2, "views")
def add_view(script):
    target, shape = _target(script) + script.maybe("_live", 0.3), script.pick(["id, v", "sum(v)"])
    script.pg(
        f"CREATE {script.maybe('MATERIALIZED ', 0.2)}VIEW {script.new_name('report')} AS SELECT {shape} FROM {target}"
    )


@step(3, "queries")
def add_query(script):
    query = script.pick(_QUERIES).format(_target(script), _target(script))
    script.call("add_query", f"'{script.new_name('result')}'", f"'{query}'", _mode(script))


@step(1, "cut-over")
def prepare_cutover(script):
    script.call("prepare_cutover", "'src'")


@step(5)
def pause_or_resume(script):
    script.is_paused = not script.is_paused
    script.steps.append(("pause" if script.is_paused else "resume", None))


@step(0.5)
def crash(script):
    script.steps.append(("crash", None))


@step(6)
def check(script):
    if script.is_paused:
        pause_or_resume(script)
    script.steps.append(("check", None))
