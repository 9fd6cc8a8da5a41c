"""Keys that differ in the source, and are equal in a target's own type or collation."""

import random

import pytest
from harness import poll
from harness.background import Repeat

pytestmark = pytest.mark.one_server

BLIND = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
UUID = "6b1d2c3e-4f50-1a6b-8c7d-9e0f1a2b0000"
PAIRS = [
    ("integer", "1", "01"),
    ("numeric", "1.0", "1.00"),
    ("uuid", UUID, UUID.upper()),
    ("date", "2031-04-05", "2031-04-05 00:00"),
    ("citext", "a", "A"),
    ("text COLLATE blind", "a", "A"),
]


def usable_pairs(pg):
    """Creates what PAIRS needs. Only ICU has collations under which different texts are equal."""
    pg.execute("CREATE EXTENSION citext")
    if not pg.has_icu:
        return [pair for pair in PAIRS if "COLLATE" not in pair[0]]
    pg.execute(BLIND)
    return PAIRS


def create(my, pg, target_type, table="t"):
    my.execute(f"CREATE TABLE {table} (k VARCHAR(40) CHARSET utf8mb4 COLLATE utf8mb4_bin PRIMARY KEY, v INT)")
    pg.execute(f"CREATE TABLE {table} (k {target_type} PRIMARY KEY, v int)")


def assert_names_both(cdc, table, first, second):
    error = poll(lambda: cdc.table_status(table)["last_error"])
    assert cdc.table_status(table)["state"] == "failed"
    assert f"(k)=({first})" in error
    assert f"(k)=({second})" in error


@pytest.mark.parametrize("way", ["copy", "stream", "update", "resync"])
def test_equal_keys_fail_the_table_and_are_named(my, pg, cdc, way):
    pairs = usable_pairs(pg)
    my.execute("CREATE TABLE other (id INT PRIMARY KEY)")
    other = cdc.follow("other")
    for number, (target_type, first, _) in enumerate(pairs):
        table = f"t{number}"
        create(my, pg, target_type, table)
        my.execute(f"INSERT INTO {table} VALUES ('{first}', 1)")
        if way != "copy":
            cdc.follow(table, target=f"public.{table}")
    for number, (_, first, second) in enumerate(pairs):
        table = f"t{number}"
        if way == "update":
            spare = first.replace("1", "2").replace("a", "b")
            my.execute(f"INSERT INTO {table} VALUES ('{spare}', 2); UPDATE {table} SET k = '{second}' WHERE v = 2")
        else:
            my.execute(f"SET sql_log_bin = {int(way != 'resync')}; INSERT INTO {table} VALUES ('{second}', 2)")
            my.execute("SET sql_log_bin = 1")
        if way == "copy":
            cdc.add_table(table, target=f"public.{table}")
        if way == "resync":
            cdc.call("resync", f"public.{table}")
        assert_names_both(cdc, table, first, second)
        if way in ("stream", "update"):
            assert pg.value(f"SELECT v FROM {table} WHERE k = '{first}'") == 1
    my.execute("INSERT INTO other VALUES (1)")
    poll(lambda: pg.value(f"SELECT count(*) FROM {other}"), 1)


