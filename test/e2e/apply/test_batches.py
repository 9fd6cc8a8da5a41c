"""Sorting and folding a batch must not show, whatever the target looks like."""

import random

import pytest
from harness.model import COLUMNS, Model, target_rows

pytestmark = pytest.mark.one_server

MODES = ("hard", "soft", "ignore")
SHAPES = {
    "plain": "CREATE TABLE {t} (id int PRIMARY KEY, zone int, note text)",
    "other types and order": """
        CREATE TABLE {t} (gone int, note varchar(30), extra serial, zone bigint, id numeric UNIQUE);
        ALTER TABLE {t} DROP gone""",
    "descending index": "CREATE TABLE {t} (id bigint, zone int, note text); CREATE UNIQUE INDEX ON {t} (id DESC)",
    "exclusion": "CREATE TABLE {t} (id int PRIMARY KEY, zone int, note text, EXCLUDE (note WITH =, id WITH =))",
    "trigger": """
        CREATE TABLE {t} (id int PRIMARY KEY, zone int, note text);
        CREATE TRIGGER same BEFORE UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
        ALTER TABLE {t} ENABLE ALWAYS TRIGGER same""",
    "partitioned by key": """
        CREATE TABLE {t} (id int PRIMARY KEY, zone int, note text) PARTITION BY RANGE (id);
        CREATE TABLE {t}_low PARTITION OF {t} FOR VALUES FROM (0) TO (10) PARTITION BY HASH (id);
        CREATE TABLE {t}_low0 PARTITION OF {t}_low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE {t}_low1 PARTITION OF {t}_low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE {t}_mid (note text, zone int, id int NOT NULL);
        ALTER TABLE {t} ATTACH PARTITION {t}_mid FOR VALUES FROM (10) TO (20);
        CREATE TABLE {t}_rest PARTITION OF {t} DEFAULT""",
    "partitioned by another column": """
        CREATE TABLE {t} (id int, zone int, note text, PRIMARY KEY (id, zone)) PARTITION BY LIST (zone);
        CREATE TABLE {t}_0 PARTITION OF {t} FOR VALUES IN (0);
        CREATE TABLE {t}_1 PARTITION OF {t} FOR VALUES IN (1, 2)""",
    "partitioned by an expression": """
        CREATE TABLE {t} (id int, zone int, note text) PARTITION BY LIST ((zone % 2));
        CREATE INDEX ON {t} (id);
        CREATE TABLE {t}_0 PARTITION OF {t} FOR VALUES IN (0);
        CREATE TABLE {t}_1 PARTITION OF {t} FOR VALUES IN (1)""",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_result_is_that_of_one_change_at_a_time(my, pg, cdc, shape):
    my.execute(f"CREATE TABLE t ({COLUMNS})")
    for mode in MODES:
        pg.execute(SHAPES[shape].format(t=mode))
        cdc.add_table("t", target=f"public.{mode}", on_delete=mode)
    cdc.wait()
    model = Model(my, seed=1)
    for image, statements in [("FULL", 10), ("FULL", 300), ("FULL", 40), ("MINIMAL", 20), ("MINIMAL", 300)]:
        my.execute(f"SET binlog_row_image = {image}")
        model.transact(statements)
        cdc.wait()
        for mode in MODES:
            assert target_rows(pg, mode, mode) == model.expected(mode), (mode, image, statements)
    assert cdc.events("resync") == []


def test_a_row_that_came_and_went_leaves_its_mark(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    target = cdc.follow("t", on_delete="soft")
    my.execute("BEGIN; INSERT INTO t VALUES (1, 1); UPDATE t SET v = 2; DELETE FROM t; COMMIT")
    cdc.wait()
    assert pg.rows(f"SELECT id, v, is_deleted, now() - deleted_at < '1 min' FROM {target}") == [(1, 2, True, True)]


def test_hard_leaves_a_marked_row_unless_it_was_revived(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    target = cdc.follow("t", on_delete="soft")
    my.execute("DELETE FROM t")
    cdc.wait()
    cdc.call("set_delete_mode", target, "hard")
    my.execute("SET sql_log_bin = 0; INSERT INTO t VALUES (1); SET sql_log_bin = 1")
    my.execute("BEGIN; INSERT INTO t VALUES (2); DELETE FROM t; COMMIT")
    cdc.wait()
    assert pg.rows(f"SELECT id, is_deleted FROM {target}") == [(1, True)]


def test_a_hot_row_is_written_a_few_times(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
    target = cdc.follow("t")
    my.execute("; ".join(["BEGIN", *["UPDATE t SET v = v + 1"] * 2000, "COMMIT"]))
    cdc.wait()
    assert pg.rows(f"SELECT v, ctid FROM {target}") == [(2000, "(0,2)")]


def test_keys_that_only_the_target_calls_equal_are_one_row(my, pg, cdc):
    my.execute("CREATE TABLE t (name VARCHAR(9) PRIMARY KEY, v INT); INSERT INTO t VALUES ('ann', 1), ('bob', 1)")
    pg.execute("CREATE EXTENSION citext; CREATE TABLE t (name citext PRIMARY KEY, v int)")
    cdc.follow("t", target="public.t", on_delete="soft")
    my.execute("UPDATE t SET name = UPPER(name), v = 2")
    cdc.wait()
    assert pg.rows("SELECT name::text, v, is_deleted FROM t ORDER BY 1") == [("ANN", 2, False), ("BOB", 2, False)]


def test_an_append_still_finds_the_rows_among_it(my, pg, cdc):
    my.execute("CREATE TABLE t (a INT, b VARCHAR(9), v INT, PRIMARY KEY (a, b))")
    my.execute("INSERT INTO t VALUES (2, 'm', 0), (5, 'm', 0)")
    cdc.follow("t")
    rows = ", ".join(f"({a}, '{b}', 1)" for a in range(8) for b in "abcdemz")
    my.execute(f"INSERT INTO t VALUES {rows} ON DUPLICATE KEY UPDATE v = 2")
    cdc.assert_equal()
    assert cdc.events("error") == []


@pytest.mark.parametrize("key", ["a", "b", "c, a", "b, c"])
def test_dense_and_sparse_keys_over_many_index_pages(my, cdc, key):
    my.execute(f"CREATE TABLE t (a BIGINT, b VARCHAR(9), c SMALLINT, v INT, PRIMARY KEY ({key}))")
    cdc.follow("t")
    cdc.follow("t", target="public.soft", on_delete="soft")
    chance = random.Random(1)
    for number in range(3):
        my.execute("BEGIN")
        for _ in range(8):
            first, step = chance.randrange(3000), chance.choice([1, 1, 2, 7, 40])
            keys = range(first, first + 1500, step)
            rows = ", ".join(f"({a}, 'k{a}', {a % 3}, {number})" for a in keys)
            my.execute(f"INSERT INTO t VALUES {rows} ON DUPLICATE KEY UPDATE v = v + 1")
            my.execute(f"DELETE FROM t WHERE a % {chance.choice([1, 3, 50])} = 0 AND a - {first} BETWEEN 900 AND 1300")
        my.execute("COMMIT")
        cdc.assert_equal()
    assert cdc.events("error") == []
