"""What a mapping leaves out is stored nowhere in PostgreSQL, and trace_row does not show it."""

import pytest
from harness import postgres
from harness.system import run

SECRET = "000-11-2222"
SCHEMA = """
    CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(40));
    CREATE TABLE items (id INT PRIMARY KEY, note VARCHAR(40));
    CREATE TABLE person (id INT PRIMARY KEY, tax_id VARCHAR(20));
    CREATE TABLE unmapped (id INT PRIMARY KEY, tax_id VARCHAR(20));
    INSERT INTO orders VALUES (1, ''); INSERT INTO items VALUES (1, '')"""


def stored(pg):
    """All that the database holds. A dump writes bytea in hexadecimal, so that is looked for too."""
    return run([postgres.program("pg_dump"), "-d", pg.dsn]).replace(SECRET.encode().hex(), SECRET)


def follow_all_but_the_secrets(my, cdc):
    my.execute(SCHEMA)
    my.execute(f"INSERT INTO unmapped VALUES (1, '{SECRET}')")
    cdc.add_table("items")
    cdc.add_table("person", history=True, query="SELECT id FROM person")
    return cdc.follow("orders", history=True)


@pytest.mark.servers("mariadb")
def test_history_drops_a_statement_that_names_what_is_left_out(my, pg, cdc):
    orders = follow_all_but_the_secrets(my, cdc)
    other = my.server.create_database()
    other.execute(f"CREATE TABLE items (id INT, tax_id TEXT); INSERT INTO items VALUES (1, '{SECRET}')")
    my.execute("""
        CREATE TRIGGER pass_on AFTER INSERT ON unmapped FOR EACH ROW UPDATE orders SET note = NEW.id;
        CREATE FUNCTION keep(x TEXT) RETURNS INT DETERMINISTIC BEGIN UPDATE unmapped SET tax_id = x; RETURN 7; END""")
    hit = f"tax_id = '{SECRET}'"
    statements = [
        f"INSERT INTO person VALUES (1, '{SECRET}')",
        f"INSERT INTO unmapped VALUES (2, '{SECRET}')",
        f"UPDATE orders JOIN person USING (id) SET note = 'a' WHERE {hit}",
        f"UPDATE orders FORCE INDEX FOR ORDER BY (PRIMARY), unmapped SET note = 'b' WHERE {hit}",
        f"UPDATE orders SET note = 'c' WHERE id IN (SELECT id FROM (unmapped) WHERE {hit})",
        f"UPDATE orders SET note = 'd' WHERE id IN (SELECT id FROM {other.name}.items WHERE {hit})",
        f"UPDATE orders SET note = keep('{SECRET}')",
        f"""UPDATE orders /*!, unmapped */ SET note = 'e' WHERE {hit}""",
        f"SET sql_mode = 'ANSI_QUOTES'; UPDATE orders, \"unmapped\" SET note = 'f' WHERE {hit}",
        f"SET sql_mode = 'NO_BACKSLASH_ESCAPES'; UPDATE orders SET note = '\\' "
        f"WHERE id IN (SELECT id FROM unmapped WHERE {hit}) AND note <> '\\'",
        f"USE {other.name}; UPDATE {my.name}.orders, items SET note = 'g' WHERE {hit}; USE {my.name}",
        f"DELETE FROM orders USING orders, unmapped WHERE {hit}",
    ]
    for statement in statements:
        my.execute(statement)
    cdc.assert_equal("orders")
    assert pg.value(f"SELECT count(*) FROM {orders}_history WHERE op IN ('+U', '-D')") == len(statements) - 1
    assert SECRET not in stored(pg)


@pytest.mark.servers("mariadb")
def test_history_keeps_a_statement_whose_tables_are_mapped_in_full(my, pg, cdc):
    orders = follow_all_but_the_secrets(my, cdc)
    my.execute("CREATE TRIGGER audit AFTER UPDATE ON orders FOR EACH ROW REPLACE INTO unmapped VALUES (9, NULL)")
    statements = [
        "INSERT INTO orders (id, note) VALUES (2, 'from unmapped'), (3, NOW())",
        "UPDATE orders o JOIN items i USING (id) SET o.note = 'it\\'s', i.note = \"x\"",
        f"UPDATE `{my.name}`.`orders` SET note = CONCAT('a', 'b') WHERE id = 2",
        "INSERT INTO orders SELECT id + 10, TRIM('x' FROM note) FROM items",
        "DELETE o FROM orders o, items i WHERE o.id = i.id",
    ]
    for statement in statements:
        my.execute(statement)
    cdc.wait()
    kept = pg.column(f"SELECT statement FROM {orders}_history WHERE cause = 'change' GROUP BY 1 ORDER BY min(id)")
    assert kept == statements


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.resyncs
def test_a_prepared_transaction_is_stored_without_it(my, pg, cdc, crashes):
    follow_all_but_the_secrets(my, cdc)
    session = my.session()
    session.execute(f"""
        XA START 'x';
        INSERT INTO person VALUES (1, '{SECRET}'); INSERT INTO unmapped VALUES (2, '{SECRET}'); DELETE FROM orders;
        XA END 'x'; XA PREPARE 'x'""")
    cdc.wait()
    assert SECRET not in stored(pg)
    if crashes:
        pg.server.crash()
    session.execute("XA COMMIT 'x'")
    cdc.assert_equal("orders")
    cdc.assert_equal("person", columns=["id"])
    assert [event["target"] for event in cdc.events("resync")] == [f"{my.name}.person"] * crashes


@pytest.mark.one_server
def test_trace_row_shows_a_change_through_the_query(my, cdc):
    my.execute("CREATE TABLE person (id INT PRIMARY KEY, tax_id VARCHAR(20))")
    target = cdc.follow("person", query="SELECT id, left(tax_id, 3) AS area FROM person WHERE id < 10")
    my.execute(f"INSERT INTO person VALUES (1, '{SECRET}'), (2, '{SECRET}'), (11, '{SECRET}')")
    my.execute(f"SET binlog_row_image = MINIMAL; UPDATE person SET tax_id = '{SECRET}0' WHERE id = 2")
    cdc.wait()
    shown = [cdc.select("trace_row", target, f'{{"id": {key}}}')[0]["last_change"]["data"] for key in (1, 11)]
    assert shown == [{"id": 1, "area": "000"}, {"id": 11}]
    assert SECRET not in str(cdc.select("trace_row", target, '{"id": 2}'))
