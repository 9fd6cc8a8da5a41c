"""Sync against seeded random writes: small chunks, partial images, keys that move, and targets that begin wrong."""

import contextlib
import os
import random

import pymysql
import pytest
from harness.background import Repeat

SEEDS = range(*map(int, os.environ.get("MYSQL_CDC_SEEDS", "0:2").split(":")))
KEYS = 300
TABLES = {
    "keyed": "id INT PRIMARY KEY, a INT DEFAULT 7, body TEXT, j JSON",
    "keyless": "id INT, a INT DEFAULT 7, body TEXT",
}


def random_write(pick, my):
    table, key, number = pick.choice(["keyed", "keyed", "keyless"]), pick.randrange(KEYS), pick.randrange(5)
    statement = pick.choice(
        [
            f"INSERT INTO {table} (id, body) VALUES ({key}, 'b{number}')",
            f"REPLACE INTO {table} (id, a) VALUES ({key}, {number})",
            f"UPDATE {table} SET a = a + 1 WHERE id BETWEEN {key} AND {key + number}",
            f"UPDATE {table} SET body = 'u{number}' WHERE id = {key}",
            f"UPDATE {table} SET id = {pick.randrange(KEYS)} WHERE id = {key} LIMIT 1",
            f"UPDATE keyed SET j = JSON_REMOVE(JSON_SET(j, '$.n', {number}), '$.list[0]') WHERE id = {key}",
            f"DELETE FROM {table} WHERE id = {key} LIMIT 1",
        ]
    )
    if pick.random() < 0.05:
        my.execute(f"SET binlog_row_image = {pick.choice(['FULL', 'MINIMAL', 'MINIMAL', 'NOBLOB'])}")
    with contextlib.suppress(pymysql.err.IntegrityError):
        my.execute(statement)


def spoil(pg, target, seed):
    pg.execute(f"DELETE FROM {target} WHERE (id + {seed}) % 7 = 0")
    pg.execute(f"UPDATE {target} SET body = 'wrong' WHERE (id + {seed}) % 5 = 0")
    pg.execute(f"INSERT INTO {target} (id) SELECT generate_series(0, {KEYS + 20}, 3) ON CONFLICT DO NOTHING")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.refetches
@pytest.mark.resyncs
def test_copies_and_resyncs_under_writes_end_equal(my, pg, cdc, flavour, seed):
    pick = random.Random(seed)
    pg.server.set("mysql_cdc.chunk_rows", 10)
    for table, columns in TABLES.items():
        my.execute(f"CREATE TABLE {table} ({columns})")
        my.execute(f"INSERT INTO {table} (id, body) VALUES " + ", ".join(f"({n}, 'x')" for n in range(0, KEYS, 2)))
    my.execute("""UPDATE keyed SET j = JSON_OBJECT('n', 0, 'list', JSON_ARRAY(1, 2, 3), 'fill', REPEAT('f', 200))""")
    mode = ["hard", "soft"][seed % 2]

    with my.session() as writer:
        if flavour not in ("mariadb", "mariadb118", "mysql57"):
            writer.execute("SET binlog_row_value_options = 'PARTIAL_JSON'")
        with Repeat(lambda: random_write(pick, writer), pause=0.0005) as load:
            targets = [cdc.add_table(table, on_delete=mode) for table in TABLES]
            cdc.add_table("keyed", on_delete=mode, target="public.picked", query="SELECT * FROM keyed WHERE a >= 0")
            cdc.wait()
            load.advance(50)
        cdc.assert_equal()

        cdc.pause()
        for target in [*targets, "public.picked"]:
            spoil(pg, target, seed)
            cdc.call("resync", target)
        with Repeat(lambda: random_write(pick, writer), pause=0.0005) as load:
            load.advance(50)
            cdc.resume()
            cdc.wait()
    cdc.assert_equal()


