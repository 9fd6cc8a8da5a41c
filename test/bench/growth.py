"""What a change costs with ten times the rows, or ten times the tables."""

import functools
import itertools
import random

from . import report, workloads
from .timing import Rate

_STATEMENTS = 20  # of each kind of DDL, in a round


def _restart(lab, buffers):
    """With so many bytes of shared buffers.

    A restart is a checkpoint, after which each page's first change logs the whole page. No other part has one due.
    """
    lab.pg.execute(f"ALTER SYSTEM SET shared_buffers = '{buffers // 1024}kB'")
    lab.pg.execute("ALTER SYSTEM SET full_page_writes = off")
    lab.postgres.restart()


def large_table(lab):
    transactions, few = lab.sized(40_000), lab.sized(1_000_000)
    many = 10 * few
    small = lab.follow(lab.database("small", lambda my: workloads.create_sysbench_table(my, few)), "small")
    large = lab.source(lab.database("large", lambda my: workloads.create_sysbench_table(my, many)), "large")
    copied = lab.measure("copying", lambda: lab.copy(large), large)
    resynced = lab.measure(
        "resyncing", lambda: (large.call("resync", "large.sbtest1"), large.wait(lab.patience)), large
    )
    large.pause()
    lab.settle(large)
    lab.pg.execute("CREATE EXTENSION pg_prewarm")
    size = lab.pg.value("SELECT pg_total_relation_size('large.sbtest1')")

    def play(step, cdc, rows):
        def write():
            workloads.oltp_write_only(cdc.my, transactions, rows)
            # The other table's turn may have pushed this one out.
            lab.pg.execute(f"SELECT pg_prewarm('{cdc.source}.sbtest1'), pg_prewarm('{cdc.source}.sbtest1_pkey')")

        return lab.play_alone(f"{step}-{cdc.source}", cdc, write)

    figures = [
        report.alone(f"copying {many:,} rows", Rate(many, [copied])),
        report.alone(f"resyncing {many:,} rows", Rate(many, [resynced])),
    ]
    for step, place, buffers, at_most in [
        ("in-memory", "in memory", size * 3 // 2 + 2**26, (1.5, 1.2)),
        ("past-buffers", "twice `shared_buffers`", size // 2, (2, 1.5)),
    ]:
        _restart(lab, buffers)
        ours, base = lab.rates(
            transactions * workloads.CHANGES_PER_OLTP_TRANSACTION,
            None,
            functools.partial(play, step, large, many),
            functools.partial(play, step, small, few),
        )
        figures.append(report.slowdown(f"a change among {many:,} rows, {place}", ours, f"{few:,} rows", base, at_most))
    for cdc in (small, large):
        lab.assert_equal(cdc.my, cdc)
    yield from figures


class _Tables:
    """A source of so many tables that share so many rows. It has a PostgreSQL database, and so a catalog, to itself."""

    def __init__(self, lab, count, rows):
        self.count = count
        self._lab = lab
        self._rows = max(10, rows // count)
        self._names = [f"sbtest{number + 1}" for number in range(count)]
        self._serial = itertools.count()
        self._random = random.Random(1)
        name = f"tables_{count}"
        self.cdc = lab.source(lab.database(name, self._fill), name, lab.postgres.create_database())
        self.mapping = Rate(count, [lab.measure(f"{name}-mapping", lambda: lab.copy(self.cdc), self.cdc)])
        self.cdc.pause()
        self.cdc.pg.execute("VACUUM ANALYZE")
        self.start = Rate(count, [lab.play(f"{name}-start", self.cdc)])
        self.cdc.resume()

    def change(self, transactions):
        workloads.oltp_write_only(self.cdc.my, transactions, self._rows, self.count)

    def alter(self):
        for name in self._random.choices(self._names, k=_STATEMENTS):
            self.cdc.my.execute(f"ALTER TABLE {name} ADD added{next(self._serial)} INT")

    def create(self):
        for _ in range(_STATEMENTS):
            self._names.append(f"created{next(self._serial)}")
            workloads.create_sysbench_table(self.cdc.my, table=self._names[-1])

    def play(self, step, write, other):
        with self._lab.held(self.cdc) as release:
            write(self)
            other.cdc.wait(self._lab.patience)  # It reads the same binlog, and must be done with that.
            return release(f"{self.cdc.source}-{step}", self.cdc)

    def assert_equal(self):
        for name in self._names:
            self._lab.assert_equal(self.cdc.my, self.cdc, table=name)
        columns = f"SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = '{self.cdc.source}'"
        assert self.cdc.pg.value(columns) == self.cdc.my.value(columns), "the targets lack columns"

    def _fill(self, my):
        workloads.create_sysbench_table(my, self._rows)
        for name in self._names[1:]:
            my.execute(f"CREATE TABLE {name} LIKE sbtest1; INSERT INTO {name} SELECT * FROM sbtest1")


def many_tables(lab):
    transactions, rows, count = lab.sized(20_000), lab.sized(500_000), round(500 * lab.scale)
    lab.be_patient()
    few, many = _Tables(lab, count, rows), _Tables(lab, 10 * count, rows)
    among, peer = f"{many.count:,} tables", f"{few.count:,} tables"
    figures = [
        report.slowdown(f"mapping and copying a table, of {among}", many.mapping, peer, few.mapping),
        report.slowdown(f"a worker's start, for each of {among}", many.start, peer, few.start),
    ]
    changes = transactions * workloads.CHANGES_PER_OLTP_TRANSACTION
    for step, work, each_round, write in [
        ("change", "a change", changes, lambda tables: tables.change(transactions)),
        ("alter", "an `ALTER TABLE`", _STATEMENTS, _Tables.alter),
        ("create", "a `CREATE TABLE`", _STATEMENTS, _Tables.create),
    ]:
        ours, base = lab.rates(
            each_round,
            None,
            functools.partial(many.play, step, write, few),
            functools.partial(few.play, step, write, many),
        )
        figures.append(report.slowdown(f"{work} among {among}", ours, peer, base, at_most=(1.5, 1.1)))
    few.assert_equal()
    many.assert_equal()
    yield from figures
