"""What is measured without a replica."""

import shutil
import statistics
import time

from harness import MySQLServer
from harness.system import run

from . import process, workloads
from .lab import PATIENCE, timed
from .report import Figure, rate, slowdown

MOST_MEMORY = 128  # MiB


def _pgloader(lab, rows):
    """Its seconds for the same table, primary key included. It cannot log in to MySQL 8.4, so it reads from MariaDB."""
    server = lab.pg.server
    target = f"postgresql://postgres@unix:{server.socket_folder}:{server.port}/{lab.pg.name}"
    with MySQLServer("mariadb", "--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G") as mariadb:
        my = mariadb.create_database("loaded")
        workloads.create_sysbench_table(my)
        ids = f"SELECT seq AS id FROM seq_1_to_{rows}"
        my.execute(f"SET sql_log_bin = 0; INSERT INTO sbtest1 SELECT {workloads.SYSBENCH_VALUES} FROM ({ids}) ids")
        command = ["pgloader", "--root-dir", server.folder / "pgloader", f"{mariadb.url()}/loaded", target]
        seconds = timed(lambda: run(command))
    assert lab.pg.value("SELECT count(*) FROM loaded.sbtest1") == rows
    lab.pg.execute("DROP SCHEMA loaded CASCADE")
    return seconds


def first_copy(lab):
    my, rows, pg = lab.base, lab.sized(1_000_000), lab.pg
    cdc = lab.source(my, "copied")
    file = pg.server.data / "rows.txt"

    def ours():
        pg.execute("DROP TABLE IF EXISTS copied.sbtest1")
        with lab.profile("copy", cdc):
            return timed(lambda: (cdc.add_table("sbtest1", target="copied.sbtest1"), cdc.wait(PATIENCE)))

    def from_file():
        if not file.exists():
            pg.execute(f"COPY copied.sbtest1 TO '{file}'")
        options = pg.value(
            "SELECT array_to_string(reloptions, ',') FROM pg_class WHERE oid = 'copied.sbtest1'::regclass"
        )
        pg.execute(
            "CREATE TABLE loaded (LIKE copied.sbtest1 INCLUDING ALL)" + (f" WITH ({options})" if options else "")
        )
        seconds = timed(lambda: pg.execute(f"COPY loaded FROM '{file}'"))
        pg.execute("DROP TABLE loaded")
        return seconds

    copied, loaded = lab.median_rates(rows, lambda _: None, ours, from_file)
    lab.assert_equal(my, cdc)
    figures = [rate("first copy", copied, "`COPY` from a file", loaded, at_least=0.8, charted=True)]
    if shutil.which("pgloader"):
        figures.append(rate("first copy", copied, "pgloader, from MariaDB", rows / _pgloader(lab, rows), charted=True))
    else:
        print("copy: pgloader is not installed, and is left out")
    return figures


def latency(lab):
    """From the start of the INSERT in MySQL to the commit in PostgreSQL. Both servers read the same clock."""
    my = lab.mysql.create_database("latency")
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, written TIMESTAMP(6))")
    cdc = lab.source(my, "latency")
    target = cdc.follow("t", target="latency.t")
    count = lab.sized(10_000)
    with lab.profile("latency", cdc):
        start = time.perf_counter()
        for number in range(count):
            time.sleep(max(0, start + number / 1000 - time.perf_counter()))
            my.execute(f"INSERT INTO t VALUES ({number}, NOW(6))")
        reached = count / (time.perf_counter() - start)
    cdc.assert_equal()
    delays = lab.pg.column(f"SELECT 1000 * date_part('epoch', pg_xact_commit_timestamp(xmin) - written) FROM {target}")
    p99 = statistics.quantiles(delays, n=100)[98]
    result = f"p99 {p99:.1f} ms, median {statistics.median(delays):.1f} ms"
    return [Figure(f"commit to visible, at {reached:,.0f} transactions a second", result, "p99 under 20 ms", p99 < 20)]


def idle(lab):
    my = lab.mysql.create_database("idle")
    workloads.create_sysbench_table(my)
    cdc = lab.source(my, "idle")
    cdc.follow("sbtest1", target="idle.sbtest1")
    lab.pg.execute("VACUUM ANALYZE")  # or autovacuum would write WAL for the measurements before
    pid, seconds = cdc.status()["pid"], max(3, 10 * lab.scale)
    position, used = lab.pg.value("SELECT pg_current_wal_insert_lsn()"), process.cpu_seconds(pid)
    time.sleep(seconds)
    share = 100 * (process.cpu_seconds(pid) - used) / seconds
    written = lab.pg.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", [position])
    result = f"{share:.1f}% of a core, {written:,} bytes of WAL in {seconds:.0f} s"
    return [Figure("an idle source", result, "under 1%, next to no WAL", share < 1 and written < 8192)]


