"""Seeded faults hit transfers, copies, DDL and mode switches. Readers see whole transfers, and the end is equal."""

import contextlib
import itertools
import random
from collections import Counter

import psycopg
import pymysql
import pytest
from harness import Cdc, poll
from harness.background import Repeat
from harness.bank import Bank
from harness.proxy import Proxy

BULK_ROWS = 1500
CHURN_KEYS = 60
# What MySQL's clients see while it is killed and comes back.
CONNECTION_ERRORS = (2003, 2006, 2013)


@contextlib.contextmanager
def mysql_may_be_down():
    try:
        yield
    except pymysql.OperationalError as error:
        if error.args[0] not in CONNECTION_ERRORS:
            raise


class Scene:
    """The tables, the load on them, and the work that a fault may interrupt."""

    def __init__(self, cdc, seed):
        self.cdc = cdc
        self.my, self.pg = cdc.my, cdc.pg
        self.chance = random.Random(f"work {seed}")
        self.bank = Bank(self.my, seed)
        self.audited = set()
        self._load_chance = random.Random(f"load {seed}")
        self._writer, self._reader = self.my.session(), self.pg.session()
        self._names = (f"c{number}" for number in itertools.count())
        self._extra_columns = []
        self._modes = itertools.cycle(["hard", "soft"])

        self.my.execute("""
            CREATE TABLE bulk (id INT PRIMARY KEY, v INT, body VARCHAR(40));
            CREATE TABLE churn (id INT PRIMARY KEY, v INT);
            CREATE TABLE shape (id INT PRIMARY KEY, v INT)""")
        self.my.execute("INSERT INTO bulk VALUES " + ", ".join(f"({n}, 0, MD5({n}))" for n in range(BULK_ROWS)))
        self.bulk = cdc.add_table("bulk")
        self.churn = cdc.add_table("churn", on_delete="soft")
        cdc.add_table("shape")
        self.bank.map(cdc)

    def write(self):
        chance = self._load_chance
        table, keys = chance.choice([("bulk", BULK_ROWS), ("churn", CHURN_KEYS), ("shape", CHURN_KEYS)])
        key, other = chance.randrange(keys), chance.randrange(keys)
        statements = [
            f"INSERT INTO {table} (id, v) VALUES ({key}, 0) ON DUPLICATE KEY UPDATE v = v + 1",
            f"UPDATE IGNORE {table} SET id = {other} WHERE id = {key}",
            f"DELETE FROM {table} WHERE id = {key}",
        ]
        with mysql_may_be_down():
            self.bank.transfer()
            self._writer.execute(chance.choices(statements, weights=[3, 1, 1])[0])

    def read(self):
        # PostgreSQL may be down.
        with contextlib.suppress(psycopg.OperationalError):
            self.audited.add(self.bank.audit(self._reader))

    def begin_some_work(self):
        work = self.chance.choice([self._copy_anew, self._resync, self._alter, self._alter, self._switch_mode, None])
        if work:
            work()
        return work.__name__.lstrip("_") if work else "stream"

    def _copy_anew(self):
        self.cdc.call("remove_table", self.bulk)
        self.pg.execute(f"DROP TABLE {self.bulk}")

        def added():
            # The link may still be suffering from the last fault.
            with contextlib.suppress(psycopg.OperationalError):
                return self.cdc.add_table("bulk")

        poll(added)

    def _resync(self):
        self.cdc.call("resync", self.bulk)

    def _alter(self):
        name = next(self._names)
        if len(self._extra_columns) < self.chance.randint(1, 4):
            change = f"ADD {name} INT DEFAULT {self.chance.randrange(99)} AFTER id"
        else:
            old = self._extra_columns.pop(self.chance.randrange(len(self._extra_columns)))
            change = self.chance.choice(
                [f"CHANGE {old} {name} BIGINT DEFAULT 5 FIRST", f"DROP {old}, ADD {name} SMALLINT NOT NULL DEFAULT 3"]
            )
        self._extra_columns.append(name)
        self.my.execute(f"ALTER TABLE shape {change}")

    def _switch_mode(self):
        self.cdc.call("set_delete_mode", self.churn, next(self._modes))


class Faults:
    """Each method causes one fault, and returns once it has struck."""

    NAMES = "kill_worker terminate_worker crash_postgres restart_postgres kill_mysql cut stall corrupt".split()

    def __init__(self, cdc, proxy):
        self._cdc = cdc
        self._proxy = proxy

    def kill_worker(self):
        poll(lambda: self._cdc.pg.server.kill_backend(self._worker()))

    def terminate_worker(self):
        poll(lambda: self._cdc.pg.value("SELECT pg_terminate_backend(%s, 30000)", [self._worker()]))

    def crash_postgres(self):
        self._cdc.pg.server.crash()

    def restart_postgres(self):
        self._cdc.pg.server.restart()

    def kill_mysql(self):
        self._cdc.my.server.kill()
        self._cdc.my.server.start()

    def cut(self):
        self._cdc.wait_for_state("streaming")
        self._proxy.cut()

    def stall(self):
        self._cdc.wait_for_state("streaming")
        connections = self._proxy.connections
        self._proxy.stall()
        poll(lambda: self._proxy.connections > connections)

    def corrupt(self):
        corruptions = self._proxy.corruptions
        self._proxy.corrupt()
        poll(lambda: self._proxy.corruptions > corruptions)

    def _worker(self):
        return poll(lambda: self._cdc.status()["pid"])


@pytest.mark.slow
@pytest.mark.resyncs
@pytest.mark.refetches
def test_random_faults(request, new_mysql, new_postgres):
    count, seed = request.config.getoption("--faults"), request.config.getoption("--fault-seed")
    settings = {"heartbeat_interval": 200, "max_retry_delay": 200, "chunk_rows": 25, "copy_rows_per_second": 2000}
    pg = new_postgres({f"mysql_cdc.{name}": value for name, value in settings.items()}).create_database()
    cdc = Cdc(new_mysql().create_database(), pg)
    chance = random.Random(seed)
    struck = Counter()

    with Proxy(cdc.my.server, seed) as proxy:
        # Without TLS, it is the extension's own checks that meet the damage.
        cdc.add_source(proxy.url("ssl_mode=disabled&connect_timeout=2"))
        scene, faults = Scene(cdc, seed), Faults(cdc, proxy)
        with Repeat(scene.write, pause=0.003) as writes, Repeat(scene.read, pause=0.003) as reads:
            deck = []
            for _ in range(count):
                # A shuffled deck, so that even a short round has every fault.
                deck = deck or chance.sample(Faults.NAMES, len(Faults.NAMES))
                fault = deck.pop()
                if chance.random() < 0.7:
                    audited = len(scene.audited)
                    poll(lambda audited=audited: reads.advance(1) or len(scene.audited) > audited + 1)
                work = scene.begin_some_work()
                writes.advance(chance.choice([0, 1, 5, 30]))
                struck[fault] += 1
                print(f"fault {struck.total()}: {fault} during {work}")
                getattr(faults, fault)()
                if struck.total() % 50 == 0:
                    cdc.wait()
            writes.advance(20)
        cdc.assert_equal(timeout=180)

    assert len(cdc.mappings()) == 6
    # Else a repair could have hidden a lost or repeated transfer.
    resynced = {event["target"] for event in cdc.events("resync")}
    assert resynced <= {scene.bulk, f"{cdc.my.name}.shape"}, cdc.events("resync")
    assert len(scene.audited) > count / 2
    print(f"seed {seed}: {dict(struck)}; {writes.count} transfers tried; {len(scene.audited)} distinct states audited")
