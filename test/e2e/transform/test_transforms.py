"""One-row transforms: a mapping's `query` picks, renames, masks, computes and filters."""

import harness
import psycopg
import pytest

QUERY = """SELECT id AS order_id, (amount * 100)::bigint AS cents, left(md5(email), 6) AS who, 'no. ' || id AS label
           FROM orders WHERE status <> 'draft'"""


@pytest.fixture
def orders(my):
    my.execute("""
        CREATE TABLE orders (id INT PRIMARY KEY, Amount DECIMAL(8,2), email TEXT, status VARCHAR(9), note TEXT);
        INSERT INTO orders VALUES (1, 1.5, 'a', 'paid', ''), (2, 2, 'a', 'draft', ''), (3, 3, NULL, 'paid', ''),
                                  (4, 4, 'a', NULL, '')""")


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
@pytest.mark.refetches
def test_copy_stream_and_verify_agree(my, pg, cdc, image):
    target = cdc.follow("orders", query=QUERY)
    assert pg.dicts(f"SELECT * FROM {target} ORDER BY 1") == [
        {"order_id": 1, "cents": 150, "who": "0cc175", "label": "no. 1"},
        {"order_id": 3, "cents": 300, "who": None, "label": "no. 3"},
    ]
    my.execute(f"""
        SET binlog_row_image = {image};
        UPDATE orders SET status = 'paid' WHERE id = 2;
        UPDATE orders SET status = 'draft' WHERE id = 1;
        UPDATE orders SET amount = 9 WHERE id IN (1, 3);
        UPDATE orders SET note = 'unread';
        INSERT INTO orders (id, amount, status) VALUES (5, 5, 'paid'), (6, 6, 'draft'), (7, 7, 'paid');
        UPDATE orders SET id = id + 10 WHERE id IN (5, 6);
        DELETE FROM orders WHERE id IN (4, 7)""")
    cdc.wait()
    assert pg.rows(f"SELECT order_id, cents, label FROM {target} ORDER BY 1") == [
        (2, 200, "no. 2"),
        (3, 900, "no. 3"),
        (15, 500, "no. 15"),
    ]
    assert cdc.select("verify", target) == []
    assert cdc.events("resync") == []


@pytest.mark.one_server
@pytest.mark.usefixtures("orders")
def test_leaving_the_filter_goes_through_on_delete(my, pg, cdc):
    target = cdc.follow("orders", query=QUERY, on_delete="soft")
    my.execute("UPDATE orders SET status = 'draft', amount = 8 WHERE id = 1; DELETE FROM orders WHERE id = 2")
    cdc.wait()
    rows = f"SELECT order_id, cents, is_deleted FROM {target} ORDER BY 1"
    assert pg.rows(rows) == [(1, 150, True), (3, 300, False)]
    my.execute("UPDATE orders SET status = 'paid' WHERE id = 1")
    cdc.wait()
    assert pg.rows(rows) == [(1, 800, False), (3, 300, False)]


@pytest.mark.one_server
@pytest.mark.usefixtures("orders")
def test_a_changed_query_resyncs(pg, cdc):
    target = cdc.follow("orders", query="SELECT * FROM orders WHERE id < 3")
    cdc.call("alter_table", target, query='SELECT o.* FROM orders o WHERE o."Amount" > 2 AND amount < 4;')
    cdc.wait()
    assert pg.column(f"SELECT id FROM {target}") == [3]
    cdc.call("alter_table", target, query="")
    cdc.assert_equal("orders")


@pytest.mark.one_server
@pytest.mark.usefixtures("orders")
def test_what_is_refused_is_named(pg, cdc):
    refusals = {
        "SELECT a.id FROM orders a JOIN orders b USING (id)": "a join",
        "SELECT a.id FROM orders a, pg_class": "a join",
        "SELECT id, (SELECT 1) AS one FROM orders": "a subquery",
        "SELECT id FROM orders WHERE EXISTS (SELECT FROM pg_authid)": "a subquery",
        "SELECT id FROM (SELECT * FROM orders) o": "a subquery",
        "WITH o AS (SELECT 1 AS id) SELECT id FROM o": "WITH",
        "SELECT sum(id) AS id FROM orders": "an aggregate",
        "SELECT id, count(*) FROM orders": "an aggregate",
        "SELECT id FROM orders GROUP BY id": "GROUP BY",
        "SELECT id, rank() OVER () FROM orders": "a window function",
        "SELECT id, generate_series(1, 2) FROM orders": "a set-returning function",
        "SELECT id, random() FROM orders": "volatile function random",
        "SELECT id FROM orders WHERE now() > '2000-01-01'": "stable function now",
        "SELECT id, current_date FROM orders": "current_date",
        "SELECT id, date 'Today' AS day FROM orders": "'today'",
        "SELECT id, orders AS whole FROM orders": "the whole row|pseudo-type",
        "SELECT DISTINCT id FROM orders": "DISTINCT",
        "SELECT id FROM orders LIMIT 1": "LIMIT",
        "SELECT id FROM orders ORDER BY id": "ORDER BY",
        "SELECT id FROM orders FOR UPDATE": "FOR UPDATE",
        "SELECT id INTO other FROM orders": "INTO",
        "SELECT id FROM orders UNION SELECT 1": "UNION",
        "SELECT id FROM generate_series(1, 2) id": "a function",
        "SELECT 1 AS id": "without FROM",
        "SELECT id FROM orders; SELECT 1": "one SELECT",
        "DELETE FROM orders": "one SELECT",
        "SELECT id FROM customers": 'reads "customers"',
        "SELECT id FROM shop.orders": "without its database",
        "SELECT email FROM orders": 'key column "id"',
        "SELECT id + 1 AS id FROM orders": 'key column "id"',
        "SELECT id, id + 1 FROM orders": "column 2 of the query has no name",
        "SELECT id, email AS id FROM orders": 'two columns named "id"',
        "SELECT id, nothing FROM orders": '"nothing" does not exist',
        "SELECT id FROM orders WHERE id = $1": "no parameter",
        "SELECT id FROM orders WHERE": "syntax error",
    }
    for query, words in refusals.items():
        with pytest.raises(psycopg.Error, match=words):
            cdc.add_table("orders", query=query)
    assert cdc.mappings() == []
    assert pg.value("SELECT count(*) FROM pg_class WHERE relname IN ('orders', 'other')") == 0


