"""Continuous queries, and comparing their results with PostgreSQL's own answer."""

import re

from . import postgres


class Queries:
    """Queries over the targets of `cdc`, whose schema they call {s}. Their results go into schema `r`."""

    def __init__(self, cdc):
        self._cdc = cdc
        self._pg = cdc.pg
        self.oracles = {}

    def add(self, name, sql, oracle=None, **options):
        """`oracle` is the same query in other words. Returns the result."""
        self.oracles[name] = oracle or sql
        return self._cdc.call("add_query", f"r.{name}", sql.replace("{s}", self._cdc.my.name), **options)

    def status(self, name):
        (row,) = self._pg.dicts("SELECT * FROM mysql_cdc.queries WHERE target = %s::regclass", [f"r.{name}"])
        return row

    def rebuilt(self):
        """Why results were computed in full after their first build. That would hide a wrong change."""
        events = self._cdc.events("mapping")
        return [f"{event['target']}: {event['message']}" for event in events if "rebuilt" in event["message"]]

    def assert_current(self, *names, wait=True):
        """Each result has its query's rows in one snapshot, and they print the same."""
        if wait:
            self._cdc.wait()
        tables = self._pg.dicts(
            "SELECT target::text, live_view::text FROM mysql_cdc.tables WHERE live_view IS NOT NULL"
        )
        results = {row["target"]: row for row in self._pg.dicts("SELECT * FROM mysql_cdc.queries")}
        live = sorted({(row["target"], row["live_view"]) for row in [*tables, *results.values()] if row["live_view"]})
        for name in names or self.oracles:
            status = results[f"r.{name}"]
            assert status["state"] == "streaming", status
            sql = self.oracles[name].replace("{s}", self._cdc.my.name)
            for target, view in live:
                sql = _replace_name(sql, target, view)
            columns = self._pg.column(
                """SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
                   AND attname NOT IN ('_cdc_key', '_cdc_kept') ORDER BY attnum""",
                [status["live_view"] or status["target"]],
            )
            wrong = self._pg.rows(f"""
                WITH ours AS (SELECT ROW({", ".join(map(postgres.quote, columns))})::text
                              FROM {status["live_view"] or status["target"]}),
                     theirs AS (SELECT ROW(q.*)::text FROM ({sql}) q)
                SELECT 'extra', * FROM (TABLE ours EXCEPT ALL TABLE theirs) e
                UNION ALL SELECT 'missing', * FROM (TABLE theirs EXCEPT ALL TABLE ours) m LIMIT 10""")
            assert not wrong, f"{name}: {wrong}"


def _replace_name(sql, name, other):
    return re.sub(rf"\b{re.escape(name)}\b", other, sql)
