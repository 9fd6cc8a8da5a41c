"""First copies: beside loading a file, and what they do to the lag of other tables."""

import itertools
import shutil
import time

from harness import MySQLServer, poll
from harness.background import Repeat
from harness.system import run

from . import report, workloads
from .timing import Rate, timed


def _pgloader(lab, rows):
    """Times it for the same table, primary key included. It cannot log in to MySQL 8.4, so it reads from MariaDB."""
    server = lab.postgres
    target = f"postgresql://postgres@unix:{server.socket_folder}:{server.port}/{lab.pg.name}"
    with MySQLServer("mariadb", "--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G") as mariadb:
        my = mariadb.create_database("loaded")
        workloads.create_sysbench_table(my)
        ids = f"SELECT seq AS id FROM seq_1_to_{rows}"
        my.execute(f"SET sql_log_bin = 0; INSERT INTO sbtest1 SELECT {workloads.SYSBENCH_VALUES} FROM ({ids}) ids")
        command = ["pgloader", "--root-dir", server.folder / "pgloader", f"{mariadb.url()}/loaded", target]
        timing = timed(lambda: run(command))
    assert lab.pg.value("SELECT count(*) FROM loaded.sbtest1") == rows
    return timing


def _load_like(pg, target, file):
    """Times COPY into a table with the target's columns, options and primary key, and then its other indexes."""
    if not file.exists():
        pg.execute(f"COPY {target} TO '{file}'")
    options = pg.value("SELECT array_to_string(reloptions, ',') FROM pg_class WHERE oid = %s::regclass", [target])
    pg.execute(f"CREATE TABLE loaded (LIKE {target}, PRIMARY KEY (id))" + (f" WITH ({options})" if options else ""))
    definitions = pg.column(
        "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = %s::regclass AND NOT indisprimary", [target]
    )
    indexes = [f"CREATE INDEX ON loaded USING {definition.partition(' USING ')[2]}" for definition in definitions]
    timing = timed(lambda: pg.execute("; ".join([f"COPY loaded FROM '{file}'", *indexes])))
    pg.execute("DROP TABLE loaded")
    return timing


def _beside_a_file(lab, name, indexed):
    """The Rate of copying, and that of loading a file."""
    rows = lab.sized(1_000_000)
    my = lab.database(name, lambda my: workloads.create_sysbench_table(my, rows, indexed))
    sources = []

    def copy():
        if sources:
            sources[-1].call("remove_source", sources[-1].source)
            lab.pg.execute(f"DROP TABLE {sources[-1].source}.sbtest1")
        sources.append(cdc := lab.source(my, f"{name}_{len(sources)}"))
        timing = lab.measure(name, lambda: lab.copy(cdc), cdc)
        lab.settle(cdc)
        return timing

    def load():
        return _load_like(lab.pg, f"{sources[-1].source}.sbtest1", lab.postgres.data / f"{name}.txt")

    rates = lab.rates(rows, None, copy, load)
    lab.assert_equal(my, sources[-1])
    return rates


def key_only(lab):
    ours, loaded = _beside_a_file(lab, "copied", indexed=False)
    yield report.rate("first copy, key only", ours, "`COPY`", loaded, at_least=(0.9, 1.3), charted=True)
    if shutil.which("pgloader"):
        theirs = Rate(ours.changes, [_pgloader(lab, ours.changes)])
        last = Rate(ours.changes, ours.timings[-1:])
        yield report.rate("first copy, key only", last, "pgloader, from MariaDB", theirs, charted=True)
    else:
        print("pgloader is not installed, and is left out")


def indexed(lab):
    ours, loaded = _beside_a_file(lab, "copied_indexed", indexed=True)
    yield report.rate("first copy, three indexes", ours, "`COPY`, `CREATE INDEX`", loaded, (0.9, 1.3), charted=True)
    most = max(timing.other_memory for timing in ours.timings)
    yield report.Figure("private memory of the process that builds them", f"{most:.0f} MiB")


def lag(lab):
    """Another table of the same source gets about 200 transactions a second."""
    rows = lab.sized(2_000_000)

    def fill(my):
        workloads.create_sysbench_table(my, rows, indexed=True)
        my.execute("CREATE TABLE flowing (id INT PRIMARY KEY, written TIMESTAMP(6))")

    my = lab.database("lagging", fill)
    cdc = lab.source(my, "lagging")
    lab.copy(cdc, include="flowing")
    writer, ids, written_by = my.session(), itertools.count(), []

    def has_begun_indexes():
        return lab.pg.value("""SELECT EXISTS (SELECT FROM pg_stat_progress_create_index p
                                              WHERE p.relid = to_regclass('lagging.sbtest1') AND p.tuples_total > 0)
                                      OR (SELECT count(*) FROM pg_indexes WHERE tablename = 'sbtest1') > 1""")

    def copy():
        written_by.append(stream.count)
        cdc.add_table("sbtest1", target="lagging.sbtest1", copy_indexes=True)
        poll(has_begun_indexes, timeout=lab.patience)
        written_by.append(stream.count)
        cdc.wait(lab.patience)
        written_by.append(stream.count)

    with Repeat(lambda: writer.execute(f"INSERT INTO flowing VALUES ({next(ids)}, NOW(6))"), pause=0.005) as stream:
        time.sleep(max(1, 5 * lab.scale))
        timing = lab.measure("lag", copy, cdc)
    cdc.assert_equal("flowing")
    lab.assert_equal(my, cdc)
    phases = ["with nothing else to do", f"while {rows:,} rows are copied", "while their three indexes are built"]
    for phase, (first, end) in zip(phases, itertools.pairwise([0, *written_by]), strict=True):
        delays = workloads.delays(lab.pg, "lagging.flowing", f"id >= {first} AND id < {end}")
        result = f"{report.lag(delays)[0]}, of {len(delays):,}" if len(delays) > 1 else "over too soon to tell"
        work = f"another table's lag {phase}"
        yield report.once(work, result, timing) if first else report.Figure(work, result)
