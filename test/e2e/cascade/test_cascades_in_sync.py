"""Cascades that look their rows up in a target which is wrong, at chosen moments of its resync."""

import collections

import pytest
from harness.background import Repeat

# Which repairs are needed depends on timing.
pytestmark = [pytest.mark.one_server, pytest.mark.resyncs, pytest.mark.refetches]


def family(action):
    return f"""
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE q (id INT PRIMARY KEY, p INT, note INT, FOREIGN KEY (p) REFERENCES p (id) {action});
        INSERT INTO p VALUES (1), (2)"""


def resync_with_chunk_held_over(my, cdc, target, statements):
    """The first chunk of q is asked for before the statements, and read after them."""
    my.execute("LOCK TABLES p WRITE, q WRITE")
    cdc.call("resync", target)
    waiting = "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%' AND info LIKE "
    cdc.poll(lambda: my.value(f"{waiting} 'SELECT%{my.name}%'"), 1)
    my.execute(f"{statements}; UNLOCK TABLES")


def resync_with_a_stop_after_one_row(pg, cdc, target, table, action):
    pg.server.set("mysql_cdc.copy_rows_per_second", 1)
    cdc.call("resync", target)
    cdc.poll(lambda: 0 < cdc.table_status(table)["rows_copied"] < 5)
    action()
    position = cdc.my.server.binlog_position()
    cdc.poll(lambda: cdc.status()["position"], position)
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)


@pytest.mark.parametrize("action", ["ON DELETE CASCADE", "ON DELETE SET NULL"])
def test_a_held_row_outlives_a_cascade_that_took_it_by_mistake(my, pg, cdc, action):
    my.execute(f"{family(action)}; INSERT INTO q VALUES (1, 2, 0)")
    target = cdc.follow("q")
    pg.execute(f"UPDATE {target} SET p = 1")
    resync_with_chunk_held_over(my, cdc, target, "DELETE FROM p WHERE id = 1")
    cdc.assert_equal()


def test_a_held_row_that_was_written_early_outlives_an_earlier_cascade(my, cdc):
    my.execute(f"{family('ON DELETE CASCADE ON UPDATE CASCADE')}; INSERT INTO q VALUES (1, 2, 0)")
    target = cdc.follow("q")
    my.execute("SET binlog_row_image = MINIMAL")
    changes = "UPDATE q SET note = 1; DELETE FROM p WHERE id = 1; UPDATE p SET id = 1 WHERE id = 2"
    resync_with_chunk_held_over(my, cdc, target, changes)
    cdc.assert_equal()


def test_a_partial_change_does_not_save_a_row_from_the_sweep(my, pg, cdc):
    my.execute(f"{family('ON DELETE CASCADE')}; INSERT INTO q VALUES (99, 2, 0)")
    my.execute("INSERT INTO q VALUES " + ", ".join(f"({n}, 1, 0)" for n in range(30)))
    target = cdc.follow("q")
    pg.execute(f"UPDATE {target} SET p = 1")
    changes = "SET binlog_row_image = MINIMAL; UPDATE q SET note = 1 WHERE id = 99; DELETE FROM p WHERE id = 2"
    resync_with_a_stop_after_one_row(pg, cdc, target, "q", lambda: my.execute(changes))
    cdc.assert_equal()


def test_a_cascade_that_removes_the_only_missing_row_of_a_tree(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)")
    my.execute("INSERT INTO t (id) VALUES " + ", ".join(f"({n})" for n in range(2, 30)))
    my.execute("INSERT INTO t VALUES (98, NULL), (99, 98), (1, 99)")
    target = cdc.follow("t")
    pg.execute(f"DELETE FROM {target} WHERE id = 99")
    resync_with_a_stop_after_one_row(pg, cdc, target, "t", lambda: my.execute("DELETE FROM t WHERE id = 98"))
    cdc.assert_equal()


def follow_a_cycle(my, pg, cdc):
    """Tables a and b refer to each other, and a pass over b takes much longer. Returns a's target."""
    my.execute("""CREATE TABLE a (id INT PRIMARY KEY, b INT);
                  CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
                  ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE""")
    for table, rows in [("a", 30), ("b", 1000)]:
        my.execute(f"INSERT INTO {table} (id) VALUES " + ", ".join(f"({n})" for n in range(1, rows)))
    target = cdc.follow("a")
    cdc.follow("b")
    pg.server.set("mysql_cdc.chunk_rows", 10)
    return target


def test_a_cascade_that_removes_the_only_missing_row_of_a_cycle(my, pg, cdc):
    target = follow_a_cycle(my, pg, cdc)
    my.execute("INSERT INTO a VALUES (99, 98); UPDATE b SET a = 99 WHERE id = 1")
    cdc.wait()
    pg.execute(f"DELETE FROM {target} WHERE id = 99")
    resync_with_a_stop_after_one_row(pg, cdc, target, "a", lambda: my.execute("DELETE FROM b WHERE id = 98"))
    cdc.assert_equal()


def test_a_busy_cycle_lets_its_resyncs_end(my, pg, cdc):
    target = follow_a_cycle(my, pg, cdc)
    chain = "INSERT INTO a VALUES (50, NULL); INSERT INTO b VALUES (5000, 50); INSERT INTO a VALUES (51, 5000)"
    writer, watcher = my.session(), pg.session()
    ends = collections.deque(maxlen=10)

    def write():
        """Keeps the worker ten chains behind. A backlog that grew would test its speed instead."""
        writer.execute(f"{chain}; DELETE FROM a WHERE id = 50")
        ends.append(int(my.server.binlog_position().split(":")[1]))
        cdc.poll(lambda: watcher.value("SELECT split_part(position, ':', 2)::int FROM mysql_cdc.sources") >= ends[0])

    with Repeat(write) as load:
        load.advance(5)
        cdc.call("resync", target)
        cdc.wait()
        cdc.poll(lambda: {row["state"] for row in cdc.mappings()}, {"streaming"})
    cdc.assert_equal()
