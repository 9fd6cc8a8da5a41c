"""One source between a MySQL database and a PostgreSQL database, driven through the extension's SQL interface."""

import re

from psycopg import sql as pgsql

from . import compare, mysql, postgres
from .system import poll

_NAME = r"`(?:[^`]|``)*`|[^.`]+"


def _split_source_table(text):
    parts = re.fullmatch(rf"({_NAME})\.({_NAME})", text).groups()
    return tuple(part[1:-1].replace("``", "`") if part.startswith("`") else part for part in parts)


def _needs_another_name(column):
    return len(column.encode()) > 63 or column.lower() in ("cmax", "cmin", "ctid", "tableoid", "xmax", "xmin")


class Cdc:
    """`table` is always the bare name of a table in `my`, and `target` the text of a regclass."""

    poll = staticmethod(poll)

    def __init__(self, my, pg, source="src"):
        self.my = my
        self.pg = pg
        self.source = source

    def call(self, function, /, *args, **named):
        """The value of mysql_cdc.<function>(args, name => value)."""
        (row,) = self.select(function, *args, **named)
        return row[function]

    def select(self, function, /, *args, **named):
        """The rows of mysql_cdc.<function>(args, name => value), as dicts."""
        arguments = ", ".join(["%s"] * len(args) + [f'"{name}" => %s' for name in named])
        return self.pg.dicts(f"SELECT * FROM mysql_cdc.{function}({arguments})", [*args, *named.values()])

    def source_table(self, table):
        """The table's name as the SQL interface takes it."""
        names = (self.my.name, table)
        return ".".join(name if re.fullmatch(r"\w+", name, re.ASCII) else mysql.quote(name) for name in names)

    def add_source(self, url=None, **options):
        self.call("add_source", self.source, url or self.my.server.url(), **options)

    def add_table(self, table, **options):
        """Returns the target. The source is added first, if it is not there yet."""
        self._need_source()
        return self.call("add_table", self.source, self.source_table(table), **options)

    def add_database(self, **options):
        self._need_source()
        self.call("add_database", self.source, self.my.name, **options)

    def follow(self, table, **options):
        """add_table, then wait. Returns the target."""
        target = self.add_table(table, **options)
        self.wait()
        return target

    def wait(self, timeout=60):
        self.call("wait_for", self.source, f"{timeout} seconds")

    def pause(self):
        self.call("pause", self.source)
        self.wait_for_state("paused")

    def resume(self, **options):
        self.call("resume", self.source, **options)

    def status(self):
        """The source's row in mysql_cdc.sources."""
        (row,) = self.pg.dicts("SELECT * FROM mysql_cdc.sources WHERE source = %s", [self.source])
        return row

    def wait_for_state(self, state, timeout=60):
        """Returns the source's row once it shows that state."""
        seen = {}

        def current_state():
            seen.update(self.status())
            return seen["state"]

        poll(current_state, state, timeout)
        return seen

    def mappings(self, table=None):
        """The source's rows in mysql_cdc.tables: all, or those of one table."""
        rows = self.pg.dicts("SELECT * FROM mysql_cdc.tables WHERE source = %s", [self.source])
        return [row for row in rows if not table or _split_source_table(row["source_table"]) == (self.my.name, table)]

    def table_status(self, table):
        """The row in mysql_cdc.tables of a table with one target."""
        (row,) = self.mappings(table)
        return row

    def events(self, kind=None):
        rows = self.pg.dicts("SELECT * FROM mysql_cdc.events WHERE source = %s ORDER BY at", [self.source])
        return [row for row in rows if kind in (None, row["kind"])]

    def assert_equal(self, table=None, target=None, where="true", columns=None, timeout=60):
        """Waits, then compares the live rows of the table's targets, or those of every mapping, with the source."""
        self.wait(timeout)
        mappings = [
            row
            for row in self.mappings(table)
            if target in (None, row["target"]) and (table or row["state"] != "dropped")
        ]
        assert mappings, f"no mapping for {table or 'any table'} among {self.mappings()}"
        for row in mappings:
            self.assert_mapping_equal(row, where, columns)

    def assert_mapping_equal(self, row, where="true", columns=None):
        """`row` is of mysql_cdc.tables."""
        assert row["state"] == "streaming", f"not streaming: {row}"
        database, name = _split_source_table(row["source_table"])
        live = f"{postgres.quote(row['deleted_column'])}::int = 0" if row["deleted_column"] else "true"
        if self._is_shard(row) and "_cdc_table" not in where:
            shard = pgsql.SQL(" AND _cdc_source = {} AND _cdc_table = {}").format(self.source, row["source_table"])
            live += shard.as_string(self.pg.connection)
        # Only where PostgreSQL cannot take a name is the extension's word taken for it.
        renamed = {
            name: chosen for name, chosen in (row.get("renamed_columns") or {}).items() if _needs_another_name(name)
        }
        with mysql.MySQLSession(self.my.server, database) as my:
            compare.assert_rows_equal(
                my, name, self.pg, row["target"], f"{live} AND ({where})", columns, renamed, row.get("time_zone")
            )

    def _is_shard(self, mapping):
        return self.pg.value(
            "SELECT count(*) FROM pg_attribute WHERE attrelid = %s::regclass AND attname = '_cdc_table'",
            [mapping["target"]],
        )

    def _need_source(self):
        if not self.pg.value("SELECT count(*) FROM mysql_cdc.sources WHERE source = %s", [self.source]):
            self.add_source()
