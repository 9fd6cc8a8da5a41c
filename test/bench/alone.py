"""Single figures that need no replica."""

import time

from . import report, workloads
from .timing import Rate


def latency(lab):
    """From the start of the INSERT in MySQL to the commit in PostgreSQL."""
    my = lab.database("latency", lambda my: my.execute("CREATE TABLE t (id INT PRIMARY KEY, written TIMESTAMP(6))"))
    cdc, count = lab.source(my, "latency"), lab.sized(10_000)
    lab.copy(cdc)
    inserts = (f"INSERT INTO t VALUES ({number}, NOW(6))" for number in range(count))
    timing = lab.measure("latency", lambda: workloads.paced(my, inserts, 1000), cdc)
    cdc.assert_equal()
    result, p99 = report.lag(workloads.delays(lab.pg, "latency.t"))
    work = f"commit to visible, at {count / timing.seconds:,.0f} transactions a second"
    yield report.once(work, result, timing, goal=report.goal(p99, " ms", at_most=(5, 2)))


def idle(lab):
    cdc = lab.source(lab.database("idle", workloads.create_sysbench_table), "idle")
    lab.copy(cdc)
    lab.pg.execute("VACUUM ANALYZE")  # or autovacuum would write WAL
    position = lab.pg.value("SELECT pg_current_wal_insert_lsn()")
    timing = lab.measure("idle", lambda: time.sleep(max(3, 10 * lab.scale)), cdc)
    written = lab.pg.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", [position])
    share = 100 * timing.cpu / timing.seconds
    result = f"{share:.1f}% of a core, {written:,} bytes of WAL"
    yield report.once("an idle source", result, timing, goal=report.goal(share, "%", at_most=(1,)))


def hot_row(lab):
    my, times = lab.database("hot", lambda my: workloads.create_sysbench_table(my, rows=1)), lab.sized(100_000)
    my.execute("""CREATE PROCEDURE hammer(times INT)
                  WHILE times > 0 DO UPDATE sbtest1 SET k = k + 1 WHERE id = 1; SET times = times - 1; END WHILE""")
    cdc = lab.follow(my, "hot")

    def hammer(times):
        my.execute(f"BEGIN; CALL hammer({times}); COMMIT")
        return lab.play("hot", cdc)

    many, fewer = lab.rates(times, None, lambda: hammer(times), lambda: hammer(times // 4))
    lab.assert_equal(my, cdc)
    work = f"one row updated {times:,} times in a transaction"
    yield report.rate(work, many, f"{times // 4:,} times", Rate(times // 4, fewer.timings))


def unmapped(lab):
    my, rows = lab.database("mixed", workloads.create_sysbench_table), lab.sized(300_000)
    workloads.create_sysbench_table(my, table="other")
    cdc = lab.follow(my, "mixed", include="sbtest1")

    def backlog(number):
        workloads.insert_rows(my, number * rows, rows - rows // 100, table="other")
        workloads.insert_rows(my, number * rows, rows // 100)

    (ours,) = lab.rates(rows, backlog, lambda: lab.play("unmapped", cdc))
    lab.assert_equal(my, cdc)
    yield report.alone("inserts, 99% of them into an unmapped table", ours)


def huge_transaction(lab):
    my, rows = lab.database("huge", workloads.create_sysbench_table), lab.sized(5_000_000)
    cdc = lab.follow(my, "huge")
    workloads.insert_rows(my, 0, rows, per_transaction=rows)
    timing = lab.play("transaction", cdc)
    lab.assert_equal(my, cdc)
    yield report.alone(f"one transaction of {rows:,} inserts", Rate(rows, [timing]))
