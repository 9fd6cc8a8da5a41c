"""The servers of one run, and how a backlog is played to each side and timed."""

import contextlib
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Cdc, MySQLServer, PostgresServer, poll
from harness.mysql import MySQLSession
from harness.repairs import repairs
from harness.system import spawn, tail

from . import workloads
from .replica import Replica
from .timing import Rate, Usage, timed

_MYSQL = ("--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=2G", "--innodb-flush-log-at-trx-commit=0")
# The source's writes are never timed, so they may cut corners.
_SOURCE = (
    *_MYSQL,
    "--innodb-doublewrite=0",
    "--innodb-flush-method=nosync",
    "--innodb-file-per-table=0",
    "--innodb-autoextend-increment=256",
    "--innodb-ddl-buffer-size=256M",
    "--table-open-cache=8000",
    "--table-definition-cache=8000",
    "--table-open-cache-instances=1",
    "--performance-schema=0",
)
_POSTGRES = {
    "shared_buffers": "2GB",
    "fsync": "on",
    "wal_buffers": "64MB",  # as InnoDB's log buffer
    "wal_init_zero": "off",  # A server in use recycles its WAL files, where this new one would fill each with zeroes.
    "max_wal_size": "32GB",
    "checkpoint_timeout": "30min",
    "track_commit_timestamp": "on",
    "max_locks_per_transaction": 512,  # for thousands of tables in one add_database
}
_IS_IDLE = "SELECT xact_start IS NULL AND wait_event IS NOT NULL FROM pg_stat_activity WHERE pid = %s"


