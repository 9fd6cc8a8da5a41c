"""What must hold whenever a script has waited for the worker.

It goes by the two servers' catalogs and by the steps that were taken, so it can judge any part of a script.
"""

import re
from collections import Counter

import psycopg
from harness import compare, mysql, postgres

from .script import SECRET, SHARDS

_HELPER_TABLE = re.compile(r"_.*_(gho|del)")
_RECORDED = "id, f0, v"  # the columns that every target has


class Audit:
    def __init__(self, cdc):
        self.compared = 0
        self._cdc = cdc
        self._my = cdc.my
        self._pg = cdc.pg
        self._calls = []
        self._has_traded = False
        self._soft_counts = {}
        self._moments = []

    def note(self, kind, call):
        """Is told each statement that a server took."""
        if kind == "mysql":
            self._has_traded |= " TO spare" in call
            return
        self._calls.append(call)
        if re.search("'hard'|purge_deleted", call):
            self._soft_counts = {}
        if re.search("history =>|query =>|remove_table", call):
            self._moments = []

    def checks(self):
        return [
            self.mappings,
            self.rows,
            self.marked_rows,
            self.indexes,
            self.secrets,
            self.history,
            self.results,
        ]

    def mappings(self):
        """Every table that a rule covers is mapped, and the target of an add_table is with its table's name."""
        tables, rows = set(self._my.tables()), self._cdc.mappings()
        for row in rows:
            assert row["state"] == "streaming" or row["state"] == "dropped", row
            if (named := re.fullmatch(r"m\d+_(t\d)", row["target"] or "")) and named[1] in tables:
                # Two tables that add_table has mapped keep their targets when they trade names.
                assert (_table(row), row["state"]) == (named[1], "streaming") or self._has_traded, row
        if self._called("remove_table"):
            return
        for function, target, covered in [
            ("add_database", f"{self._my.name}.", {table for table in tables if not _HELPER_TABLE.fullmatch(table)}),
            ("add_route", "merged", tables & set(SHARDS)),
        ]:
            mapped = {_table(row) for row in self._streaming() if row["target"].startswith(target)}
            assert covered <= mapped or not self._called(function), f"{function} lacks {covered - mapped}: {rows}"

    def rows(self):
        """The live rows are the source's. Under `ignore`, the source's are among the target's."""
        for row in self._streaming():
            self.compared += 1
            (self._compare_transformed if row["query"] else self._compare_mirrored)(row, row["on_delete"] == "ignore")

    def marked_rows(self):
        """A `soft` target never has fewer rows than before."""
        soft = "SELECT DISTINCT target::oid, target::text FROM mysql_cdc.tables WHERE on_delete = 'soft'"
        counts = {oid: self._pg.value(f"SELECT count(*) FROM {name}") for oid, name in self._pg.rows(soft) if oid}
        for oid in counts.keys() & self._soft_counts.keys():
            assert counts[oid] >= self._soft_counts[oid], f"the soft target {oid} has lost rows"
        self._soft_counts = counts

    def indexes(self):
        """Each index that the script has made on the source has one on the target that starts with the same column."""
        for row in self._streaming():
            if not row.get("copy_indexes") or row["query"]:
                continue
            definitions = self._pg.column(
                "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = %s::regclass AND indisvalid",
                [row["target"]],
            )
            indexes = self._my.dicts(f"SHOW INDEX FROM {mysql.quote(_table(row))} WHERE Key_name LIKE 'ix%'")
            named = {index["Key_name"] for index in indexes}
            named -= {index["Key_name"] for index in indexes if index["Column_name"] in _excluded(row)}
            for index in indexes:
                if index["Key_name"] in named and index["Seq_in_index"] == 1:
                    column = (row.get("renamed_columns") or {}).get(index["Column_name"], index["Column_name"].lower())
                    starts = rf"USING \w+ \([^,]*(?<!\w){re.escape(column)}(?!\w)"
                    assert any(re.search(starts, each) for each in definitions), (row["target"], index, definitions)

    def secrets(self):
        """If every mapping leaves the column out, its values are in no table at all."""
        mapping_calls = [call for call in self._calls if re.search(r"add_(table|database|route)", call)]
        if not all("exclude_columns" in call for call in mapping_calls):
            return
        tables = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND oid >= 16384"
        holds = f"SELECT '{{0}}' FROM {{0}} x WHERE x::text ~ '{SECRET}|{SECRET.encode().hex()}'"
        assert not (found := self._pg.column(" UNION ".join(map(holds.format, self._pg.column(tables))))), found

    def history(self):
        """Just before the first transaction that was recorded after a check, a target was as that check saw it."""
        targets = {row["target"]: row for row in self._streaming() if row["history"] and row["on_delete"] != "ignore"}
        now = {self._pg.value("SELECT %s::regclass::oid", [target]): row for target, row in targets.items()}
        for oid, last_record, rows in self._moments:
            row = now.get(oid)
            # A crash can take back the last commits, whose records then come again under other ids.
            if not row or self._last_record(row["history"], last_record[0]) != last_record:
                continue
            records = f"SELECT cause, position FROM {row['history']} WHERE id > %s ORDER BY id LIMIT 1"
            for cause, position in self._pg.rows(records, [last_record[0]]):
                if cause in ("change", "cascade", "truncate"):
                    as_of = f"SELECT {_RECORDED} FROM mysql_cdc.as_of(NULL::{row['target']}, before => %s)"
                    try:
                        then = Counter(self._pg.rows(as_of, [position]))
                    except psycopg.errors.ObjectNotInPrerequisiteState as refusal:
                        assert "does not cover" in str(refusal), refusal  # A repair leaves a gap.
                        continue
                    except psycopg.DataError as refusal:
                        assert "cannot hold a value of that moment" in str(refusal), refusal
                        continue
                    _assert_same(f"{row['target']} before {position}", rows, then)
        self._moments = self._moments[-len(now) :] + [
            (
                oid,
                self._last_record(row["history"]),
                Counter(self._pg.rows(f"SELECT {_RECORDED} FROM {row['target']} WHERE {_live(row)}")),
            )
            for oid, row in now.items()
        ]

    def _last_record(self, history, up_to=2**63 - 1):
        last = f"SELECT id, op, key::text, position FROM {history} WHERE id <= %s ORDER BY id DESC LIMIT 1"
        return next(iter(self._pg.rows(last, [up_to])), (0,))

    def results(self):
        """Each continuous query's result is PostgreSQL's own answer over the live rows."""
        if not self._called("add_query"):
            return
        live = {row["target"]: _live(row) for row in self._cdc.mappings()}

        def live_rows(match):
            return f"(SELECT * FROM {match[0]} WHERE {live[match[0].removeprefix('public.')]})"

        for result in self._pg.dicts("SELECT * FROM mysql_cdc.queries"):
            query = re.sub(rf"\b(public|{self._my.name})\.\w+", live_rows, result["query"])
            answer = self._pg.connection.execute(query, prepare=False)
            columns = ", ".join(column.name for column in answer.description)
            table = f"{result['target']}{'_live' * (result['on_delete'] == 'soft')}"
            expected, actual = Counter(answer), Counter(self._pg.rows(f"SELECT {columns} FROM {table}"))
            _assert_same(table, expected, actual)

    def _called(self, function):
        return any(f".{function}(" in call for call in self._calls)

    def _streaming(self):
        return [row for row in self._cdc.mappings() if row["state"] == "streaming"]

    def _compare_mirrored(self, row, may_have_more):
        table, where = _table(row), _live(row)
        if row["target"] == "merged":
            where += f" AND _cdc_table = '{row['source_table']}'"
        columns = {name for name, *_ in self._my.rows(f"DESCRIBE {mysql.quote(table)}")} - _excluded(row)
        try:
            compare.assert_rows_equal(
                self._my, table, self._pg, row["target"], where, columns, row.get("renamed_columns")
            )
        except AssertionError as difference:
            if not (may_have_more and "\n0 only in the source" in str(difference)):
                raise

    def _compare_transformed(self, row, may_have_more):
        expected = self._my.rows(re.sub(r"FROM \w+", f"FROM {mysql.quote(_table(row))}", row["query"]))
        columns = ", ".join(["id", "f0", "v", *re.findall(r" AS (\w+)", row["query"])])
        actual = self._pg.rows(f"SELECT {columns} FROM {row['target']} WHERE {_live(row)}")
        _assert_same(row["target"], Counter(expected), Counter(actual), may_have_more)


def _assert_same(what, expected, actual, may_have_more=False):
    missing, extra = expected - actual, not may_have_more and actual - expected
    assert not missing and not extra, f"{what} lacks {list(missing)[:8]}, and should not have {list(extra or [])[:8]}"


def _table(row):
    return row["source_table"].partition(".")[2].strip("`")


def _excluded(row):
    return {name.rpartition(".")[2] for name in row.get("exclude_columns") or []}


def _live(row):
    return f"NOT {postgres.quote(row['deleted_column'])}" if row["deleted_column"] else "true"
