"""A schema change gets past readers that never leave a gap, and holds none up behind a long transaction."""

import contextlib

import pytest
from harness import poll
from harness.background import Repeat

pytestmark = [pytest.mark.one_server, pytest.mark.usefixtures("impatient")]


@pytest.fixture
def target(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
    cdc.add_database(on_delete="soft", target_schema="public")
    cdc.wait()
    pg.execute("CREATE VIEW report AS SELECT n FROM t_live")


@contextlib.contextmanager
def overlapping_readers(pg, relation):
    """Two sessions that repeat a query of two seconds, the second starting in the middle of the first."""
    query = f"SELECT pg_sleep(2) FROM {relation} LIMIT 1"
    first, second = pg.session(), pg.session()
    half_done = "SELECT count(*) FROM pg_stat_activity WHERE query = %s AND now() - query_start > '1 second'"
    with Repeat(lambda: first.execute(query), pause=0):
        poll(lambda: pg.value(half_done, [query]))
        with Repeat(lambda: second.execute(query), pause=0):
            yield


@pytest.mark.parametrize(
    ("relation", "change"),
    [
        ("t", "ADD x INT"),
        pytest.param("t_live", "ADD x INT", marks=pytest.mark.slow),
        pytest.param("report", "ADD x INT, MODIFY n BIGINT", marks=pytest.mark.slow),
    ],
)
def test_a_change_gets_past_overlapping_readers(my, pg, cdc, target, relation, change):
    with overlapping_readers(pg, relation):
        my.execute(f"ALTER TABLE t {change}")
        cdc.assert_equal()


@pytest.mark.parametrize("statement", ["ALTER TABLE t ADD x INT", "RENAME TABLE t TO u"])
def test_a_long_transaction_is_named_and_readers_do_not_queue(my, pg, cdc, target, statement):
    blocker = pg.session()
    blocker.execute("BEGIN; TABLE report")
    my.execute(statement)
    poll(lambda: f"pid {blocker.connection.info.backend_pid}" in (cdc.status()["last_error"] or ""))

    # Each attempt is a transaction of its own, and none of them asks for the lock again.
    reader = pg.session()
    reader.execute("SET lock_timeout = 1")
    rollbacks = "SELECT xact_rollback FROM pg_stat_database WHERE datname = current_database()"
    before = pg.value(rollbacks)
    poll(lambda: reader.value("TABLE report") == 1 and pg.value(rollbacks) > before + 3)

    blocker.execute("COMMIT")
    cdc.assert_equal()
    poll(lambda: cdc.status()["last_error"], None)