class Lab:
    """`scale` and `pg` are those of the part that is running."""

    def __init__(self, rounds, profiles):
        self.rounds = rounds
        self.scale = None
        self.pg = None
        self._profiles = profiles
        self._servers = contextlib.ExitStack()
        self._replica = None
        self._sources = []

    def __enter__(self):
        with contextlib.ExitStack() as servers:
            self.mysql = servers.enter_context(MySQLServer("mysql84", *_SOURCE))
            self.postgres = servers.enter_context(PostgresServer(_POSTGRES))
            servers.callback(self.stop_replica)
            workloads.create_numbers(self.mysql)
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *_):
        self._servers.close()

    @contextlib.contextmanager
    def part(self, scale):
        """Gives a part a PostgreSQL database of its own, and removes its sources however it ends."""
        self.scale, self._sources = scale, []
        self.postgres.forget_log()
        try:
            self.pg = self.postgres.create_database()
            yield
            for cdc in self._sources:
                assert not cdc.events("error"), cdc.events("error")
            for database in self.postgres.databases:
                assert "resyncs" not in (mended := repairs(database)), mended
            assert not self.postgres.unexpected_deaths(), self.postgres.unexpected_deaths()
        except Exception:
            print(tail(self.postgres.log(), 20))
            self.postgres.crash()  # A worker that is stuck would hold up the cleaning.
            raise
        finally:
            self.postgres.reset()
            if self.postgres.admin.value("SELECT count(*) FROM pg_settings WHERE pending_restart"):
                self.postgres.restart()

    @property
    def patience(self):
        """The seconds after which a step fails its part."""
        return max(90, round(600 * self.scale))

    def sized(self, full_size):
        """In whole thousands, which is what a bulk transaction holds."""
        return max(1, round(full_size * self.scale / 1000)) * 1000

    def database(self, name, fill, replicated=False):
        """A MySQL database that `fill(session)` has filled, outside the binlog. The replica fills its own meanwhile."""
        my = self.mysql.create_database(name)
        if replicated and not self._replica:
            self._replica = Replica(self.mysql, *_MYSQL)

        def fill_on(server):
            with MySQLSession(server) as session:
                session.execute(f"SET sql_log_bin = 0; CREATE DATABASE IF NOT EXISTS {name}; USE {name}")
                fill(session)

        with ThreadPoolExecutor() as threads:
            list(threads.map(fill_on, [self.mysql, self._replica.server] if replicated else [self.mysql]))
        if replicated:
            self._replica.start_here()
        return my

    def stop_replica(self):
        if self._replica:
            self._replica.server.destroy()
        self._replica = None

    def source(self, my, name, pg=None):
        cdc = Cdc(my, pg or self.pg, name)
        cdc.add_source(f"{self.mysql.url()}?ssl_mode=disabled")
        self._sources.append(cdc)
        return cdc

    def copy(self, cdc, **options):
        """Maps the source's database into a schema with the source's name, and waits for rows and indexes."""
        cdc.add_database(target_schema=cdc.source, copy_indexes=True, **options)
        cdc.wait(self.patience)

    def be_patient(self):
        """Workers that start from now on do not take the time that they were `held` for a silent connection."""
        self.postgres.set("mysql_cdc.heartbeat_interval", "1min")

    def follow(self, my, name, **options):
        """A source that has copied the database, and is paused."""
        cdc = self.source(my, name)
        self.copy(cdc, **options)
        cdc.pause()
        self.settle(cdc)
        return cdc

    def settle(self, cdc):
        """Checks that the targets have the source's indexes, and leaves autovacuum nothing to do in them."""
        theirs = cdc.my.rows("""SELECT table_name, COUNT(DISTINCT index_name) FROM information_schema.statistics
                                WHERE table_schema = DATABASE() GROUP BY table_name""")
        ours = dict(
            cdc.pg.rows("SELECT tablename, count(*) FROM pg_indexes WHERE schemaname = %s GROUP BY 1", [cdc.source])
        )
        lacking = [table for table, count in theirs if ours.get(table, count) < count]
        assert not lacking, f"indexes are missing on {lacking}"
        cdc.pg.execute(f"VACUUM ANALYZE {', '.join(f'{cdc.source}.{table}' for table in ours)}")

    def measure(self, step, action, *sources):
        """Times `action`, with what the extension's processes use, and the memory of these sources' workers apart."""
        with self._profile(step, sources), Usage(self.postgres.process.pid) as usage:
            timing = timed(action)
        workers = {cdc.status()["pid"] for cdc in sources} or set(usage.peaks)
        timing.cpu = usage.cpu
        timing.memory = max((usage.peaks[pid] for pid in workers), default=0)
        timing.other_memory = max((peak for pid, peak in usage.peaks.items() if pid not in workers), default=0)
        assert timing.memory > 0, "the worker was never seen"
        return timing

    def play(self, step, *sources):
        """Times paused sources from `resume` until `wait_for` has returned. They are paused again."""

        def catch_up():
            for cdc in sources:
                cdc.resume()
            for cdc in sources:
                cdc.wait(self.patience)

        timing = self.measure(step, catch_up, *sources)
        for cdc in sources:
            cdc.pause()
        return timing

    def play_alone(self, step, cdc, write):
        """As `play`, for what `write()` writes, and without what was written for other sources before."""
        cdc.resume()
        cdc.wait(self.patience)
        cdc.pause()
        write()
        return self.play(step, cdc)

    def play_to_replica(self):
        return self._replica.play(self.patience)

    @contextlib.contextmanager
    def held(self, *sources):
        """Stops these sources' idle workers by a signal, while a backlog is written.

        Gives `release(step, cdc)`, which times one of them from there. Unlike `play`, that leaves out a worker's start.
        """
        pids = {}

        def release(step, cdc):
            return self.measure(step, lambda: (os.kill(pids[cdc], signal.SIGCONT), cdc.wait(self.patience)), cdc)

        try:
            for cdc in sources:
                cdc.wait(self.patience)
                pid = cdc.status()["pid"]
                # In the midst of work it could hold a lock that others need.
                poll(lambda pid=pid: self.pg.value(_IS_IDLE, [pid]))
                os.kill(pids.setdefault(cdc, pid), signal.SIGSTOP)
            yield release
        finally:
            for pid in pids.values():
                os.kill(pid, signal.SIGCONT)

    def rates(self, changes, write, *players):
        """A Rate for each player. A round calls `write(number)`, then the players, backwards every other time."""
        rates = [Rate(changes, []) for _ in players]
        for number in range(self.rounds):
            if write:
                write(number)
            for rate, player in list(zip(rates, players, strict=True))[:: -1 if number % 2 else 1]:
                rate.timings.append(player())
        return rates

    def assert_equal(self, my, *sources, table="sbtest1", columns=workloads.SYSBENCH_COLUMNS):
        """The table has the same checksum in the source and each target. It takes integers, decimals and text."""
        expected = workloads.mysql_checksum(my, table, columns)
        for cdc in sources:
            target = f"{cdc.source}.{table}"
            live = cdc.pg.value("SELECT to_regclass(%s)::text", [f"{target}_live"]) or target
            assert workloads.postgres_checksum(cdc.pg, live, columns) == expected, f"{live} differs"

    def assert_replica_equal(self, my):
        checksums = f"CHECKSUM TABLE {', '.join(f'{my.name}.{table}' for table in my.tables())}"
        assert self._replica.server.admin.rows(checksums) == my.rows(checksums), "the replica differs"

    def describe(self):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        return (
            f"MySQL {self.mysql.admin.value('SELECT VERSION()')} and "
            f"PostgreSQL {self.postgres.admin.value('SHOW server_version').split()[0]} on one machine: "
            f"{os.cpu_count()} cores ({model[1] if model else os.uname().machine}), {memory:.0f} GiB. "
            f"Rates and ratios are medians of {self.rounds}, with the least and the greatest ratio in brackets."
        )

    @contextlib.contextmanager
    def _profile(self, step, sources):
        if not self._profiles:
            yield
            return
        # The postmaster stands for the processes that it will start. perf gives up if one that it is given has ended.
        pids = [self.postgres.process.pid, *filter(None, (cdc.status()["pid"] for cdc in sources))]
        data = self._profiles.resolve() / f"{step}.perf"
        data.unlink(missing_ok=True)
        perf = spawn(["perf", "record", "-p", ",".join(map(str, pids)), "-o", data], data.with_name("perf.log"))
        time.sleep(1)  # It gives no sign of having attached.
        try:
            yield
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()