@pytest.mark.one_server
def test_the_meaning_does_not_depend_on_the_callers_settings(my, pg, cdc):
    my.execute("SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, b BLOB)")
    my.execute("INSERT INTO t VALUES (1, '2031-02-03 00:30', 'a'), (2, '2031-02-02 23:30', 'b')")
    pg.execute("""
        CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
        SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'; SET bytea_output = escape""")
    with pytest.raises(psycopg.errors.UndefinedFunction, match="name the schema"):
        cdc.add_table("t", query="SELECT id, twice(id) FROM t")
    target = cdc.follow("t", query="SELECT id, public.twice(id), b::text FROM t WHERE at >= '02/03/2031'")
    assert pg.rows(f"SELECT * FROM {target}") == [(1, 2, r"\x61")]
    assert cdc.select("verify", target) == []
    assert pg.value("SHOW TimeZone") == "Asia/Tokyo"

    pg.execute("CREATE OR REPLACE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 20")
    my.execute("INSERT INTO t VALUES (3, '2031-03-01', 'c')")
    cdc.wait()
    assert pg.value(f"SELECT twice FROM {target} WHERE id = 3") == 60


@pytest.mark.one_server
@pytest.mark.usefixtures("orders")
def test_it_runs_with_the_rights_of_whoever_mapped_it(my, pg, cdc):
    cdc.add_source()
    pg.execute(f"""
        CREATE FUNCTION who(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN current_user; END';
        CREATE FUNCTION secret(int) RETURNS int IMMUTABLE RETURN $1;
        REVOKE EXECUTE ON FUNCTION secret FROM PUBLIC;
        CREATE ROLE mapper LOGIN;
        GRANT CREATE ON DATABASE {pg.name} TO mapper;
        GRANT USAGE ON SCHEMA mysql_cdc TO mapper;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO mapper;
        GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables TO mapper;
        GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO mapper""")
    theirs = harness.Cdc(my, pg.session(user="mapper"), "theirs")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="secret"):
        theirs.add_table("orders", query="SELECT id, public.secret(id) FROM orders")
    target = theirs.follow("orders", query="SELECT id, public.who(id) FROM orders")
    my.execute("INSERT INTO orders (id) VALUES (5)")
    theirs.wait()
    assert pg.rows(f"SELECT who, count(*) FROM {target} GROUP BY 1") == [("mapper", 5)]
    assert cdc.select("verify", target) == []


@pytest.mark.one_server
@pytest.mark.usefixtures("orders")
def test_an_error_names_the_column_and_the_filter_comes_first(my, cdc):
    cdc.follow("orders", query="SELECT id, 1 / amount AS share FROM orders WHERE status = 'paid'")
    my.execute("INSERT INTO orders (id, amount, status) VALUES (5, 0, 'draft')")
    cdc.wait()
    my.execute("UPDATE orders SET status = 'paid' WHERE id = 5")
    error = cdc.wait_for_state("retrying")["last_error"]
    assert "division by zero" in error
    assert """column "share" of the mapping's query""" in error


@pytest.mark.one_server
@pytest.mark.usefixtures("orders")
@pytest.mark.resyncs
def test_it_outlives_changes_to_what_it_does_not_read(my, pg, cdc):
    target = cdc.follow("orders", query=QUERY)
    my.execute("""
        ALTER TABLE orders DROP note, ADD first INT FIRST;
        RENAME TABLE orders TO sales;
        INSERT INTO sales (id, amount, status) VALUES (5, 5, 'paid')""")
    cdc.wait()
    assert pg.rows(f"SELECT order_id, cents FROM {target} ORDER BY 1") == [(1, 150), (3, 300), (5, 500)]


@pytest.mark.one_server
def test_a_table_with_no_key(my, pg, cdc):
    my.execute("CREATE TABLE t (a INT, b INT); INSERT INTO t VALUES (1, 1), (1, 2), (1, 9)")
    target = cdc.follow("t", query="SELECT a * 2 AS twice FROM t WHERE b < 5")
    my.execute("DELETE FROM t WHERE b = 9; UPDATE t SET b = 7 WHERE b = 1; INSERT INTO t VALUES (2, 0)")
    cdc.wait()
    assert pg.column(f"SELECT twice FROM {target} ORDER BY 1") == [2, 4]
    assert cdc.select("verify", target) == []
