"""The servers of one run, and how a backlog is played to each side and timed."""

import contextlib
import functools
import os
import re
import signal
import statistics
import time
from pathlib import Path

from harness import Cdc, MySQLServer, PostgresServer
from harness.mysql import PASSWORD, USER, MySQLSession
from harness.system import spawn

from . import workloads

PATIENCE = 1200
_MYSQL = ("--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=2G", "--innodb-flush-log-at-trx-commit=0")
# The source's writes are never timed, so they may cut corners.
_SOURCE = (
    *_MYSQL,
    "--innodb-doublewrite=0",
    "--innodb-flush-method=nosync",
    "--innodb-file-per-table=0",
    "--innodb-autoextend-increment=256",
    "--table-open-cache-instances=1",
    "--performance-schema=0",
)
_REPLICA = (*_MYSQL, "--skip-log-bin", "--skip-replica-start")
_POSTGRES = {
    "shared_buffers": "2GB",
    "fsync": "on",
    "wal_buffers": "64MB",  # as InnoDB's log buffer
    "wal_init_zero": "off",  # A server in use recycles its WAL files, where this new one would fill each with zeroes.
    "max_wal_size": "32GB",
    "checkpoint_timeout": "30min",
    "track_commit_timestamp": "on",
}


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Lab:
    def __init__(self, scale, rounds, profiles):
        self.scale = scale
        self.rounds = rounds
        self.oltp_rate = None  # on the base table, once measured
        self._profiles = profiles
        self._servers = contextlib.ExitStack()
        self._replica = None
        self._sources = []

    def __enter__(self):
        with contextlib.ExitStack() as servers:
            self.mysql = servers.enter_context(MySQLServer("mysql84", *_SOURCE))
            self.pg = servers.enter_context(PostgresServer(_POSTGRES)).create_database()
            servers.callback(self.stop_replica)
            workloads.create_numbers(self.mysql)
            self._first_position = self.mysql.binlog_position()
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *_):
        self._servers.close()

    def sized(self, full_size):
        """In whole thousands, which is what a bulk transaction holds."""
        return max(1, round(full_size * self.scale / 1000)) * 1000

    @functools.cached_property
    def base(self):
        """The database with sysbench's table of a million rows."""
        my = self.mysql.create_database("base")
        workloads.create_sysbench_table(my)
        workloads.insert_rows(my, 0, self.sized(1_000_000), per_transaction=50_000)
        return my

    def source(self, my, name):
        """A source with a schema of the same name. Both are removed when the measurement ends."""
        cdc = Cdc(my, self.pg, name)
        cdc.add_source(f"{self.mysql.url()}?ssl_mode=disabled")
        self.pg.execute(f"CREATE SCHEMA {name}")
        self._sources.append(cdc)
        return cdc

    def follow(self, my, name, table="sbtest1", **options):
        """A source that has copied the table, and is paused."""
        cdc = self.source(my, name)
        cdc.add_table(table, target=f"{name}.{table}", **options)
        cdc.wait(PATIENCE)
        cdc.pause()
        self.pg.execute(f"VACUUM ANALYZE {name}.{table}")
        return cdc

    @contextlib.contextmanager
    def measurement(self):
        yield
        for cdc in self._sources:
            assert not cdc.events("error"), cdc.events("error")
            cdc.call("remove_source", cdc.source)
            for table in self.pg.column("SELECT tablename FROM pg_tables WHERE schemaname = %s", [cdc.source]):
                self.pg.execute(f"DROP TABLE {cdc.source}.{table} CASCADE")
            self.pg.execute(f"DROP SCHEMA {cdc.source}")
        self._sources = []

    def play(self, step, *sources):
        """The seconds from `resume` until `wait_for` has returned, for paused sources. They are paused again."""

        def catch_up():
            for cdc in sources:
                cdc.resume()
            for cdc in sources:
                cdc.wait(PATIENCE)

        with self.profile(step, *sources):
            seconds = timed(catch_up)
        for cdc in sources:
            cdc.pause()
        return seconds

    @contextlib.contextmanager
    def profile(self, step, *sources):
        if not self._profiles:
            yield
            return
        pids = [self.pg.server.process.pid, *filter(None, (cdc.status()["pid"] for cdc in sources))]
        data = self._profiles.resolve() / f"{step}.perf"
        data.unlink(missing_ok=True)
        perf = spawn(["perf", "record", "-p", ",".join(map(str, pids)), "-o", data], data.with_name("perf.log"))
        time.sleep(1)  # It gives no sign of having attached.
        try:
            yield
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()

    def play_to_replica(self):
        """The seconds from START REPLICA until it has applied the whole binlog. It is stopped again."""
        file, offset = self.mysql.binlog_position().split(":")
        replica = self.replica.admin
        seconds = timed(lambda: replica.execute("START REPLICA; DO SOURCE_POS_WAIT(%s, %s)", [file, int(offset)]))
        (status,) = replica.dicts("SHOW REPLICA STATUS")
        assert status["Exec_Source_Log_Pos"] == int(offset), status
        replica.execute("STOP REPLICA")
        return seconds

    @property
    def replica(self):
        if not self._replica:
            self._replica = MySQLServer("mysql84", *_REPLICA)
            file, offset = self._first_position.split(":")
            self._replica.admin.execute(
                """CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s, SOURCE_USER = %s,
                   SOURCE_PASSWORD = %s, SOURCE_LOG_FILE = %s, SOURCE_LOG_POS = %s""",
                [self.mysql.port, USER, PASSWORD, file, int(offset)],
            )
        return self._replica

    def stop_replica(self):
        if self._replica:
            self._replica.destroy()
        self._replica = None

    def median_rates(self, changes, make_backlog, *players):
        """For each player, the changes it applies in a second. `make_backlog` is given the round's number."""
        seconds = [[] for _ in players]
        for number in range(self.rounds):
            make_backlog(number)
            for taken, player in zip(seconds, players, strict=True):
                taken.append(player())
        return [changes / statistics.median(taken) for taken in seconds]

    def assert_equal(self, my, *sources, table="sbtest1"):
        """sysbench's table has the same checksum in the source, the replica if there is one, and each target."""
        expected = workloads.mysql_checksum(my, table)
        if self._replica:
            with MySQLSession(self._replica, my.name) as replica:
                assert workloads.mysql_checksum(replica, table) == expected, "the replica differs"
        for cdc in sources:
            live = f"{cdc.source}.{table}" + ("_live" if cdc.table_status(table)["on_delete"] == "soft" else "")
            assert workloads.postgres_checksum(self.pg, live) == expected, f"{live} differs"

    def describe(self):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        return (
            f"MySQL {self.mysql.admin.value('SELECT VERSION()')} and "
            f"PostgreSQL {self.pg.value('SHOW server_version').split()[0]} on one machine: {os.cpu_count()} cores "
            f"({model[1] if model else os.uname().machine}), {memory:.0f} GiB. "
            f"Scale {self.scale:g}; rates are medians of {self.rounds}."
        )
