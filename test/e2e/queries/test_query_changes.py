"""Every way in which an input's rows change reaches a result, and a query that cannot go on fails alone."""

import pytest
from harness import Cdc, poll
from harness.background import Repeat
from harness.generated import numbers
from harness.postgres import program
from harness.queries import Queries
from harness.refusals import refused
from harness.system import run

pytestmark = pytest.mark.one_server

TOTALS = """SELECT c.region, count(*) AS orders, sum(o.amount) AS total, max(o.amount) AS largest
            FROM {s}.orders o JOIN {s}.customers c ON c.id = o.customer GROUP BY c.region"""
LINES = "SELECT o.id, c.region, o.amount FROM {s}.orders o LEFT JOIN {s}.customers c ON c.id = o.customer"


@pytest.fixture
def shop(my):
    my.execute("""
        CREATE TABLE customers (id INT PRIMARY KEY, region VARCHAR(10), note VARCHAR(10));
        CREATE TABLE orders (id INT PRIMARY KEY, customer INT, amount INT, note VARCHAR(10));
        INSERT INTO customers (id, region) VALUES (1, 'north'), (2, 'south'), (3, 'west');
        INSERT INTO orders (id, customer, amount) VALUES (1, 1, 10), (2, 1, 20), (3, 2, 5), (4, 3, 7)""")
    return my.name


def follow(cdc, **options):
    cdc.add_database(**options)
    queries = Queries(cdc)
    queries.add("totals", TOTALS)
    queries.add("lines", LINES)
    queries.assert_current()
    return queries


def test_a_result_has_its_own_delete_mode(my, pg, cdc, shop):
    queries = follow(cdc)
    queries.add("marked", TOTALS, on_delete=" Soft ")
    queries.add("above", "SELECT count(*) AS regions, sum(total) FROM r.marked")
    queries.add("kept", TOTALS, on_delete="ignore")
    queries.add("above_kept", "SELECT count(*) AS regions FROM r.kept")
    cdc.call("set_delete_mode", "r.lines", "soft")
    cdc.wait()

    my.execute("DELETE FROM orders WHERE id IN (1, 3); UPDATE orders SET customer = 1 WHERE id = 4")
    queries.assert_current("totals", "lines", "marked", "above", "above_kept")
    marks = "SELECT region, total, is_deleted, deleted_at IS NOT NULL FROM r.{} ORDER BY 1"
    gone = [("north", 27, False, False), ("south", 5, True, True), ("west", 7, True, True)]
    assert pg.rows(marks.format("marked")) == gone
    assert pg.rows("SELECT id, is_deleted FROM r.lines ORDER BY 1") == [(1, True), (2, False), (3, True), (4, False)]
    assert pg.rows("SELECT region, total FROM r.kept ORDER BY 1") == [row[:2] for row in gone]
    assert cdc.select("verify", "r.kept") == []

    my.execute("INSERT INTO orders (id, customer, amount) VALUES (5, 2, 9)")
    cdc.wait()
    with refused("55000", "from ignore to hard", "Switch to soft"):
        cdc.call("set_delete_mode", "r.kept", "hard")
    assert queries.rebuilt() == []
    cdc.call("set_delete_mode", "r.kept", "soft")
    cdc.call("resync", "r.marked")
    queries.assert_current()
    for name in ("marked", "kept"):
        assert pg.rows(marks.format(name)) == [gone[0], ("south", 9, False, False), gone[2]]

    assert cdc.call("purge_deleted", "r.marked", "infinity") == 1
    assert queries.status("above")["builds"] == 1
    assert queries.status("above")["state"] == "streaming"


def test_an_input_changes_its_delete_mode(my, pg, cdc, shop):
    queries = follow(cdc)
    cdc.call("set_delete_mode", f"{shop}.customers", "soft")
    queries.add("by_view", "SELECT * FROM {s}.customers_live")
    my.execute("DELETE FROM customers WHERE id = 1")
    queries.assert_current()
    builds = queries.status("totals")["builds"]
    assert cdc.call("purge_deleted", f"{shop}.customers", "infinity") == 1
    my.execute("DELETE FROM customers WHERE id = 2")
    cdc.wait()
    cdc.call("set_delete_mode", f"{shop}.customers", "hard")
    my.execute("DELETE FROM customers WHERE id = 3; INSERT INTO customers (id, region) VALUES (2, 'east')")
    queries.assert_current()
    assert queries.status("totals")["builds"] == builds