def hot_row(lab):
    my = lab.mysql.create_database("hot")
    workloads.create_sysbench_table(my)
    workloads.insert_rows(my, 0, 1)
    my.execute("""CREATE PROCEDURE hammer(times INT)
                  WHILE times > 0 DO UPDATE sbtest1 SET k = k + 1 WHERE id = 1; SET times = times - 1; END WHILE""")
    cdc = lab.follow(my, "hot")

    def rate_of(times):
        backlog = f"BEGIN; CALL hammer({times}); COMMIT"
        return lab.median_rates(times, lambda _: my.execute(backlog), lambda: lab.play("hot", cdc))[0]

    times = lab.sized(100_000)
    fewer, all_of_them = rate_of(times // 4), rate_of(times)
    lab.assert_equal(my, cdc)
    return [rate(f"one row updated {times:,} times in a transaction", all_of_them, f"{times // 4:,} times", fewer)]


def unmapped(lab):
    my = lab.mysql.create_database("mixed")
    for table in ("sbtest1", "other"):
        workloads.create_sysbench_table(my, table)
    cdc = lab.follow(my, "mixed")
    rows = lab.sized(300_000)

    def backlog(number):
        workloads.insert_rows(my, number * rows, rows - rows // 100, table="other")
        workloads.insert_rows(my, number * rows, rows // 100)

    (ours,) = lab.median_rates(rows, backlog, lambda: lab.play("unmapped", cdc))
    lab.assert_equal(my, cdc)
    return [Figure("inserts, 99% of them into an unmapped table", f"{ours:,.0f} a second")]


def _oltp_rate(lab, my, cdc, rows, tables=1):
    transactions = lab.sized(40_000)
    return lab.median_rates(
        transactions * workloads.CHANGES_PER_OLTP_TRANSACTION,
        lambda number: workloads.oltp_write_only(my, transactions, rows, seed=number, tables=tables),
        lambda: lab.play(f"oltp-{cdc.source}", cdc),
    )[0]


def _base_rate(lab):
    if not lab.oltp_rate:
        lab.oltp_rate = _oltp_rate(lab, lab.base, lab.follow(lab.base, "hard"), lab.sized(1_000_000))
    return lab.oltp_rate


def many_tables(lab):
    my, tables = lab.mysql.create_database("many"), round(1000 * lab.scale)
    names = [f"sbtest{number + 1}" for number in range(tables)]
    my.execute("SET sql_log_bin = 0")
    for name in names:
        workloads.create_sysbench_table(my, name)
        workloads.insert_rows(my, 0, 1000, table=name)
    cdc = lab.source(my, "many")
    cdc.add_database(target_schema="many")
    cdc.wait(PATIENCE)
    cdc.pause()
    lab.pg.execute("VACUUM ANALYZE")
    ours = _oltp_rate(lab, my, cdc, 1000, tables)
    for name in names:
        assert workloads.postgres_checksum(lab.pg, f"many.{name}") == workloads.mysql_checksum(my, name), name
    return [slowdown(f"`oltp_write_only` on {tables:,} tables", ours, "one table", _base_rate(lab), at_most=1.5)]


def large_table(lab):
    my, rows = lab.mysql.create_database("large"), lab.sized(10_000_000)
    workloads.create_sysbench_table(my)
    figures = []

    def measure_memory(work, cdc, action):
        with process.PeakMemory(cdc) as peak:
            seconds = timed(action)
        result = f"{peak.mebibytes:.0f} MiB ({seconds:.0f} s)"
        figures.append(Figure(f"memory, {work}", result, f"under {MOST_MEMORY} MiB", peak.mebibytes < MOST_MEMORY))

    streamed = lab.follow(my, "streamed")
    workloads.insert_rows(my, 0, rows // 2, per_transaction=rows // 2)
    measure_memory(f"one transaction of {rows // 2:,} rows", streamed, lambda: lab.play("transaction", streamed))
    assert lab.pg.value("SELECT count(*) FROM streamed.sbtest1") == rows // 2
    lab.pg.execute("DROP TABLE streamed.sbtest1")

    my.execute("SET sql_log_bin = 0")
    workloads.insert_rows(my, rows // 2, rows // 2, per_transaction=50_000)
    cdc = lab.source(my, "large")
    for work, start in [
        ("copying", lambda: cdc.add_table("sbtest1", target="large.sbtest1")),
        ("resyncing", lambda: cdc.call("resync", "large.sbtest1")),
    ]:
        with lab.profile(work, cdc):
            measure_memory(f"{work} {rows:,} rows", cdc, lambda start=start: (start(), cdc.wait(PATIENCE)))
    cdc.pause()
    lab.pg.execute("VACUUM ANALYZE large.sbtest1")
    ours = _oltp_rate(lab, my, cdc, rows)
    lab.assert_equal(my, cdc)
    return [*figures, slowdown(f"`oltp_write_only` on {rows:,} rows", ours, "a tenth of them", _base_rate(lab), 1.5)]