@pytest.mark.parametrize("on_delete", ["hard", "soft", "ignore"])
@pytest.mark.parametrize(("target_type", "first", "second"), [PAIRS[0], PAIRS[-1]])
@pytest.mark.refetches
@pytest.mark.resyncs
def test_a_key_may_take_the_place_of_an_equal_one(my, pg, cdc, on_delete, target_type, first, second):
    if (target_type, first, second) not in usable_pairs(pg):
        pytest.skip("this PostgreSQL is built without ICU")
    create(my, pg, target_type)
    my.execute(f"INSERT INTO t VALUES ('{first}', 1)")
    cdc.follow("t", target="public.t", on_delete=on_delete)
    changes = [
        f"UPDATE t SET k = '{second}'",
        f"DELETE FROM t; INSERT INTO t VALUES ('{first}', 2)",
        f"TRUNCATE t; INSERT INTO t VALUES ('{second}', 3)",
        f"SET binlog_row_image = MINIMAL; UPDATE t SET k = '{first}'; UPDATE t SET v = 4",
        "SET binlog_row_image = FULL",
    ]
    for change in changes:
        my.execute(change)
        cdc.wait()
    cdc.pause()
    my.execute("; ".join(changes))
    cdc.resume()
    cdc.wait()
    assert pg.rows("SELECT k::text, v FROM t") == [(first, 4)]
    assert cdc.events("resync") == []
    my.execute(f"INSERT INTO t VALUES ('{second}', 5)")
    assert_names_both(cdc, "t", first, second)
    my.execute(f"DELETE FROM t WHERE k = '{first}'; UPDATE t SET v = 6")
    cdc.call("resync", "public.t")
    cdc.wait()
    assert pg.column("SELECT v FROM t") == [6]


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_keys_that_keep_changing_their_spelling_do_not_collide_in_a_copy(my, pg, cdc, on_delete):
    pick = random.Random(1)
    pg.server.set("mysql_cdc.chunk_rows", 10)
    create(my, pg, "integer")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"('{number}', 0)" for number in range(100)))

    def write():
        number = pick.randrange(100)
        spelling = pick.choice(["", "0", "+"]) + str(number)
        respell = f"UPDATE t SET k = '{spelling}', v = v + 1 WHERE k + 0 = {number}"
        writer.execute(
            pick.choice([respell, f"DELETE FROM t WHERE k + 0 = {number}; INSERT t VALUES ('{spelling}', 0)"])
        )

    with my.session() as writer, Repeat(write, pause=0):
        cdc.follow("t", target="public.t", on_delete=on_delete)
        for _ in range(3):
            cdc.call("resync", "public.t")
            cdc.wait()
    cdc.wait()
    live = "t" if on_delete == "hard" else "t_live"
    assert sorted(pg.rows(f"SELECT k, v FROM {live}")) == sorted((int(k), v) for k, v in my.rows("SELECT * FROM t"))
    assert len(cdc.events("resync")) <= 3


def test_a_key_that_a_query_filters_out_leaves_an_equal_one_alone(my, pg, cdc):
    create(my, pg, "integer")
    my.execute("INSERT INTO t VALUES ('1', 1), ('01', 0), ('+1', 0)")
    cdc.follow("t", target="public.t", query="SELECT k, v FROM t WHERE v > 0")
    my.execute("INSERT INTO t VALUES ('001', 0); DELETE FROM t WHERE k = '01'")
    cdc.wait()
    assert pg.rows("SELECT * FROM t") == [(1, 1)]


@pytest.mark.resyncs
def test_a_key_column_that_is_retyped_later_is_checked_too(my, pg, cdc):
    create(my, pg, "text")
    my.execute("INSERT INTO t VALUES ('1', 1)")
    cdc.follow("t", target="public.t")
    assert pg.value("SELECT count(*) FROM mysql_cdc.replaced_key") == 0
    pg.execute("ALTER TABLE t ALTER k TYPE integer USING k::integer")
    my.execute("INSERT INTO t VALUES ('01', 2)")
    assert_names_both(cdc, "t", "1", "01")
    assert pg.rows("SELECT * FROM t") == [(1, 1)]


def test_verify_reports_a_key_that_shares_a_row(my, pg, cdc):
    create(my, pg, "integer")
    my.execute("INSERT INTO t VALUES ('1', 1)")
    cdc.follow("t", target="public.t")
    my.execute("SET sql_log_bin = 0; INSERT INTO t VALUES ('01', 1)")
    assert [row["key"] for row in cdc.select("verify", "public.t")] == [{"k": 1}]


def test_keys_that_differ_in_a_replaced_value_are_named(my, cdc):
    my.execute("SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (k DATE PRIMARY KEY)")
    my.execute("INSERT INTO t VALUES ('2031-02-30'), ('2031-02-31')")
    cdc.add_table("t")
    error = poll(lambda: cdc.table_status("t")["last_error"])
    assert "2031-02-30" in error
    assert "2031-02-31" in error