@pytest.mark.resyncs
def test_schema_changes(my, pg, cdc, shop):
    cdc.add_source(on_ddl="evolve")
    queries = follow(cdc, on_delete="soft")
    queries.add("marked", LINES, on_delete="soft")
    queries.add("notes", "SELECT note, count(*) FROM {s}.orders GROUP BY 1")
    cdc.wait()
    pg.execute("CREATE VIEW r.above AS SELECT id, amount FROM r.lines")

    my.execute("""
        ALTER TABLE orders ADD extra INT DEFAULT 3 AFTER id, ADD INDEX (amount);
        UPDATE orders SET amount = amount + 1;
        ALTER TABLE orders CHANGE amount price INT;
        RENAME TABLE customers TO clients;
        UPDATE orders SET price = price + 1; DELETE FROM clients WHERE id = 3""")
    for name, sql in queries.oracles.items():
        queries.oracles[name] = sql.replace("o.amount", "o.price").replace("customers", "clients")
    queries.assert_current()
    assert queries.rebuilt() == []
    assert "o.price" in queries.status("totals")["query"]

    cdc.pause()
    my.execute("""
        DELETE FROM orders WHERE id = 1;
        ALTER TABLE orders MODIFY price DECIMAL(8, 2);
        UPDATE orders SET price = price / 4;
        ALTER TABLE clients MODIFY note INT, MODIFY region TEXT;
        UPDATE clients SET region = 'far' WHERE id = 2;
        ALTER TABLE orders DROP PRIMARY KEY, ADD PRIMARY KEY (id, extra);
        UPDATE orders SET customer = 2 WHERE id = 2""")
    cdc.resume()
    queries.assert_current()

    my.execute("ALTER TABLE orders DROP note; UPDATE orders SET price = 1")
    poll(lambda: queries.status("notes")["state"], "failed")
    assert '"note" does not exist' in queries.status("notes")["last_error"]
    cdc.call("remove_query", "r.notes")
    del queries.oracles["notes"]
    queries.assert_current()
    assert pg.value("SELECT sum(amount) FROM r.above") == 3


def test_a_query_fails_alone(my, pg, cdc, shop):
    queries = follow(cdc)
    queries.add("ratios", "SELECT id, 100 / amount AS ratio FROM {s}.orders")
    queries.add(
        "shares", "SELECT o.id, 100 / length(c.region) FROM {s}.orders o JOIN {s}.customers c ON c.id = o.customer"
    )
    my.execute("INSERT INTO customers (id, region) VALUES (4, '')")
    cdc.wait()
    # Neither a row's passing value, nor a new row beside another's old value, is ever evaluated.
    my.execute("""BEGIN; INSERT INTO orders (id, customer, amount) VALUES (5, 4, 0);
                  UPDATE orders SET amount = 1 WHERE id = 5;
                  UPDATE customers SET region = 'east' WHERE id = 4; COMMIT""")
    queries.assert_current()
    assert queries.rebuilt() == []

    my.execute("UPDATE orders SET amount = 0 WHERE id = 1")
    with refused("55000", "failed query r.ratios", "resync"):
        cdc.wait()
    assert queries.status("ratios")["last_error"] == "division by zero"
    assert 'mysql_cdc_query_state{source="src",target="r.ratios",state="failed"} 1' in cdc.call("metrics")
    my.execute("UPDATE orders SET amount = 50 WHERE id = 1")
    poll(lambda: pg.value("SELECT total FROM r.totals WHERE region = 'north'"), 70)
    assert cdc.status()["state"] == "streaming"
    cdc.call("resync", "r.ratios")
    queries.assert_current()


