"""A commit is in the binlog before SELECT sees it. A copy that starts in that moment must not lose it."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from harness import Cdc, replication
from harness.system import TOOLS


def hold_commits(server):
    """Semi-synchronous replication with no replica keeps each commit in that moment. Returns what lets them go."""
    prefix = "rpl_semi_sync_" + ("master" if server.flavour in ("mariadb", "mariadb118", "mysql57") else "source")
    if not server.is_mariadb:
        server.admin.execute(f"INSTALL PLUGIN {prefix} SONAME 'semisync_{prefix.split('_')[-1]}.so'")
    server.admin.execute(f"SET GLOBAL {prefix}_wait_point = 'AFTER_SYNC', GLOBAL {prefix}_timeout = 600000")
    server.admin.execute(f"SET GLOBAL {prefix}_enabled = ON")
    return lambda: server.admin.execute(f"SET GLOBAL {prefix}_enabled = OFF")


@pytest.mark.parametrize("gtids", [False, True])
def test_a_commit_that_is_logged_but_not_yet_visible(new_mysql, flavour, pg, gtids):
    plugins = [f"--plugin-dir={TOOLS}/mysql57/lib/plugin"] if flavour == "mysql57" else []
    my = new_mysql(*plugins, *replication.replica_options(flavour, 1, gtids)).create_database()
    tables = {"keyed": "id INT PRIMARY KEY", "keyless": "id INT"}
    changes = ""
    for table, id_column in tables.items():
        my.execute(f"CREATE TABLE {table} ({id_column}, n INT); INSERT INTO {table} VALUES (1, 1), (2, 2)")
        changes += f"INSERT INTO {table} VALUES (3, 3); UPDATE {table} SET n = 0; DELETE FROM {table} WHERE id = 1;"
    cdc = Cdc(my, pg)
    cdc.add_source()

    release = hold_commits(my.server)
    before = my.server.binlog_position()
    with ThreadPoolExecutor() as threads:
        commit = threads.submit(my.session().execute, f"BEGIN; {changes} COMMIT")
        try:
            cdc.poll(lambda: my.server.binlog_position() != before)
            targets = [cdc.add_table(table) for table in tables]
            with pytest.raises(psycopg.Error):
                cdc.wait(timeout=3)
            assert [row["state"] for row in cdc.mappings()] == ["copying", "copying"]
            cdc.poll(lambda: "waits" in (cdc.status()["last_error"] or ""))
        finally:
            release()
        commit.result()
    cdc.wait()
    for target in targets:
        assert pg.rows(f"SELECT id, n FROM {target} ORDER BY id") == [(2, 0), (3, 0)]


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


@pytest.mark.servers("mysql57", "mysql80", "mysql84", "mysql96")
def test_an_open_transaction_that_owns_a_gtid_does_not_either(new_mysql, flavour, pg):
    my = new_mysql(*replication.replica_options(flavour, 1)).create_database()
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
    my.execute("CREATE TABLE keyless (id INT, n INT); INSERT INTO keyless VALUES (1, 1)")
    writer = my.session()
    writer.execute("SET gtid_next = '11111111-2222-3333-4444-555555555555:1'")
    writer.execute("BEGIN; UPDATE t SET n = 2; UPDATE keyless SET n = 2")
    cdc = Cdc(my, pg)
    for target in [cdc.follow("t"), cdc.follow("keyless")]:
        cdc.call("resync", target)
        cdc.wait(timeout=20)
        assert pg.column(f"SELECT n FROM {target}") == [1]
    writer.execute("COMMIT")
    cdc.assert_equal()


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
    cdc.poll(lambda: f"the copy of {my.name}.locked waits" in (cdc.status()["last_error"] or ""))
    holder.execute("UNLOCK TABLES")
    cdc.assert_equal()
    cdc.poll(lambda: cdc.status()["last_error"] is None)
