"""erase: afterwards a deleted row's values are nowhere in a dump, and the other rows' records are whole."""

import json

import pytest
from harness import Cdc
from harness.background import Repeat
from harness.dumps import assert_nowhere, dump
from harness.guides import blocks, run_block
from harness.refusals import refused, statement_in

pytestmark = pytest.mark.one_server

HERS = ["Zelda", "zelda@example.org", "Quarry Lane", "Mill Road 77", "5550123456"]
SHOP = r"""
    CREATE TABLE customers (
      id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(40), address TEXT, phone BIGINT, country VARCHAR(20));
    CREATE TABLE orders (
      id INT PRIMARY KEY, customer_id INT,
      FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE SET NULL ON UPDATE CASCADE)"""
FILL = r"""
    INSERT INTO customers VALUES
      (41, 'Yann', 'yann@example.org', 'Elm Street 1', 5559876543, 'Norway'),
      (42, 'Zelda', 'zelda@example.org', 'O\'Neil House\nQuarry Lane 9', 5550123456, 'Norway');
    INSERT INTO orders VALUES (1, 41);
    INSERT INTO orders SELECT 2, id FROM customers WHERE address = 'O''Neil House\nQuarry Lane 9';
    INSERT INTO orders SELECT 3, id FROM customers WHERE id < 42 AND country = 'Norway';
    UPDATE customers SET address = 'Mill Road 77' WHERE id = 42"""


@pytest.fixture(autouse=True)
def _logs_statements(request):
    if "my" in request.fixturenames and not (my := request.getfixturevalue("my")).server.is_mariadb:
        my.execute("SET binlog_rows_query_log_events = ON")


def erase(cdc, target, key):
    return cdc.call("erase", target, json.dumps(key))


def follow_shop(my, cdc, **options):
    my.execute(SHOP)
    cdc.add_database(history=True, **options)
    cdc.wait()
    my.execute(FILL)
    cdc.wait()
    return f"{my.name}.customers"


@pytest.mark.parametrize("mode", [pytest.param("hard", marks=pytest.mark.slow), "soft", "ignore"])
def test_nothing_is_left(my, pg, cdc, mode):
    target = follow_shop(my, cdc, on_delete=mode)
    with refused("55000", "the row is live", "Delete it in MySQL"):
        erase(cdc, target, {"id": 42})
    cdc.pause()
    my.execute("UPDATE customers SET phone = phone + 1; DELETE FROM customers WHERE email = 'zelda@example.org'")
    with refused("55000", "the row is live", "Call wait_for"):
        erase(cdc, target, {"id": 42})
    cdc.resume()
    cdc.wait()
    assert all(value in dump(pg) for value in HERS)
    others = f"SELECT id, data FROM {target}_history WHERE key ->> 'id' = '41' ORDER BY id"
    before = pg.rows(others)

    assert erase(cdc, target, {" ID": "42"}) == 6 + (mode != "hard")
    assert_nowhere(pg, *HERS)
    assert pg.rows(others) == before
    kept = pg.column(f"SELECT statement FROM {my.name}.orders_history WHERE statement IS NOT NULL ORDER BY id")
    assert [text.split()[-1] for text in kept] == ["41)", "'Norway'"]
    assert erase(cdc, target, 42) == 0
    assert [event["message"] for event in cdc.events("erase")] == [f"postgres erased a row of {target}"] * 2
    my.execute("INSERT INTO customers (id) VALUES (42)")
    cdc.assert_equal("customers")


@pytest.mark.slow
def test_only_another_table_has_history(my, pg, cdc):
    my.execute(SHOP)
    target = cdc.add_table("customers")
    cdc.follow("orders", history=True)
    my.execute(FILL.replace("Mill Road 77", "Quarry Lane 9"))
    my.execute("DELETE FROM customers WHERE email = 'zelda@example.org'")
    cdc.wait()
    assert "zelda@example.org" in dump(pg)
    assert erase(cdc, target, 42) == 0
    assert_nowhere(pg, *HERS)


def test_earlier_keys_and_columns(my, pg, cdc):
    target = follow_shop(my, cdc, on_delete="soft")
    my.execute("""
        UPDATE customers SET id = 50 WHERE id = 42; UPDATE customers SET id = 60, name = 'Zee' WHERE id = 50;
        INSERT INTO customers (id, name) VALUES (42, 'Newcomer');
        ALTER TABLE customers CHANGE id number INT; ALTER TABLE customers DROP phone""")
    cdc.wait()
    with refused("55000", "the row is live", "Delete it in MySQL"):
        erase(cdc, target, {"number": 50})
    my.execute("DELETE FROM customers WHERE number = 60")
    my.execute("ALTER TABLE customers DROP email; ALTER TABLE customers ADD email INT")
    cdc.wait()
    assert "zelda@example.org" in pg.column(f"SELECT email_former FROM {target}")
    erase(cdc, target, {"number": 60})
    assert_nowhere(pg, *HERS)
    assert pg.rows(f"SELECT number, name FROM {target} ORDER BY 1") == [(41, "Yann"), (42, "Newcomer")]
    assert set(pg.column(f"SELECT data ->> 'name' FROM {target}_history")) == {"Yann", "Newcomer"}


