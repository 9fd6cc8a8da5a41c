"""Keys that are too long for a B-tree, and rows that are too large for a page. See also cases/long_keys.sql."""

import json
import random
import re

import psycopg
import pytest
from harness import poll

pytestmark = pytest.mark.one_server

LONG = random.Random(1).randbytes(1450).hex()


@pytest.fixture
def t(my, impatient):
    my.execute("CREATE TABLE t (k VARCHAR(3000) PRIMARY KEY, v INT) CHARSET latin1; INSERT INTO t VALUES ('a', 1)")


def test_a_long_key_stays_unique_and_can_be_traced(my, pg, cdc, t):
    target = cdc.follow("t", on_delete="soft", history=True)
    my.execute(f"INSERT INTO t VALUES ('{LONG}', 2)")
    cdc.assert_equal()
    assert cdc.events("error") == []
    with pytest.raises(psycopg.errors.UniqueViolation):
        pg.execute(f"INSERT INTO {target} (k) VALUES ('{LONG}')")
    (traced,) = cdc.select("trace_row", target, json.dumps({"k": LONG}))
    assert traced["in_source"]
    assert traced["in_target"]
    assert [row for row in cdc.select("diagnose", cdc.source) if "index" in str(row) and row["status"] != "ok"] == []


def test_your_own_target_is_told_which_index_takes_a_long_key(my, pg, cdc, t):
    pg.execute("CREATE TABLE t (k varchar PRIMARY KEY, v int)")
    cdc.follow("t", target="public.t")
    my.execute(f"INSERT INTO t VALUES ('{LONG}', 2); UPDATE t SET v = v + 1")
    (fix,) = re.findall("CREATE UNIQUE INDEX .*?;", poll(lambda: cdc.status()["last_error"]))
    pg.execute(f"ALTER TABLE t DROP CONSTRAINT t_pkey; {fix}")
    cdc.assert_equal()


def test_a_primary_key_that_cannot_be_replaced_fails_only_its_table(my, pg, cdc, t):
    target = cdc.follow("t")
    pg.execute(f"CREATE TABLE mine (k text REFERENCES {target})")
    my.execute(f"INSERT INTO t VALUES ('{LONG}', 2)")
    assert "mine_k_fkey" in poll(lambda: cdc.table_status("t")["last_error"])
    pg.execute("DROP TABLE mine")
    cdc.call("resync", target)
    cdc.assert_equal()


def test_a_copied_index_gives_way_and_a_short_key_stays(my, pg, cdc):
    my.execute("CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, body VARCHAR(99), KEY b (body))")
    cdc.add_database(copy_indexes=True)
    cdc.wait()
    target = cdc.table_status("t")["target"]
    my.execute("ALTER TABLE t DROP KEY b, MODIFY body TEXT, ADD KEY (body(9))")
    my.execute(f"INSERT INTO t VALUES ('a', '{random.Random(2).randbytes(9000).hex()}')")
    cdc.assert_equal()
    assert pg.value(f"SELECT count(*) FROM pg_index WHERE indrelid = '{target}'::regclass AND indisprimary") == 1


@pytest.mark.parametrize("change", ["copy", "insert", "update"])
def test_a_row_larger_than_a_page_fails_only_its_table(my, pg, cdc, t, change):
    label = "this label has 23 bytes"
    columns = [f"e{number}" for number in range(345)]
    definitions = ", ".join(f"{name} ENUM('{label}')" for name in columns)
    my.execute(f"CREATE TABLE wide (id INT PRIMARY KEY, {definitions}); INSERT INTO wide (id) VALUES (6)")
    cdc.follow("t")
    if change != "copy":
        cdc.follow("wide")
    my.execute("BEGIN; INSERT INTO wide (id) VALUES (5), (7), (8)")
    if change == "update":
        my.execute("COMMIT")
        cdc.wait()
    my.execute(f"UPDATE wide SET {', '.join(name + ' = 1' for name in columns)} WHERE id = 7; COMMIT")
    if change == "copy":
        cdc.add_table("wide")
    error = poll(lambda: cdc.table_status("wide")["last_error"])
    assert "key (id)=(7)" in error
    assert "an enum type for each ENUM" in error
    my.execute("INSERT INTO t VALUES ('b', 2)")
    poll(lambda: pg.value(f"SELECT count(*) FROM {my.name}.t"), 2)

    cdc.call("remove_table", f"{my.name}.wide")
    pg.execute(f"CREATE TYPE e AS ENUM ('{label}'); CREATE TABLE wide (id int PRIMARY KEY, {' e, '.join(columns)} e)")
    cdc.follow("wide", target="public.wide")
    assert pg.rows("SELECT id FROM wide WHERE e344 IS NOT NULL") == [(7,)]
