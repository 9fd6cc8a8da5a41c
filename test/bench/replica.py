"""The MySQL replica that backlogs are also played to."""

import time

from harness import MySQLServer
from harness.mysql import PASSWORD, USER

from . import workloads
from .timing import cpu_seconds, timed


class Replica:
    def __init__(self, source, *options):
        self.server = MySQLServer("mysql84", *options, "--skip-log-bin", "--skip-replica-start")
        self._source = source
        workloads.create_numbers(self.server)

    def start_here(self):
        """Skips all that the source has logged so far."""
        file, offset = self._source.binlog_position().split(":")
        self.server.admin.execute(
            """STOP REPLICA; RESET REPLICA;
               CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s, SOURCE_USER = %s,
               SOURCE_PASSWORD = %s, SOURCE_LOG_FILE = %s, SOURCE_LOG_POS = %s""",
            [self._source.port, USER, PASSWORD, file, int(offset)],
        )

    def play(self, patience):
        """Times it from START REPLICA until it has applied the whole binlog. It is stopped again.

        SOURCE_POS_WAIT would add up to 0.3 s, since parallel appliers report their position only so often. They commit
        in the source's order, so a row that was written last shows the end as well.
        """
        mark = self._source.binlog_position()
        self._source.admin.execute("INSERT INTO numbers.marks VALUES (%s)", [mark])
        admin, deadline = self.server.admin, time.monotonic() + patience

        def catch_up():
            admin.execute("START REPLICA")
            while not admin.value("SELECT COUNT(*) FROM numbers.marks WHERE mark = %s", [mark]):
                assert time.monotonic() < deadline, admin.dicts("SHOW REPLICA STATUS")
                time.sleep(0.02)

        used = cpu_seconds(self.server.process.pid)
        timing = timed(catch_up)
        timing.cpu = cpu_seconds(self.server.process.pid) - used
        admin.execute("STOP REPLICA")
        return timing