def test_the_table_had_another_key(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(40) NOT NULL)")
    target = cdc.follow("t", history=True)
    my.execute("""
        INSERT INTO t VALUES (1, 'first@example.org'), (2, 'other@example.org');
        UPDATE t SET email = 'second@example.org' WHERE id = 1;
        ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (email); DELETE FROM t WHERE id = 1""")
    cdc.wait()
    with refused("22023", "has exactly this key", "Spell the key"):
        erase(cdc, target, {"email": "Second@example.org "})
    erase(cdc, target, {"email": "second@example.org"})
    assert_nowhere(pg, "first@example.org", "second@example.org")
    assert set(pg.column(f"SELECT data ->> 'id' FROM {target}_history")) == {"2"}


def test_keys_of_all_kinds_and_bad_ones(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (at TIMESTAMP, n DECIMAL(6, 2), b VARBINARY(20), doc JSON, PRIMARY KEY (at, n, b));
        CREATE TABLE visit (who TEXT, page TEXT)""")
    target = cdc.follow("t", on_delete="soft", history=True)
    visit = cdc.follow("visit", on_delete="soft", history=True)
    my.execute("""
        SET time_zone = '+00:00'; INSERT INTO t VALUES ('2020-01-01 00:00', 1.5, 'binary-secret', '["Quarry Lane"]');
        INSERT INTO visit VALUES ('Zelda', 'Mill Road 77'), ('Yann', 'home'); DELETE FROM t;
        UPDATE visit SET who = 'Zee', page = '' WHERE page <> 'home'; DELETE FROM visit WHERE page = ''""")
    cdc.wait()
    key = {"at": "2020-01-01 09:00", "n": "1.5", "b": "\\x" + b"binary-secret".hex()}
    for bad in [7, [1], None, {}, {"at": key["at"]}, {**key, "n": None}, {**key, "nothing": 1}]:
        with refused("22023", "key|column", '"at": ..., "n": ..., "b"'):
            erase(cdc, target, bad)
    with refused("42704", "not the target", "Name the target"):
        erase(cdc, f"{target}_history", key)
    with refused("55000", "the row is live", "Delete it"):
        erase(cdc, visit, {"who": "Yann"})
    assert erase(cdc, target, {**key, "n": 1.501}) == 0
    assert erase(cdc, target, key) == 3
    assert erase(cdc, visit, {"who": "Zee"}) == 5
    assert_nowhere(pg, "binary-secret", *HERS)


@pytest.mark.slow
def test_keys_of_chosen_types(my, pg, cdc):
    my.execute("CREATE TABLE t (id BINARY(16), email VARCHAR(40), at DATETIME, PRIMARY KEY (id, email, at))")
    settings = {"types": "native", "casts": '{"binary(16)": "uuid"}', "time_zone": "America/Lima"}
    target = cdc.follow("t", on_delete="soft", history=True, **settings)
    my.execute(f"INSERT INTO t VALUES (X'{'ab' * 16}', 'Zelda@example.org', '2020-01-01 10:00')")
    key = {"id": "\\x" + "ab" * 16, "email": "ZELDA@example.org", "at": "2020-01-01 10:00"}
    with refused("55000", "the row is live", "Delete it in MySQL"):
        erase(cdc, target, key)
    my.execute("DELETE FROM t")
    cdc.wait()
    assert erase(cdc, target, key) == 3
    assert_nowhere(pg, "abababab", *HERS)


def test_a_route_and_a_second_target(my, pg, cdc):
    for shard, name in [(1, "Zelda"), (2, "Yann")]:
        my.execute(f"CREATE TABLE t{shard} (id INT PRIMARY KEY, name TEXT); INSERT INTO t{shard} VALUES (1, '{name}')")
    cdc.add_table("t1", on_delete="soft", history=True, query="SELECT id AS number, name FROM t1")
    cdc.call("add_route", cdc.source, rf"{my.name}\.t\d", "people", on_delete="soft", history=True)
    cdc.wait()
    my.execute("DELETE FROM t1; DELETE FROM t2; RENAME TABLE t1 TO t3")
    cdc.wait()
    with refused("22023", "the row's table", "_cdc_table"):
        erase(cdc, "people", {"id": 1})
    assert erase(cdc, "people", {"_cdc_source": cdc.source, "_cdc_table": f"{my.name}.t3", "id": 1}) == 6
    assert_nowhere(pg, "Zelda")
    assert pg.column("SELECT data ->> 'name' FROM people_history") == ["Yann", "Yann"]


@pytest.mark.resyncs
@pytest.mark.slow
def test_errors_shadow_tables_and_prepared_transactions(my, pg, cdc):
    my.execute("""
        CREATE TABLE team (id INT PRIMARY KEY); INSERT INTO team VALUES (1); CREATE TABLE note (id INT PRIMARY KEY);
        CREATE TABLE person (
          email VARCHAR(40) PRIMARY KEY, name TEXT, team INT,
          FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE);
        INSERT INTO person VALUES ('zelda@example.org', '', 1)""")
    cdc.add_source(on_error="isolate")
    cdc.add_table("note")
    target = cdc.follow("person", on_delete="ignore")
    pg.execute(f"ALTER TABLE {target} ADD CHECK (length(name) < 4)")
    my.execute("UPDATE person SET name = 'Zelda'")
    cdc.poll(lambda: cdc.table_status("person")["state"], "failed")
    assert "Zelda" in cdc.table_status("person")["last_error"]
    my.execute("SET sql_log_bin = 0; DELETE FROM person; SET sql_log_bin = 1")
    session = my.session()
    session.execute("XA START 'x'; INSERT INTO note /* zelda@example.org */ VALUES (1); XA END 'x'; XA PREPARE 'x'")
    cdc.poll(lambda: pg.value("SELECT count(*) FROM mysql_cdc.xa_prepared"), 1)
    assert erase(cdc, target, "zelda@example.org") == 1
    assert_nowhere(pg, *HERS)
    assert "Zelda" not in str([cdc.status(), cdc.mappings()])
    session.execute("XA COMMIT 'x'")
    cdc.call("resync", target)
    cdc.assert_equal()


def test_rights(my, pg, cdc):
    writer, eraser = f"{pg.name}_writer", f"{pg.name}_eraser"
    pg.execute(f"CREATE ROLE {writer}; CREATE ROLE {eraser}")
    cdc.add_source(writer=writer)
    target = follow_shop(my, cdc)
    my.execute("DELETE FROM customers WHERE id = 42")
    cdc.wait()
    pg.execute(f"""
        GRANT USAGE ON SCHEMA mysql_cdc, {my.name} TO {writer}, {eraser};
        GRANT EXECUTE ON FUNCTION mysql_cdc.erase TO {writer}, {eraser}; SET ROLE {writer}""")
    with refused("42501", "permission denied", "owner"):
        erase(cdc, target, 42)
    for table in ["customers", "customers_history", "(customers|orders)_history", "(customers|orders)_history"]:
        pg.execute(f"SET ROLE {eraser}")
        with refused("42501", table, "GRANT") as refusal:
            erase(cdc, target, 42)
        pg.execute("RESET ROLE; " + statement_in(refusal.hint))
    pg.execute(f"SET ROLE {eraser}")
    assert erase(cdc, target, 42) == 4
    pg.execute("RESET ROLE")
    assert_nowhere(pg, *HERS)
    assert cdc.events("erase")[0]["message"] == f"{eraser} erased a row of {target}, logged in as postgres"


@pytest.mark.slow
def test_beside_the_running_worker_and_without_a_source(my, pg, cdc):
    target = follow_shop(my, cdc, on_delete="soft")
    session = my.session()
    with Repeat(lambda: session.execute("UPDATE customers SET phone = phone + 1 WHERE id = 41")) as load:
        for key in range(100, 105):
            my.execute(f"INSERT INTO customers (id, name) VALUES ({key}, 'Passer {key}')")
            my.execute(f"DELETE FROM customers WHERE id = {key}")
            cdc.wait()
            assert erase(cdc, target, key) == 3
            load.advance(3)
    my.execute("DELETE FROM customers WHERE id = 42")
    cdc.assert_equal()
    assert pg.value(f"SELECT count(*) FROM {target}_history WHERE op = '+U'") == load.count + 1
    cdc.call("remove_source", cdc.source)
    with refused("55000", "the row is live", "Delete it"):
        erase(cdc, target, 41)
    assert erase(cdc, target, 42) == 5
    assert_nowhere(pg, "Passer", *HERS)


def test_the_guide(my, pg):
    shop = my.server.create_database("shop")
    cdc = Cdc(shop, pg, "shop")
    follow_shop(shop, cdc, on_delete="soft")
    role = f"{pg.name}_privacy"
    for language, text in blocks("docs/erase-a-person.md"):
        run_block(shop if language == "mysql" else pg, text.replace("privacy", role))
    assert_nowhere(pg, *HERS)
    assert pg.column("SELECT id FROM shop.orders ORDER BY id") == [1, 3]


@pytest.mark.slow
@pytest.mark.usefixtures("impatient")
def test_while_mysql_is_down(new_mysql, pg):
    server = new_mysql()
    my = server.create_database()
    cdc = Cdc(my, pg)
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT); CREATE TABLE u LIKE t; CREATE TABLE v LIKE t")
    soft = cdc.add_table("t", on_delete="soft")
    told = cdc.add_table("u", on_delete="ignore", history=True)
    untold = cdc.follow("v", on_delete="ignore")
    for table in "tuv":
        my.execute(f"INSERT INTO {table} VALUES (1, 'Zelda'), (2, 'Yann'); DELETE FROM {table} WHERE id = 1")
    cdc.wait()
    server.stop()
    for target, key in [(soft, 2), (told, 2), (untold, 1)]:
        with refused("55000", "the row is live", "."):
            erase(cdc, target, key)
    pg.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert [erase(cdc, soft, 1), erase(cdc, told, 1)] == [1, 3]
    pg.execute("COMMIT")


@pytest.mark.resyncs
@pytest.mark.slow
def test_a_partitioned_target_during_a_resync(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (email VARCHAR(40) PRIMARY KEY, n INT);
        INSERT INTO t VALUES ('zelda@example.org', 1), ('yann@example.org', 2)""")
    pg.execute("""
        CREATE TABLE t (email text PRIMARY KEY, n int) PARTITION BY HASH (email);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)""")
    cdc.follow("t", target="t", on_delete="soft")
    my.execute("DELETE FROM t WHERE n = 1")
    cdc.wait()
    cdc.pause()
    # What a scan leaves that has read the row before its delete.
    pg.execute("""
        UPDATE mysql_cdc.mapping_progress
        SET syncs_asked = syncs_done + 1, syncs_started = syncs_done + 1, sync_cursor = 'zelda@example.org';
        INSERT INTO mysql_cdc.sync_seen (mapping_id, keys) SELECT id, 'zelda@example.org' FROM mysql_cdc.mapping""")
    assert erase(cdc, "t", "zelda@example.org") == 1
    assert_nowhere(pg, *HERS)
    cdc.resume()
    cdc.assert_equal("t")


