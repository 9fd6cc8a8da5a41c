"""XA: a prepared transaction is held durably, and is invisible until its commit."""

import pytest
from harness import Cdc

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)"


def prepare(my, xid, sql):
    session = my.session()
    session.execute(f"XA START '{xid}'; {sql}; XA END '{xid}'; XA PREPARE '{xid}'")
    return session


def values(pg, target):
    return pg.column(f"SELECT v FROM {target} ORDER BY id")


@pytest.mark.parametrize("first", ["a", "b"])
def test_commits_in_either_order_across_crashes(my, pg, cdc, first):
    my.execute(TABLE)
    target = cdc.follow("t")
    rows = {"a": 1, "b": 2, "undone": 3}
    sessions = {xid: prepare(my, xid, f"UPDATE t SET v = 1 WHERE id = {row}") for xid, row in rows.items()}
    my.execute("FLUSH BINARY LOGS")
    cdc.wait()
    assert values(pg, target) == [0, 0, 0]
    sessions.pop(first).execute(f"XA COMMIT '{first}'")
    sessions.pop("undone").execute("XA ROLLBACK 'undone'")
    cdc.wait()
    pg.server.crash()
    cdc.wait()
    assert values(pg, target) == [first == "a", first == "b", 0]
    ((second, session),) = sessions.items()
    session.execute(f"XA COMMIT '{second}'")
    cdc.assert_equal()
    assert (cdc.table_status("t")["updates"], cdc.events("resync")) == (2, [])
    assert pg.value("SELECT count(*) FROM mysql_cdc.xa_prepared") == 0


def test_survives_a_restart_of_the_source_and_the_purge_of_its_rows(new_mysql, pg):
    server = new_mysql()
    my = server.create_database()
    my.execute(TABLE)
    cdc = Cdc(my, pg)
    target = cdc.follow("t")
    prepare(my, "x", "UPDATE t SET v = 1")
    cdc.wait()
    server.restart()
    cdc.resume()
    cdc.wait()
    my.execute(f"PURGE BINARY LOGS TO '{server.binlog_position().split(':')[0]}'")
    assert values(pg, target) == [0, 0, 0]
    my.execute("XA COMMIT 'x'")
    cdc.assert_equal()
    assert cdc.events("resync") == []


@pytest.mark.parametrize("prepared_before", ["add_source", "add_table"])
@pytest.mark.resyncs
def test_one_that_was_prepared_before_the_table_was_mapped(my, cdc, prepared_before):
    my.execute(TABLE + "; CREATE TABLE other (id INT PRIMARY KEY)")
    if prepared_before == "add_table":
        cdc.follow("other")
    session = prepare(my, "early", "UPDATE t SET v = 1 WHERE id = 1; DELETE FROM t WHERE id = 2")
    cdc.add_table("t")
    # Without GTIDs, MySQL's copy waits for the transaction's end.
    if my.server.flavour in ("mariadb", "mariadb118", "mysql96"):
        cdc.wait()
    session.execute("XA COMMIT 'early'")
    cdc.assert_equal()


def test_one_that_is_larger_than_a_piece_of_the_catalog(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
    cdc.follow("t")
    session = prepare(my, "big", ";".join(f"INSERT INTO t VALUES ({n}, REPEAT('{n}', 3000001))" for n in range(5)))
    cdc.pause()
    cdc.resume()
    cdc.wait()
    session.execute("XA COMMIT 'big'")
    cdc.assert_equal()
    assert cdc.events("resync") == []
