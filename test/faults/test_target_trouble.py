"""Trouble on PostgreSQL's side holds up no more than it must, and costs no change."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from harness import Cdc, poll
from harness.system import living_processes, run, unprivileged

pytestmark = [pytest.mark.one_server, pytest.mark.usefixtures("impatient")]


def follow_two(cdc, **source_options):
    """Maps the tables `a` and `b`, and returns their targets."""
    for table in "ab":
        cdc.my.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT); INSERT INTO {table} VALUES (1, 0), (2, 0)")
    cdc.add_source(**source_options)
    return cdc.follow("a"), cdc.follow("b")


@pytest.fixture
def bystander(my, pg):
    """A function that asserts that another source, in the same database, still streams."""
    other = Cdc(my.server.create_database(), pg, "bystander")
    other.my.execute("CREATE TABLE t (n INT)")
    other.follow("t")
    worker = other.status()["pid"]

    def check():
        other.my.execute("INSERT INTO t VALUES (1)")
        other.assert_equal()
        assert other.status()["pid"] == worker

    return check


def wait_until_blocked(cdc, blocker):
    pid = blocker.connection.info.backend_pid
    poll(lambda: cdc.pg.value("SELECT %s::int = ANY (pg_blocking_pids(%s::int))", [pid, cdc.status()["pid"]]))


def wait_for_error(cdc, text):
    poll(lambda: text in (cdc.status()["last_error"] or ""))


def test_on_error_stop_keeps_the_position_and_retries(my, pg, cdc, bystander):
    a, b = follow_two(cdc)
    pg.execute(f"ALTER TABLE {a} ADD CONSTRAINT small CHECK (v < 100)")
    my.execute("BEGIN; UPDATE b SET v = 1; UPDATE a SET v = 100 WHERE id = 2; COMMIT; UPDATE b SET v = 2")

    wait_for_error(cdc, "small")
    with pytest.raises(psycopg.Error) as caught:
        cdc.wait(timeout=0.5)
    assert "small" in str(caught.value)
    assert pg.column(f"SELECT DISTINCT v FROM {b}") == [0]
    bystander()

    pg.execute(f"ALTER TABLE {a} DROP CONSTRAINT small")
    cdc.assert_equal()
    assert cdc.events("resync") == []


def test_on_error_isolate_lets_the_other_tables_go_on(my, pg, cdc):
    a, b = follow_two(cdc, on_error="isolate")
    pg.execute(f"ALTER TABLE {a} ADD CONSTRAINT small CHECK (v < 100)")
    my.execute("BEGIN; UPDATE b SET v = 1; UPDATE a SET v = 100 WHERE id = 2; COMMIT")
    my.execute("DELETE FROM a WHERE id = 1; UPDATE b SET v = v + 1")

    poll(lambda: pg.column(f"SELECT DISTINCT v FROM {b}"), [2])
    assert cdc.table_status("a")["state"] == "failed"
    assert "small" in cdc.table_status("a")["last_error"]
    assert pg.rows(f"SELECT * FROM {a} ORDER BY id") == [(1, 0), (2, 0)]

    pg.execute(f"ALTER TABLE {a} DROP CONSTRAINT small")
    cdc.call("resync", a)
    cdc.assert_equal()


def test_a_lock_on_a_target_only_delays(my, pg, cdc, bystander):
    a, _ = follow_two(cdc, on_error="isolate")
    user = pg.session()
    user.execute(f"BEGIN; LOCK {a}")
    my.execute("UPDATE a SET v = 1; UPDATE b SET v = 1")
    wait_until_blocked(cdc, user)
    bystander()
    assert len(cdc.mappings()) == 2, "the views answer meanwhile"

    user.execute("COMMIT")
    cdc.assert_equal()


def test_the_worker_loses_a_deadlock_and_tries_again(my, pg, cdc):
    a, _ = follow_two(cdc, on_error="isolate")
    my.execute("INSERT INTO a VALUES (3, 0)")
    cdc.wait()
    gate, user = pg.session(), pg.session()
    gate.execute(f"BEGIN; SELECT FROM {a} WHERE id = 2 FOR UPDATE")
    user.execute(f"SET deadlock_timeout = '1h'; BEGIN; SELECT FROM {a} WHERE id = 3 FOR UPDATE")
    user_pid = user.connection.info.backend_pid
    my.execute("UPDATE a SET v = v + 1 ORDER BY id; UPDATE b SET v = v + 1")
    wait_until_blocked(cdc, gate)

    # The worker holds row 1, which the user now waits for. Past the gate, it needs the user's row 3.
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(user.execute, f"SELECT FROM {a} WHERE id = 1 FOR UPDATE; COMMIT")
        try:
            poll(lambda: pg.value("SELECT pg_blocking_pids(%s::int)", [user_pid]))
        finally:
            gate.execute("COMMIT")
        waiting.result()
    cdc.assert_equal()
    assert "deadlock" in pg.server.log()


def limit_file_size(server, size):
    """As a quota would, for all of the server's processes."""
    postmaster = server.process.pid
    for pid in [postmaster, *(pid for pid, parent in living_processes().items() if parent == postmaster)]:
        # The process may have ended meanwhile.
        with contextlib.suppress(RuntimeError):
            run(["prlimit", f"--pid={pid}", f"--fsize={size}:"], **unprivileged())