def test_values_that_others_share_leave_their_rows_and_statements(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT, born DATETIME, doc JSON, roles SET('admin', 'staff'))")
    target = cdc.follow("t", on_delete="soft", history=True, types="native")
    cdc.call("add_query", "public.result", f"SELECT id, name, born, doc, roles FROM {target}", "soft")
    my.execute("""
        INSERT INTO t VALUES (1, 'Zelda', '2020-01-01 10:00:00', '{"theme": "dark"}', 'admin,staff');
        INSERT INTO t (id, born) VALUES (2, '2020-01-01 10:00:00');
        INSERT INTO t (id, doc) VALUES (3, '{"theme": "dark"}');
        INSERT INTO t (id, roles) VALUES (4, 'admin')""")
    cdc.wait()
    my.execute("DELETE FROM t")
    cdc.wait()
    assert erase(cdc, target, 1) == 4
    assert_nowhere(pg, "Zelda")
    assert pg.column("SELECT id FROM result ORDER BY id") == [2, 3, 4]
    assert pg.value(f"SELECT count(statement) FROM {target}_history WHERE op = '+I'") == 3


def test_statements_in_another_case_or_character_set(my, pg, cdc):
    customers = follow_shop(my, cdc)
    my.execute("INSERT INTO customers (id, name) VALUES (7, 'ÉMILIE GROßMÄNN'), (8, 'Jürgen Köhler')")
    by_name = "INSERT INTO orders SELECT {}, id FROM customers WHERE name = '{}'"
    my.execute(by_name.format(7, "émilie großmänn") + "; SET NAMES latin1")
    my.execute(by_name.format(8, "Émilie Großmänn").encode("latin1"))
    my.execute(by_name.format(9, "Jürgen Köhler").encode("latin1"))
    my.execute("DELETE FROM customers WHERE id = 7")
    cdc.wait()
    assert dump(pg).lower().count("milie gro") > 2
    erase(cdc, customers, 7)
    assert_nowhere(pg, "milie gro")
    assert pg.value(f"SELECT statement LIKE '%rgen K%' FROM {my.name}.orders_history WHERE key = '{{\"id\": 9}}'")