@pytest.mark.one_server
def test_a_resync_rewrites_only_rows_that_differ(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 1), (2, 2)")
    target = cdc.follow("t")
    pg.execute(f"UPDATE {target} SET a = 0 WHERE id = 2")
    untouched = pg.value(f"SELECT xmin::text FROM {target} WHERE id = 1")
    cdc.call("resync", target)
    cdc.assert_equal()
    assert pg.value(f"SELECT xmin::text FROM {target} WHERE id = 1") == untouched


def test_a_resync_notices_ddl_that_was_never_logged(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 2, 3)")
    target = cdc.follow("t")
    my.execute("SET sql_log_bin = 0; ALTER TABLE t MODIFY a INT AFTER b; SET sql_log_bin = 1")
    cdc.call("resync", target)
    cdc.wait()
    my.execute("INSERT INTO t (id, a, b) VALUES (4, 5, 6)")
    cdc.assert_equal()


@pytest.mark.one_server
def test_the_read_of_a_table_with_no_key_outlasts_ddl_on_other_tables(my, pg, cdc):
    my.execute("CREATE TABLE busy (id INT PRIMARY KEY); CREATE TABLE t (a INT)")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n})" for n in range(40)))
    cdc.follow("busy")
    pg.server.set("mysql_cdc.copy_rows_per_second", 20)
    statements = "TRUNCATE busy; UPDATE t SET a = a + 100 ORDER BY a LIMIT 1"
    with my.session() as writer, Repeat(lambda: writer.execute(statements), pause=0.1):
        cdc.add_table("t")
        cdc.wait(20)
    cdc.assert_equal()


@pytest.mark.one_server
@pytest.mark.resyncs
def test_the_read_of_a_table_with_no_key_does_not_outlast_its_truncation(my, pg, cdc):
    my.execute("CREATE TABLE t (a INT); INSERT INTO t VALUES " + ", ".join(f"({n})" for n in range(40)))
    pg.server.set("mysql_cdc.copy_rows_per_second", 10)
    cdc.add_table("t")
    cdc.poll(lambda: cdc.table_status("t")["rows_copied"] > 0)
    my.execute("TRUNCATE t; INSERT INTO t VALUES (1)")
    cdc.assert_equal()


@pytest.mark.one_server
@pytest.mark.refetches
def test_newer_refetches_never_join_an_older_batch(my, pg, cdc):
    """A copy and wait_for wait until the batches up to some id are gone. One that grew could hold them up for ever."""
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n}, 0, 1)" for n in range(2000)))
    # The keys make two batches. A read tops what is left of the older up from the newer, and then ends early.
    pg.server.set("mysql_cdc.chunk_rows", 150)
    target = cdc.follow("t", query="SELECT id, a + b AS total FROM t")
    pg.execute("""
        CREATE TABLE sizes (step serial, batch bigint, bytes int);
        CREATE FUNCTION note_size() RETURNS trigger LANGUAGE plpgsql AS $$
          BEGIN INSERT INTO public.sizes (batch, bytes) VALUES (NEW.id, length(NEW.keys)); RETURN NULL; END $$;
        CREATE TRIGGER note_size AFTER INSERT OR UPDATE ON mysql_cdc.sync_pending
          FOR EACH ROW EXECUTE FUNCTION note_size();
        ALTER TABLE mysql_cdc.sync_pending ENABLE ALWAYS TRIGGER note_size""")
    # The query also reads b, which these images lack.
    my.execute("SET binlog_row_image = MINIMAL; UPDATE t SET a = 5")
    cdc.wait()
    assert pg.rows(f"SELECT total, count(*) FROM {target} GROUP BY 1") == [(6, 2000)]
    older, newer = pg.column("SELECT array_agg(bytes ORDER BY step) FROM sizes GROUP BY batch ORDER BY batch")
    for sizes in (older, newer):
        assert sizes == sorted(sizes, reverse=True)
        assert len(sizes) > 1, "no read ended early"
