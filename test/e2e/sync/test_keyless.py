"""A table with no key is a multiset: a change takes one equal row, and does not scan the table to find it."""

import random

import pytest
from harness import poll
from harness.background import Repeat
from harness.postgres import program
from harness.system import run

pytestmark = pytest.mark.one_server

SHAPES = {
    "created": None,
    "no index": "CREATE TABLE t (a int, b text, extra serial)",
    "ordered": "CREATE TABLE t (a int, b text, extra serial UNIQUE)",
    "partitioned": """CREATE TABLE t (a int, b text) PARTITION BY LIST (a);
                      CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0, NULL);
                      CREATE TABLE t1 PARTITION OF t DEFAULT""",
    "trigger that rewrites": """
        CREATE TABLE t (a int, b text, touched int DEFAULT 0);
        CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
          BEGIN UPDATE public.t SET touched = touched + 1 WHERE a = NEW.a; RETURN NULL; END $$;
        CREATE TRIGGER touch AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION touch();
        ALTER TABLE t ENABLE ALWAYS TRIGGER touch""",
}


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
@pytest.mark.parametrize("shape", SHAPES)
def test_random_changes_to_equal_rows(my, pg, cdc, shape, on_delete):
    my.execute("CREATE TABLE t (a INT, b VARCHAR(5))")
    if SHAPES[shape]:
        pg.execute(SHAPES[shape])
    cdc.follow("t", target="public.t", on_delete=on_delete)
    choose = random.Random(1).choice
    inserted = 0
    for _ in range(3):
        statements = []
        for _ in range(100):
            a, other, b = choose(["0", "1", "NULL"]), choose(["0", "1", "NULL"]), choose(["''", "'x'", "NULL"])
            insert = f"INSERT INTO t VALUES ({a}, {b})"
            update = f"UPDATE t SET a = {other}, b = {b} WHERE a <=> {a} LIMIT 2"
            statements.append(choose([insert, insert, update, f"DELETE FROM t WHERE a <=> {a} LIMIT 1"]))
            inserted += statements[-1] == insert
        my.execute("; ".join(["BEGIN", *statements, "COMMIT"]))
        cdc.assert_equal()
    if on_delete == "soft":
        assert pg.value("SELECT count(*) FROM t") == inserted


def test_ignore_keeps_deleted_rows_and_follows_updates(my, pg, cdc):
    my.execute("CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (1), (2)")
    target = cdc.follow("t", on_delete="ignore")
    my.execute("BEGIN; DELETE FROM t WHERE a = 1 LIMIT 1; UPDATE t SET a = 3 WHERE a = 2; COMMIT")
    cdc.wait()
    assert pg.column(f"SELECT a FROM {target} ORDER BY a") == [1, 1, 3]


@pytest.mark.parametrize("created", [True, False])
def test_deletes_do_not_each_scan_the_table(my, pg, cdc, created):
    my.execute("CREATE TABLE t (a INT, flags BIT(3), price DECIMAL(6, 2), f DOUBLE, d DATETIME, body BLOB)")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({i}, 5, {i}, 0.1, NOW(), 'x')" for i in range(2000)))
    if not created:
        pg.execute("CREATE TABLE t (a int, flags bit(3), price numeric(6, 2), f float8, d timestamp, body bytea)")
    cdc.follow("t", target="public.t")
    my.execute("DELETE FROM t WHERE a % 4 = 0")
    statistics = "FROM pg_stat_user_tables WHERE relid = 't'::regclass"
    poll(lambda: pg.value(f"SELECT n_tup_del {statistics}"), 500)
    assert pg.value(f"SELECT seq_tup_read {statistics}") <= (0 if created else 2000)
    cdc.assert_equal()


def test_the_index_restores_without_the_extension(my, pg, cdc):
    my.execute("CREATE TABLE t (flags BIT(3), a INT); INSERT INTO t VALUES (5, 1)")
    cdc.follow("t", target="public.t")
    plain = pg.server.create_database(extension=False)
    run([program("psql"), "-v", "ON_ERROR_STOP=1", plain.dsn], input=run([program("pg_dump"), "-t", "t", pg.dsn]))
    definition = "SELECT indexdef FROM pg_indexes WHERE tablename = 't'"
    assert plain.value(definition) == pg.value(definition)


@pytest.mark.parametrize("on_delete", ["hard", "soft", "ignore"])
def test_a_copy_keeps_its_rows_across_a_restart(my, pg, cdc, on_delete):
    my.execute("CREATE TABLE t (a INT); INSERT INTO t VALUES " + ", ".join(f"({n % 400})" for n in range(1000)))
    pg.server.set("mysql_cdc.copy_rows_per_second", 100)
    cdc.add_source()
    target = cdc.add_table("t", on_delete=on_delete)
    poll(lambda: pg.value(f"SELECT count(*) > 0 FROM {target}"))
    cdc.pause()
    versions = f"SELECT ctid::text, xmin::text FROM {target}"
    written = set(pg.rows(versions))
    assert len(written) < 1000
    my.execute("INSERT INTO t VALUES (0), (399)")
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.resume()
    cdc.assert_equal()
    assert written < set(pg.rows(versions))
    assert pg.value(f"SELECT count(*) FROM {target}") == 1002


@pytest.mark.parametrize("begins_empty", [True, False])
def test_changes_while_the_lacking_rows_are_written(my, pg, cdc, begins_empty):
    """The rows take several transactions to write, and most have an equal one in another."""
    my.execute("CREATE TABLE t (a INT, filler TEXT, KEY (a))")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n % 200}, REPEAT('x', 9000))" for n in range(600)))
    pg.execute("CREATE TABLE t (a int, filler text)")
    if not begins_empty:
        pg.execute("INSERT INTO t VALUES (-1, 'stale'), (7, repeat('x', 9000))")
    pg.server.set("mysql_cdc.chunk_rows", 50)
    choose, session = random.Random(1).choice, my.session()
    changes = [
        "DELETE FROM t WHERE a = {} LIMIT 1",
        "UPDATE t SET a = a + 1 WHERE a = {} LIMIT 1",
        "INSERT INTO t VALUES ({}, REPEAT('x', 9000))",
    ]
    with Repeat(lambda: session.execute(choose(changes).format(choose(range(200)))), pause=0.005):
        cdc.follow("t", target="public.t", adopt=True)
    cdc.assert_equal()