def test_users_own_writes(my, pg, cdc, shop):
    queries = follow(cdc)
    cdc.pause()
    pg.execute(f"UPDATE {shop}.orders SET amount = 99 WHERE id = 1")
    assert queries.status("totals")["state"] == "building"
    cdc.resume()
    queries.assert_current()
    pg.execute(f"SET session_replication_role = replica; TRUNCATE {shop}.customers; RESET session_replication_role")
    queries.assert_current()
    rebuilt = queries.rebuilt()
    for table in ("orders", "customers"):
        cdc.call("resync", f"{shop}.{table}")
    queries.assert_current()
    assert queries.rebuilt() == rebuilt

    pg.execute("""UPDATE r.totals SET total = 0 WHERE region = 'north'; DELETE FROM r.totals WHERE region = 'south';
                  INSERT INTO r.totals (region) VALUES ('nowhere')""")
    found = {row["key"]["region"]: row["problem"] for row in cdc.select("verify", "r.totals")}
    assert found == {"north": "different", "south": "missing", "nowhere": "extra"}
    my.execute("UPDATE orders SET amount = 11 WHERE id = 1")
    queries.assert_current()

    pg.execute(f"""ALTER SCHEMA r RENAME TO q; ALTER SCHEMA q RENAME TO r; ALTER TABLE r.totals RENAME total TO revenue;
                   ALTER TABLE {shop}.customers RENAME TO clients""")
    for name, sql in queries.oracles.items():
        queries.oracles[name] = sql.replace("customers", "clients")
    my.execute("DELETE FROM customers WHERE id = 2")
    queries.assert_current()


def test_routes_partitions_and_triggers(my, pg, cdc):
    my.execute("""
        CREATE TABLE s1 (id INT PRIMARY KEY, v INT); CREATE TABLE s2 LIKE s1; CREATE TABLE p LIKE s1;
        INSERT INTO s1 VALUES (1, 1), (2, 2); INSERT INTO s2 VALUES (1, 3); INSERT INTO p VALUES (1, 1), (11, 2)""")
    pg.execute(f"""
        CREATE SCHEMA {my.name}; SET search_path = {my.name};
        CREATE TABLE p (id int PRIMARY KEY, v int, twice int GENERATED ALWAYS AS (v * 2) STORED)
          PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
        CREATE TABLE high (twice int GENERATED ALWAYS AS (v * 2) STORED, v int, id int NOT NULL);
        ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          IF TG_OP = 'DELETE' THEN RETURN CASE WHEN OLD.v <> 7 THEN OLD END; END IF;
          NEW.v = least(NEW.v, 7); RETURN NEW; END $$;
        CREATE TRIGGER meddle BEFORE INSERT OR UPDATE OR DELETE ON high FOR EACH ROW EXECUTE FUNCTION meddle();
        ALTER TABLE high ENABLE ALWAYS TRIGGER meddle;
        CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER batch AFTER INSERT ON p REFERENCING NEW TABLE n EXECUTE FUNCTION nothing();
        ALTER TABLE p ENABLE ALWAYS TRIGGER batch; RESET search_path""")
    cdc.add_table("p")
    cdc.call("add_route", cdc.source, rf"{my.name}\.s\d", f"{my.name}.s")
    queries = Queries(cdc)
    queries.add("joined", "SELECT s._cdc_table, s.v, p.twice FROM {s}.s s FULL JOIN {s}.p p ON p.v = s.v")
    queries.assert_current()
    my.execute("""
        UPDATE p SET id = 12, v = 3 WHERE id = 1; INSERT INTO p VALUES (13, 100), (2, 2);
        UPDATE p SET v = 1 WHERE id = 11;
        CREATE TABLE s3 LIKE s1; INSERT INTO s3 VALUES (1, 7); DELETE FROM s1 WHERE id = 2""")
    queries.assert_current()
    my.execute("DELETE FROM p WHERE id IN (12, 13); TRUNCATE s2")
    queries.assert_current()
    assert queries.rebuilt() == []

    for statement in (
        "DELETE FROM {s}.low",
        "CREATE TABLE {s}.top PARTITION OF {s}.p FOR VALUES FROM (20) TO (30); INSERT INTO {s}.top VALUES (21, 1)",
        "UPDATE {s}.top SET v = 7",
        "ALTER TABLE {s}.p DETACH PARTITION {s}.high",
        "DROP TABLE {s}.top",
    ):
        pg.execute(statement.format(s=my.name))
        queries.assert_current()


def test_users_indexes_on_a_result(my, pg, cdc, shop):
    queries = follow(cdc)
    queries.add("ranks", "SELECT customer, id, rank() OVER (PARTITION BY customer ORDER BY amount) FROM {s}.orders")
    pg.execute("CREATE UNIQUE INDEX ON r.ranks (customer, rank); ALTER TABLE r.totals ADD PRIMARY KEY (region)")
    pg.execute(
        "ALTER TABLE r.totals ADD remark text; SET client_min_messages = error; CREATE PUBLICATION p FOR ALL TABLES"
    )
    cdc.wait()
    pg.execute("UPDATE r.totals SET remark = 'mine'")
    my.execute("UPDATE orders SET amount = 30 WHERE id = 1")
    poll(lambda: pg.rows("SELECT total, remark FROM r.totals WHERE region = 'north'"), [(50, "mine")])
    queries.assert_current("ranks")
    assert queries.rebuilt() == []


