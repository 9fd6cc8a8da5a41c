"""A commit is in the binlog before SELECT sees it. A copy that starts in that moment must not lose it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Cdc, replication


@pytest.mark.servers("mysql57", "mysql80", "mysql84", "mysql96")
@pytest.mark.parametrize("gtids", [False, True])
def test_a_commit_that_is_logged_but_not_yet_visible(new_mysql, flavour, pg, gtids):
    my = new_mysql(*replication.replica_options(flavour, 1, gtids)).create_database()
    my.execute("""
        CREATE TABLE first (id INT PRIMARY KEY);
        CREATE TABLE keyed (id INT PRIMARY KEY, n INT); INSERT INTO keyed VALUES (1, 1), (2, 2);
        CREATE TABLE keyless (id INT, n INT); INSERT INTO keyless VALUES (1, 1), (2, 2)""")
    cdc = Cdc(my, pg)
    cdc.follow("first")
    my.execute("SET GLOBAL binlog_group_commit_sync_delay = 1000000")

    for table in ("keyed", "keyless"):
        changes = f"INSERT INTO {table} VALUES (3, 3); UPDATE {table} SET n = 0 WHERE id = 2"
        before = my.server.binlog_position()
        with ThreadPoolExecutor() as threads:
            commit = threads.submit(my.session().execute, f"BEGIN; {changes}; DELETE FROM {table} WHERE id = 1; COMMIT")
            cdc.poll(lambda before=before: my.server.binlog_position() != before)
            target = cdc.add_table(table)
            commit.result()
        cdc.wait()
        assert pg.rows(f"SELECT id, n FROM {target} ORDER BY id") == [(2, 0), (3, 3)]


def test_the_fence_passes_after_every_kind_of_last_event(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE m (id INT) ENGINE MyISAM; CREATE TABLE x (id INT)")
    target = cdc.follow("t")
    for last in [
        "INSERT INTO m VALUES (1)",
        "BEGIN; INSERT INTO x VALUES (1); INSERT INTO m VALUES (2); ROLLBACK",
        "XA START 'a'; INSERT INTO x VALUES (2); XA END 'a'; XA PREPARE 'a'",
        "XA COMMIT 'a'",
        "ALTER TABLE x ADD c INT",
        "FLUSH BINARY LOGS",
    ]:
        my.execute(last)
        cdc.wait()
        cdc.call("resync", target)
        cdc.wait(timeout=20)
    assert cdc.table_status("t")["state"] == "streaming"


def test_an_open_transaction_does_not_hold_up_a_copy(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
    writer = my.session()
    writer.execute("BEGIN; UPDATE t SET n = 2")
    target = cdc.follow("t")
    assert pg.column(f"SELECT n FROM {target}") == [1]
    writer.execute("COMMIT")
    cdc.assert_equal("t")


def test_a_locked_table_waits_while_the_others_stream(my, pg, cdc):
    my.execute("CREATE TABLE locked (id INT PRIMARY KEY); CREATE TABLE free (id INT PRIMARY KEY)")
    locked, free = cdc.follow("locked"), cdc.follow("free")
    pg.execute(f"INSERT INTO {locked} VALUES (9)")
    holder = my.session()
    holder.execute("LOCK TABLES locked WRITE")
    cdc.call("resync", locked)
    cdc.poll(lambda: any("metadata lock" in (row[6] or "") for row in my.rows("SHOW PROCESSLIST")))
    my.execute("INSERT INTO free VALUES (1)")
    cdc.poll(lambda: pg.column(f"SELECT id FROM {free}"), [1])
    assert cdc.table_status("locked")["state"] == "resyncing"
    holder.execute("UNLOCK TABLES")
    cdc.assert_equal()
