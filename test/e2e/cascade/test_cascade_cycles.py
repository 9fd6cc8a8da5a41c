"""Resyncs on cycles of foreign keys, where cascades can spoil what a pass has mended, and chains of repairs."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.background import Repeat
from psycopg import errors

# Which repairs are needed depends on timing.
pytestmark = [pytest.mark.one_server, pytest.mark.resyncs, pytest.mark.refetches]

CASCADE = "ON DELETE CASCADE"


def fill(my, table, ids):
    my.execute(f"INSERT INTO {table} (id) VALUES " + ", ".join(f"({n})" for n in ids))


def apply_now(cdc, statements):
    """Unlike wait_for, this does not wait for a pass."""
    cdc.my.execute(statements)
    position = cdc.my.server.binlog_position()
    cdc.poll(lambda: cdc.status()["position"], position)


def progress(pg, target, columns):
    return pg.rows(
        f"SELECT {columns} FROM mysql_cdc.mapping_progress JOIN mysql_cdc.mapping ON id = mapping_id"
        " WHERE target = %s::regclass",
        [target],
    )[0]


@pytest.mark.parametrize("kind", ["INT", "VARCHAR(9)"])
def test_a_cycle_that_comes_and_goes_while_paused(my, cdc, kind):
    my.execute(f"""
        CREATE TABLE a (id {kind} PRIMARY KEY, b {kind});
        CREATE TABLE b (id {kind} PRIMARY KEY, a {kind}, FOREIGN KEY (a) REFERENCES a (id) {CASCADE});
        INSERT INTO a VALUES (1, NULL), (2, 1), (3, NULL); INSERT INTO b VALUES (1, 1), (2, 2), (3, 3)""")
    cdc.add_database()
    cdc.wait()
    cdc.pause()
    my.execute(f"""
        ALTER TABLE a ADD CONSTRAINT k FOREIGN KEY (b) REFERENCES b (id) {CASCADE};
        DELETE FROM a WHERE id = 1; ALTER TABLE a DROP FOREIGN KEY k""")
    cdc.resume()
    assert my.rows("SELECT count(*) FROM b") == [(1,)]
    cdc.assert_equal()


def test_a_second_member_is_mapped_during_the_copy_of_the_first(my, pg, cdc):
    my.execute(f"""
        CREATE TABLE g (id INT PRIMARY KEY);
        CREATE TABLE a (id INT PRIMARY KEY, g INT, b INT, FOREIGN KEY (g) REFERENCES g (id) {CASCADE});
        CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) {CASCADE});
        ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b (id) {CASCADE};
        INSERT INTO g VALUES (1); INSERT INTO a VALUES (99, 1, NULL); INSERT INTO b VALUES (1, 99)""")
    for table in "ab":
        fill(my, table, range(2, 60))
    pg.server.set("mysql_cdc.copy_rows_per_second", 1)
    target = cdc.add_table("b")
    cdc.poll(lambda: pg.value(f"SELECT count(*) > 0 FROM {target}"))
    apply_now(cdc, "DELETE FROM g")
    cdc.add_table("a")
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.assert_equal()


def test_a_cascade_removes_the_only_missing_row_in_the_second_round(my, pg, cdc):
    my.execute(f"CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id) {CASCADE})")
    my.execute("INSERT INTO t VALUES (2, NULL), (3, NULL), (4, NULL), (97, NULL), (98, NULL), (99, 98), (1, 99)")
    target = cdc.follow("t")
    pg.server.set("mysql_cdc.copy_rows_per_second", 1)
    cdc.call("resync", target)
    cdc.poll(lambda: 0 < cdc.table_status("t")["rows_copied"] < 5)
    apply_now(cdc, "DELETE FROM t WHERE id = 97")
    cdc.poll(lambda: progress(pg, target, "sync_damage, rows_copied > 0"), (2, True))
    # As a wrong foreign key would have left it in the first round.
    pg.execute(f"DELETE FROM {target} WHERE id = 99")
    apply_now(cdc, "DELETE FROM t WHERE id = 98")
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.assert_equal()


ORDERS = """
    CREATE TABLE p (id INT PRIMARY KEY);
    CREATE TABLE q (p INT, n INT, note INT, PRIMARY KEY (p, n), FOREIGN KEY (p) REFERENCES p (id) ON UPDATE CASCADE)"""


def test_a_row_that_cascades_keep_moving_is_never_swept(my, pg, cdc):
    my.execute(f"{ORDERS}; INSERT INTO p VALUES (1); INSERT INTO q VALUES (1, 0, 0), (1, 1, 0)")
    target = cdc.follow("q", history=True)
    with my.session() as writer, Repeat(lambda: writer.execute("UPDATE p SET id = id + 1"), pause=0.004) as load:
        for _ in range(5):
            load.advance(3)
            cdc.call("resync", target)
            cdc.wait()
    cdc.assert_equal()
    assert pg.rows(f"SELECT * FROM {target}_history WHERE cause = 'resync' AND op = '-D'") == []


def test_a_cascade_moves_a_stray_row_to_a_key_that_the_pass_has_seen(my, pg, cdc):
    my.execute(f"{ORDERS}; INSERT INTO p VALUES (1), (2), (3)")
    my.execute("INSERT INTO q VALUES (1, 0, 0), " + ", ".join(f"(2, {n}, 0)" for n in range(30)))
    target = cdc.follow("q")
    pg.execute(f"INSERT INTO {target} VALUES (3, 0, 0)")
    pg.server.set("mysql_cdc.copy_rows_per_second", 1)
    cdc.call("resync", target)
    cdc.poll(lambda: 0 < cdc.table_status("q")["rows_copied"] < 5)
    apply_now(cdc, "DELETE FROM q WHERE p = 1; DELETE FROM p WHERE id = 1; UPDATE p SET id = 1 WHERE id = 3")
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.assert_equal()


def test_the_resync_of_a_busy_cycle_with_compound_keys_ends(my, pg, cdc):
    my.execute(f"""
        CREATE TABLE a (id INT PRIMARY KEY, b_a INT, b_id INT);
        CREATE TABLE b (a INT, id INT, PRIMARY KEY (a, id), FOREIGN KEY (a) REFERENCES a (id) {CASCADE});
        ALTER TABLE a ADD FOREIGN KEY (b_a, b_id) REFERENCES b (a, id) {CASCADE}""")
    fill(my, "a", range(100))
    my.execute("INSERT INTO b SELECT id, 0 FROM a")
    pg.server.set("mysql_cdc.chunk_rows", 20)
    numbers = itertools.count(1000, 2)

    def come_and_go():
        n = next(numbers)
        writer.execute(f"""
            INSERT INTO a (id) VALUES ({n}); INSERT INTO b VALUES ({n}, 0); INSERT INTO a VALUES ({n + 1}, {n}, 0);
            DELETE FROM a WHERE id = {n - 6}""")

    with my.session() as writer, Repeat(come_and_go) as load:
        load.advance(5)
        cdc.add_database()
        cdc.wait()
        cdc.poll(lambda: {row["state"] for row in cdc.mappings()}, {"streaming"})
    cdc.assert_equal()


def test_wait_for_follows_a_chain_of_repairs(my, pg, cdc):
    """Each resync is asked for while the one before it is under way, as a cascade would."""
    tables = [f"t{n}" for n in range(5)]
    for table in tables:
        my.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (1)")
    targets = [cdc.follow(table) for table in tables]
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        locks = [stack.enter_context(my.session()) for _ in tables]
        for table, target, lock in zip(tables, targets, locks, strict=True):
            pg.execute(f"DELETE FROM {target}")
            lock.execute(f"LOCK TABLES {table} WRITE")
        cdc.call("resync", targets[0])
        waiter = stack.enter_context(pg.session())
        rows_after_wait = pool.submit(
            lambda: (
                waiter.execute("SELECT mysql_cdc.wait_for('src')"),
                waiter.value(f"SELECT count(*) FROM {targets[-1]}"),
            )[1]
        )
        cdc.poll(lambda: pg.value("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT mysql_cdc.wait%%'"))
        for n, lock in enumerate(locks):
            if n + 1 < len(tables):
                cdc.call("resync", targets[n + 1])
            lock.execute("UNLOCK TABLES")
            cdc.poll(lambda table=tables[n]: cdc.table_status(table)["state"], "streaming")
        assert rows_after_wait.result() == 1


def test_wait_for_waits_for_the_marks_of_a_dropped_table(my, pg, cdc, impatient):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    target = cdc.follow("t", on_delete="ignore")
    my.execute("DROP TABLE t")
    cdc.wait()
    cdc.pause()
    cdc.call("set_delete_mode", target, "soft")
    with pg.session() as reader:
        reader.execute(f"BEGIN; LOCK TABLE {target} IN SHARE MODE")
        cdc.resume()
        cdc.wait_for_state("retrying")
        with pytest.raises(errors.QueryCanceled, match="timed out"):
            cdc.wait(timeout=1)
    cdc.wait()
    assert pg.column(f"SELECT is_deleted FROM {target}") == [True]
