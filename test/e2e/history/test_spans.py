"""History is complete, or says where it is not: baselines and gaps."""

import pytest
from harness import Cdc, poll
from harness.background import Repeat
from harness.model import COLUMNS, Model
from harness.recovery import as_of, between_transactions, commit
from harness.refusals import refused

pytestmark = pytest.mark.one_server

NOT_COVERED = ("55000", "does not cover", "")


def ends(pg):
    return pg.column("SELECT ended_by FROM mysql_cdc.history_spans ORDER BY from_at, until_at")


def present(pg, target, columns="*"):
    return as_of(pg, target, pg.value("SELECT now()"), columns)


@pytest.mark.resyncs
@pytest.mark.parametrize("mode", ["hard", "soft", "ignore"])
def test_a_baseline_when_history_is_turned_on_and_on_again(my, pg, cdc, mode):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)")
    target = cdc.follow("t", on_delete=mode)
    too_early = commit(my, "DELETE FROM t WHERE id = 4")
    cdc.wait()
    cdc.call("alter_table", target, history=True)
    cdc.wait()
    first = commit(my, "UPDATE t SET v = 1 WHERE id = 1")
    cdc.wait()
    cdc.call("alter_table", target, history=False)
    my.execute("ALTER TABLE t CHANGE v w INT")
    unrecorded = commit(my, "DELETE FROM t WHERE id = 2; UPDATE t SET w = 3 WHERE id = 3; INSERT INTO t VALUES (5, 0)")
    cdc.wait()
    assert as_of(pg, target, first, "id, w") == [(1, 0), (2, 0), (3, 0)]
    cdc.call("alter_table", target, history=True)
    cdc.wait()

    assert present(pg, target, "id, w") == [(1, 1), (3, 3), (5, 0)]
    assert as_of(pg, target, first, "id, w") == [(1, 0), (2, 0), (3, 0)]
    for position in (too_early, unrecorded):
        with refused(*NOT_COVERED):
            as_of(pg, target, position)
    assert ends(pg) == ["off", None]
    if mode != "ignore":
        told = pg.rows(f"SELECT op, (key->>'id')::int FROM {target}_history WHERE cause <> 'change' ORDER BY id")
        assert told == [("+I", 1), ("+I", 2), ("+I", 3), ("-D", 2), ("-U", 3), ("+U", 3), ("+I", 5)]


def test_history_is_turned_on_during_a_busy_copy(my, pg, cdc):
    my.execute(f"CREATE TABLE t ({COLUMNS})")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({i}, 0, 'copied')" for i in range(100, 600)))
    pg.server.set("mysql_cdc.copy_rows_per_second", 50)
    model = Model(my.session(), seed=4)
    with Repeat(lambda: model.transact(3)) as load:
        target = cdc.add_table("t", on_delete="soft")
        poll(lambda: cdc.table_status("t")["rows_copied"] > 0)
        cdc.call("alter_table", target, history=True)
        with refused("55000", "does not cover", "copy or resync"):
            present(pg, target)
        load.advance(5)
        pg.server.set("mysql_cdc.copy_rows_per_second", 0)
        cdc.wait()
        load.advance(5)
    cdc.wait()
    assert present(pg, target, "id, zone, note") == sorted(my.rows("SELECT * FROM t"), key=repr)