@pytest.mark.parametrize("on_error", ["stop", "isolate"])
def test_a_full_quota_stops_the_source_until_there_is_room(my, new_postgres, on_error):
    server = new_postgres({"mysql_cdc.max_retry_delay": 200})
    cdc = Cdc(my, server.create_database())
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, body VARCHAR(1000))")
    cdc.add_source(on_error=on_error)
    cdc.follow("t")
    # A WAL segment still fits.
    limit_file_size(server, 17 << 20)
    for start in range(0, 24000, 2000):
        my.execute("INSERT INTO t VALUES " + ", ".join(f"({start + n}, REPEAT('q', 1000))" for n in range(2000)))
    wait_for_error(cdc, "File too large")

    limit_file_size(server, "unlimited")
    cdc.assert_equal()


def test_a_dropped_target_takes_only_its_mapping(my, pg, cdc):
    a, b = follow_two(cdc)
    my.execute("UPDATE a SET v = 1")
    pg.execute(f"DROP TABLE {a}")
    my.execute("UPDATE a SET v = 2; UPDATE b SET v = 2")
    cdc.assert_equal()
    assert [mapping["target"] for mapping in cdc.mappings()] == [b]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE {a} RENAME TO renamed",
        "ALTER TABLE {a} SET SCHEMA public",
        "ALTER TABLE {a} ADD mine text NOT NULL DEFAULT 'x'",
        "ALTER TABLE {a} ALTER v TYPE bigint, ALTER id TYPE numeric",
        "ALTER TABLE {a} RENAME v TO old; ALTER TABLE {a} ADD v int DEFAULT 1; ALTER TABLE {a} DROP old",
        "ALTER TABLE {a} DROP CONSTRAINT a_pkey, ADD UNIQUE (id)",
        "CREATE INDEX ON {a} (v)",
        "VACUUM FULL {a}",
        "REINDEX TABLE CONCURRENTLY {a}",
    ],
)
def test_a_harmless_change_by_hand_is_followed(my, pg, cdc, change):
    a, _ = follow_two(cdc)
    my.execute("UPDATE a SET v = 1")
    cdc.wait()
    pg.execute(change.format(a=a))
    my.execute("INSERT INTO a VALUES (3, 3); UPDATE a SET v = 2 WHERE id = 1; DELETE FROM a WHERE id = 2")
    cdc.assert_equal()


@pytest.mark.parametrize(
    ("damage", "named", "repair"),
    [
        ("DROP v", '"v"', "ADD v int"),
        ("DROP CONSTRAINT a_pkey", "unique index", "ADD PRIMARY KEY (id)"),
        ("ALTER v TYPE smallint", "out of range", "ALTER v TYPE int"),
    ],
)
def test_a_harmful_change_by_hand_is_reported(my, pg, cdc, damage, named, repair):
    a, _ = follow_two(cdc)
    pg.execute(f"ALTER TABLE {a} {damage}")
    my.execute("UPDATE a SET v = 100000")
    poll(lambda: named in f"{cdc.status()['last_error']} {cdc.table_status('a')['last_error']}")

    pg.execute(f"ALTER TABLE {a} {repair}")
    if cdc.table_status("a")["state"] == "failed":
        cdc.call("resync", a)
    cdc.assert_equal()