def test_a_crash_and_a_restore(my, pg, cdc, shop, shared_folder):
    queries = follow(cdc)
    my.execute("UPDATE orders SET amount = amount + 1")
    cdc.wait()
    pg.server.crash()
    my.execute("DELETE FROM orders WHERE id = 2")
    queries.assert_current()
    assert queries.rebuilt() == []

    cdc.pause()
    dump = shared_folder / "dump"
    run([program("pg_dump"), "-Fc", "-f", dump, pg.dsn])
    restored = pg.server.create_database(extension=False)
    run([program("pg_restore"), "--exit-on-error", "-d", restored.dsn, dump])
    my.execute("UPDATE customers SET region = 'north'")
    other = Queries(Cdc(my, restored))
    other.oracles = queries.oracles
    other.assert_current(wait=False)
    Cdc(my, restored).resume()
    other.assert_current()
    restored.execute("DROP EXTENSION mysql_cdc CASCADE")
    assert restored.value(f"SELECT count(*) FROM pg_trigger WHERE tgrelid = '{shop}.orders'::regclass") == 0
    assert restored.value("SELECT total FROM r.totals") == 25


def test_each_snapshot_during_a_copy(my, pg, cdc, shop):
    pg.server.set("mysql_cdc.chunk_rows", 20)
    my.execute(f"INSERT INTO orders (id, customer, amount) SELECT n, n % 4, n FROM ({numbers(10, 500)}) t")
    cdc.add_database()
    queries = Queries(cdc)
    queries.add("totals", TOTALS)
    agrees = f"""SELECT state = 'building' OR NOT EXISTS ({TOTALS.format(s=shop)}
                   EXCEPT SELECT region, orders, total, largest FROM r.totals) FROM mysql_cdc.queries"""

    def check():
        assert reader.value(agrees)

    with pg.session() as reader, Repeat(check) as checking:
        for step in range(40):
            my.execute(f"""BEGIN; UPDATE orders SET customer = {step} % 4 WHERE id % 40 = {step};
                           UPDATE customers SET region = 'r{step % 3}' WHERE id = {step % 4}; COMMIT""")
            if step == 20:
                cdc.wait()
                cdc.call("resync", f"{shop}.orders")
            checking.advance(1)
    queries.assert_current()
    assert queries.rebuilt() == []


@pytest.mark.resyncs
def test_native_types(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(10), size ENUM('s', 'm', 'l'), tags SET('a', 'b'), ok BOOL);
        CREATE TABLE u (id INT PRIMARY KEY, name VARCHAR(10));
        INSERT INTO t VALUES (1, 'Ann', 'l', 'a,b', 1), (2, 'ann', 'm', '', 0), (3, 'Bo', 's', 'b', 1);
        INSERT INTO u VALUES (1, 'ANN')""")
    pg.execute("CREATE EXTENSION citext")
    cdc.add_database()
    queries = Queries(cdc)
    queries.add("names", "SELECT t.id FROM {s}.t t JOIN {s}.u u USING (name) WHERE t.name = 'ann' OR u.id > 1")
    queries.add("sizes", "SELECT size, count(*) FROM {s}.t WHERE size IN ('m', 'l') GROUP BY 1", on_delete="soft")
    queries.add("largest", "SELECT max(size) FROM {s}.t")
    queries.assert_current()
    cdc.call("alter_database", cdc.source, my.name, types="native")
    queries.add("tags", "SELECT tag, ok, count(*) FROM {s}.t, unnest(tags) tag GROUP BY 1, 2")
    queries.assert_current()
    assert pg.column("SELECT id FROM r.names ORDER BY 1") == [1, 2]
    for change in (
        "ALTER TABLE t MODIFY size ENUM('s', 'm', 'l', 'xl'); INSERT INTO t VALUES (4, 'ANN', 'xl', 'a', 0)",
        "DELETE FROM t WHERE id = 2; ALTER TABLE t MODIFY size ENUM('xl', 'l', 'm', 's')",
        "UPDATE t SET size = 'm', tags = 'b' WHERE id = 1",
    ):
        my.execute(change)
        queries.assert_current()
    assert pg.column("SELECT typname FROM pg_type WHERE typtype = 'e'") == ["t_size_enum"]
