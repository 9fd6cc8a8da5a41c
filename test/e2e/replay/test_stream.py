"""The stream: every change arrives exactly once, and readers see only whole source transactions."""

import random

import pytest
from harness import poll
from harness.background import Repeat
from harness.bank import Bank


def test_changes_arrive_and_are_counted(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'copied')")
    target = cdc.follow("t")
    assert target == f"{my.name}.t"

    my.execute("""
        INSERT INTO t VALUES (2, 'two'), (3, 'three'), (4, NULL);
        UPDATE t SET v = 'changed' WHERE id IN (1, 4);
        DELETE FROM t WHERE id = 2""")
    cdc.wait()

    assert pg.rows(f"SELECT * FROM {target} ORDER BY id") == [(1, "changed"), (3, "three"), (4, "changed")]
    status = cdc.table_status("t")
    assert [status[name] for name in ("rows_copied", "inserts", "updates", "deletes")] == [1, 3, 2, 1]


@pytest.mark.one_server
def test_a_change_arrives_without_anyone_waiting_for_it(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t")
    my.execute("INSERT INTO t VALUES (1)")
    poll(lambda: pg.column(f"SELECT id FROM {target}"), [1])


def test_readers_never_see_half_a_transaction(my, pg, cdc):
    bank = Bank(my, seed=1)
    bank.map(cdc)
    states = set()
    with Repeat(bank.transfer, pause=0):
        poll(lambda: states.update(bank.audit(pg) for _ in range(20)) or len(states) > 100)
    cdc.assert_equal()


@pytest.mark.one_server
def test_a_large_transaction_is_not_split(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, body VARCHAR(200))")
    target = cdc.follow("t")
    doublings = "; ".join(f"INSERT INTO t SELECT id + {2**n}, body FROM t" for n in range(17))
    my.execute(f"BEGIN; INSERT INTO t VALUES (0, REPEAT('x', 200)); {doublings}; DELETE FROM t WHERE id = 0; COMMIT")
    assert poll(lambda: pg.value(f"SELECT count(*) FROM {target}")) == 2**17 - 1


@pytest.mark.one_server
def test_a_backlog_takes_few_commits(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t")
    cdc.pause()
    my.execute("; ".join(f"INSERT INTO t VALUES ({n})" for n in range(2000)))
    assert pg.value(f"SELECT count(*) FROM {target}") == 0
    cdc.resume()
    cdc.assert_equal()
    assert pg.value(f"SELECT count(DISTINCT xmin::text) FROM {target}") < 200


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_keys_that_move_swap_and_return(my, pg, cdc, on_delete):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1)); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    target = cdc.follow("t", on_delete=on_delete)
    my.execute("""
        UPDATE t SET id = id + 1 ORDER BY id DESC;
        BEGIN;
        UPDATE t SET id = 9 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 3; UPDATE t SET id = 3 WHERE id = 9;
        COMMIT""")
    cdc.assert_equal()
    marked = [(1, "a"), (9, "a")] if on_delete == "soft" else []
    assert pg.rows(f"SELECT id, v FROM {target} ORDER BY id") == sorted([(2, "b"), (3, "a"), (4, "c"), *marked])


@pytest.mark.parametrize("backlog", [False, True])
def test_random_changes_to_few_keys(my, pg, cdc, backlog):
    my.execute("CREATE TABLE t (a INT, b CHAR(1), v INT, PRIMARY KEY (a, b))")
    cdc.add_table("t")
    soft = cdc.follow("t", target="public.soft", on_delete="soft")
    if backlog:
        cdc.pause()
    chance = random.Random(7)
    ever = set()
    for step in range(600):
        a, b, other = chance.randrange(12), chance.choice("xyz"), chance.randrange(12)
        statements = [
            f"REPLACE INTO t VALUES ({a}, '{b}', {step})",
            f"INSERT INTO t VALUES ({a}, '{b}', {step}) ON DUPLICATE KEY UPDATE v = NULL",
            f"UPDATE t SET v = {step} WHERE a = {a}",
            f"UPDATE IGNORE t SET a = {other} WHERE a = {a}",
            f"DELETE FROM t WHERE a = {a} OR (a = {other} AND b = '{b}')",
        ]
        ever.update(
            my.rows(f"{chance.choice(['BEGIN', 'COMMIT', 'DO 0'])}; {chance.choice(statements)}; SELECT a, b FROM t")
        )
    my.execute("COMMIT")
    if backlog:
        cdc.resume()
    cdc.assert_equal()
    assert set(pg.rows(f"SELECT a, b FROM {soft}")) == ever


@pytest.mark.one_server
def test_a_backlog_does_not_keep_the_lock_of_a_schema_change(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u (id INT PRIMARY KEY)")
    cdc.add_table("t")
    later = cdc.follow("u")
    cdc.pause()
    my.execute("ALTER TABLE t ADD a INT; INSERT INTO u VALUES (1)")
    cdc.resume()
    cdc.wait()
    logged = "SELECT xmin::text FROM mysql_cdc.tracked_table WHERE table_name = 't'"
    assert pg.value(f"SELECT xmin::text FROM {later}") != pg.value(logged)