@pytest.mark.resyncs
def test_what_the_binlog_does_not_tell_is_a_gap(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
    target = cdc.follow("t", history=True)
    covered = between_transactions(my)
    cdc.call("resync", target)
    cdc.wait()
    assert ends(pg) == [None]

    cdc.pause()
    my.execute("UPDATE t SET v = 1; SET binlog_format = STATEMENT; UPDATE t SET v = 2")
    culprit = my.server.binlog_position()
    my.execute("SET binlog_format = ROW")
    in_gap = commit(my, "INSERT INTO t VALUES (2, 0)")
    cdc.resume()
    cdc.wait()
    assert as_of(pg, target, covered) == [(1, 0)]
    assert as_of(pg, target, culprit) == [(1, 1)]
    with pytest.raises(Exception, match="when the table had to resync, and from"):
        as_of(pg, target, in_gap)

    my.execute("SET sql_log_bin = 0; DELETE FROM t WHERE id = 2; SET sql_log_bin = 1")
    unlogged = between_transactions(my)
    cdc.call("resync", target)
    cdc.wait()
    with refused(*NOT_COVERED):
        as_of(pg, target, unlogged)
    assert present(pg, target) == [(1, 2)]

    my.execute("DROP TABLE t")
    dropped = my.server.binlog_position()
    cdc.wait()
    assert as_of(pg, target, dropped) == [(1, 2)]
    with refused(*NOT_COVERED):
        present(pg, target)
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (3, 3)")
    cdc.wait()
    assert present(pg, target) == [(3, 3)]
    last = commit(my, "DELETE FROM t")
    cdc.wait()
    cdc.call("remove_source", cdc.source)
    assert as_of(pg, target, last) == [(3, 3)]
    pg.execute(f"DROP TABLE {target}_history")
    for table in ("track", "layout", "span"):
        assert pg.rows(f"TABLE mysql_cdc.history_{table}") == []


@pytest.mark.refetches
def test_a_partial_row_is_flagged_and_read_again(my, pg, cdc):
    my.execute("CREATE TABLE u (id INT PRIMARY KEY, v INT, w INT); INSERT INTO u VALUES (1, 1, 1), (2, 2, 2)")
    skipped = cdc.follow("u", history=True, snapshot=False)
    my.execute("SET binlog_row_image = MINIMAL; UPDATE u SET v = 5 WHERE id = 1")
    cdc.wait()
    assert pg.rows(f"SELECT op, partial FROM {skipped}_history ORDER BY id") == [
        ("-U", True),
        ("+U", True),
        ("+I", False),
    ]
    with refused("55000", "does not cover", "snapshot => false"):
        present(pg, skipped)
    cdc.call("resync", skipped)
    cdc.wait()
    assert present(pg, skipped) == [(1, 5, 1), (2, 2, 2)]

    target = cdc.follow("u", target="public.sums", history=True, query="SELECT id, v + w AS total FROM u")
    cdc.pause()
    refetched, in_gap = commit(my, "UPDATE u SET v = 6 WHERE id = 1"), commit(my, "DELETE FROM u WHERE id = 2")
    cdc.resume()
    cdc.wait()
    assert as_of(pg, target, refetched) == [(1, 6), (2, 4)]
    with refused(*NOT_COVERED):
        as_of(pg, target, in_gap)
    assert present(pg, target) == [(1, 7)]


@pytest.mark.resyncs
def test_a_reset_binlog_is_a_gap_and_may_repeat_a_position(new_mysql, pg):
    my = new_mysql().create_database()
    cdc = Cdc(my, pg)
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    target = cdc.follow("t", history=True)
    before = between_transactions(my)
    my.execute("INSERT INTO t VALUES (2)")
    cdc.wait()
    cdc.pause()
    my.execute("INSERT INTO t VALUES (3)")
    lost = between_transactions(my)
    my.server.reset_binlog()
    cdc.resume(new_server=True)
    cdc.wait()
    after = commit(my, "DELETE FROM t")
    cdc.wait()
    assert as_of(pg, target, before) == [(1,)]
    with pytest.raises(Exception, match="the binlog did not go on"):
        as_of(pg, target, lost)
    assert as_of(pg, target, after) == [(1,), (2,), (3,)]
    assert sum("INSERT" in line for line in pg.column("SELECT mysql_cdc.undo_sql('src', %s)", [after])) == 3


def test_records_that_were_deleted_by_hand_are_missed(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t", history=True)
    my.execute("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    cdc.wait()
    pg.execute(f"DELETE FROM {target}_history WHERE id = 1")
    with refused("55000", "records have been deleted", "purge_history"):
        present(pg, target)
    for history in (False, True):
        cdc.call("alter_table", target, history=history)
    assert present(pg, target) == [(1,), (2,)]


def test_an_adopted_target_gets_a_baseline(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    pg.execute("CREATE TABLE own (id int PRIMARY KEY); INSERT INTO own VALUES (1), (9)")
    cdc.follow("t", target="own", adopt=True, history=True)
    assert present(pg, "own") == [(1,), (2,)]
    cdc.call("remove_table", "own")
    my.execute("UPDATE t SET id = 3 WHERE id = 1")
    cdc.follow("t", target="own", adopt=True, history=True)
    assert present(pg, "own") == [(2,), (3,)]


@pytest.mark.parametrize("key", ["a INT PRIMARY KEY", "a INT"])
def test_a_resync_mends_the_history_of_a_target_that_has_lost_rows(my, pg, cdc, key):
    my.execute(f"CREATE TABLE t ({key}); INSERT INTO t VALUES (1), (2), (3)")
    target = cdc.follow("t", history=True)
    earlier = commit(my, "INSERT INTO t VALUES (4)")
    cdc.wait()
    pg.execute(f"DELETE FROM {target} WHERE a < 3")
    my.execute("SET sql_log_bin = 0; DELETE FROM t WHERE a = 1; SET sql_log_bin = 1")
    cdc.call("resync", target)
    cdc.wait()
    assert present(pg, target) == [(2,), (3,), (4,)]
    assert as_of(pg, target, earlier) == [(1,), (2,), (3,)]
