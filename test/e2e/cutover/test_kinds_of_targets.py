"""The cut-over of targets with other types, owners and shapes than the default."""

import datetime
import subprocess
import uuid

import psycopg
import pytest
from harness import Cdc, postgres
from harness.cutover import assert_alike, assert_constraints_are_true, cut_over, plan, prepare


@pytest.mark.servers("mariadb", "mysql80", "mysql84", "mysql96")
def test_native_types_casts_and_a_time_zone(my, pg, cdc):
    my.execute("""
        CREATE TABLE tags (name VARCHAR(9) PRIMARY KEY) CHARSET utf8mb4;
        CREATE TABLE t (
          id INT AUTO_INCREMENT PRIMARY KEY, on_sale BOOL NOT NULL DEFAULT 1, size ENUM('s', 'm') NOT NULL DEFAULT 'm',
          traits SET('a', 'b') DEFAULT 'a,b', tag VARCHAR(9), doc JSON, secret INT NOT NULL DEFAULT 7,
          token BINARY(16) DEFAULT (UNHEX(REPLACE(UUID(), '-', ''))), born DATETIME DEFAULT '2024-07-01 12:00:00',
          seen DATETIME DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
          label VARCHAR(40) AS (CONCAT(size, on_sale + 1, traits, HOUR(born))), is_big BOOL AS (size = 'M'),
          CONSTRAINT small_sale CHECK (size = 's' OR on_sale),
          CONSTRAINT tagged FOREIGN KEY (tag) REFERENCES tags (name)
        ) CHARSET utf8mb4;
        INSERT INTO tags VALUES ('New'), ('Old'); INSERT INTO t (tag) VALUES ('NEW')""")
    pg.execute("CREATE EXTENSION citext")
    cdc.add_database(
        on_delete="soft",
        types="native",
        casts='{"binary(16)": "uuid"}',
        time_zone="America/New_York",
        exclude_columns=["t.secret"],
    )
    my.execute("DELETE FROM tags WHERE name = 'Old'")
    cdc.wait()
    prepare(cdc)
    my.execute("INSERT INTO tags VALUES ('OLD')")
    cdc.wait()
    assert pg.value(f"SELECT count(*) FROM {my.name}.tags") == 2
    assert plan(cdc, "blocked") == {}
    assert [name for name, row in plan(cdc, "manual").items() if row["target"]] == [
        "t_secret_default",
        "t_secret_not_null",
    ]
    cut_over(cdc)
    assert_constraints_are_true(pg, my.name)
    assert_alike(
        my,
        pg,
        """
        INSERT INTO t (tag) VALUES ('old')
        INSERT INTO t (size, on_sale) VALUES ('s', false)
        ! UPDATE t SET on_sale = false
        ! UPDATE t SET tag = 'none'
        ! UPDATE t SET doc = '{'
        ! INSERT INTO tags VALUES ('néw')
        ! DELETE FROM tags WHERE name = 'new'
        SELECT id, on_sale, size, traits, label, is_big FROM t ORDER BY id""",
    )
    ((token, born, seen),) = pg.rows("SELECT token, born, seen FROM t WHERE id = 3")
    assert isinstance(token, uuid.UUID)
    assert born == datetime.datetime(2024, 7, 1, 16, tzinfo=datetime.UTC)
    assert abs(seen - datetime.datetime.now(datetime.UTC)) < datetime.timedelta(minutes=30)


@pytest.mark.servers("mysql84")
def test_functional_keys_and_checks_that_are_not_enforced(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (
          id INT PRIMARY KEY, state VARCHAR(9), email VARCHAR(40),
          UNIQUE KEY one_open ((IF(state = 'open', email, NULL))),
          CONSTRAINT lax CHECK (id > 5) NOT ENFORCED) CHARSET utf8mb4;
        INSERT INTO t VALUES (1, 'open', 'a'), (2, 'shut', 'a')""")
    cdc.follow("t")
    assert "does not enforce" in plan(cdc)["lax"]["detail"]
    prepare(cdc)
    cut_over(cdc)
    assert_alike(
        my, pg, "INSERT INTO t VALUES (3, 'shut', 'a'), (4, 'open', 'a ')\n! INSERT INTO t VALUES (5, 'OPEN', 'Á')"
    )


@pytest.mark.one_server
@pytest.mark.servers("mariadb", "mysql80", "mysql84", "mysql96")
def test_own_targets_routes_queries_and_kept_rows(my, pg, cdc):
    my.execute("""
        CREATE TABLE parent (id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL DEFAULT 1);
        CREATE TABLE child (id INT PRIMARY KEY, up INT,
          CONSTRAINT fk FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE);
        CREATE TABLE split (
          id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL CHECK (n > 0), up INT, UNIQUE KEY n (n),
          FOREIGN KEY (up) REFERENCES parent (id));
        CREATE TABLE shard1 (id INT AUTO_INCREMENT PRIMARY KEY);
        CREATE TABLE masked LIKE shard1; CREATE TABLE kept LIKE shard1;
        INSERT INTO parent (id) VALUES (1), (2); INSERT INTO child VALUES (1, 1), (2, 2);
        INSERT INTO split (n) VALUES (1), (2); INSERT INTO shard1 VALUES (1), (2); INSERT INTO kept VALUES (1)""")
    pg.execute("""
        CREATE TABLE parent (id serial PRIMARY KEY, n int DEFAULT 5, note text);
        CREATE TABLE child (id int PRIMARY KEY, up int REFERENCES parent ON DELETE CASCADE);
        CREATE TABLE split (id int PRIMARY KEY, n int, up int) PARTITION BY HASH (id);
        CREATE TABLE split0 PARTITION OF split FOR VALUES WITH (MODULUS 1, REMAINDER 0)""")
    for table in ("parent", "child", "split"):
        cdc.add_table(table, target=f"public.{table}", on_delete="soft")
    cdc.call("add_route", cdc.source, rf"{my.name}\.shard\d", "public.shards", on_delete="soft")
    cdc.add_table("masked", query="SELECT id FROM masked")
    cdc.follow("kept", on_delete="ignore")
    prepare(cdc)
    my.execute(
        "DELETE FROM parent WHERE id = 2; DELETE FROM split WHERE id = 2; DELETE FROM shard1 LIMIT 1; DELETE FROM kept"
    )
    cdc.wait()

    assert list(plan(cdc, "blocked")) == ["kept_kept_rows"]
    manual = plan(cdc, "manual")
    assert "route" in manual["shards_id_identity"]["detail"]
    assert "query" in manual["masked_id_identity"]["detail"]
    assert "partition key" in manual["n"]["detail"]
    cut_over(cdc, skip=["kept_kept_rows"])
    assert_constraints_are_true(pg, "public")
    for table in ("parent", "child", "split", "shards"):
        assert pg.rows(f"SELECT (SELECT count(*) FROM {table}), count(*) FROM {table}_deleted") == [(1, 1)]
    assert pg.rows("INSERT INTO parent DEFAULT VALUES RETURNING id, n") == [(3, 5)]
    assert pg.column("INSERT INTO split (id, n) VALUES (DEFAULT, 3), (9, 4), (DEFAULT, 5) RETURNING id") == [3, 9, 10]
    assert_alike(my, pg, "! UPDATE split SET n = 0\n! UPDATE split SET n = NULL\n! UPDATE split SET up = 8")


@pytest.mark.one_server
def test_a_role_that_is_no_superuser_and_odd_names(my, pg):
    long = "x" * 62
    my.execute(f"""
        CREATE TABLE `A "t$$` (
          `the {{id}}` BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, `order` ENUM('it''s', '$$') DEFAULT '$$',
          `{long}1` CHAR(3) NOT NULL DEFAULT 'a' UNIQUE, `{long}2` CHAR(3) NOT NULL DEFAULT 'b' UNIQUE,
          `loop` TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP);
        INSERT INTO `A "t$$` () VALUES (); DELETE FROM `A "t$$`""")
    pg.execute(f"""
        CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE writer; GRANT writer TO alice;
        GRANT USAGE ON SCHEMA mysql_cdc TO alice, bob; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO alice, bob;
        GRANT SELECT ON mysql_cdc.sources TO alice;
        GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO alice; GRANT CREATE ON DATABASE {pg.name} TO alice""")
    alice, bob = pg.session("alice"), pg.session("bob")
    cdc = Cdc(my, alice)
    cdc.add_source(writer="writer")
    target = cdc.follow('A "t$$', on_delete="soft", lowercase=False)
    for function in ("plan_cutover", "prepare_cutover", "cut_over"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            Cdc(my, bob).select(function, cdc.source)
    prepare(cdc)
    my.execute('INSERT INTO `A "t$$` () VALUES (); DELETE FROM `A "t$$`')
    alice.execute(f"GRANT USAGE ON SCHEMA {my.name} TO bob; GRANT SELECT, INSERT, UPDATE ON {target} TO bob")
    cut_over(cdc)

    bob.execute(f"INSERT INTO {target} DEFAULT VALUES")
    changed = bob.rows(f'UPDATE {target} SET "order" = \'IT\'\'S\' RETURNING "the {{id}}", "order", "loop" IS NULL')
    assert changed == [(3, "it's", False)]
    owners = "SELECT DISTINCT proowner::regrole::text FROM pg_proc WHERE pronamespace = %s::regnamespace"
    assert pg.column(owners, [my.name]) == ["alice"]


@pytest.mark.slow
@pytest.mark.one_server
def test_a_dump_restores_while_prepared_and_afterwards(my, pg, cdc):
    def restored(database):
        copy = pg.server.create_database(extension=False)
        dump = subprocess.run([postgres.program("pg_dump"), database.dsn], check=True, capture_output=True).stdout
        restore = [postgres.program("psql"), "-v", "ON_ERROR_STOP=1", copy.dsn]
        subprocess.run(restore, input=dump, check=True, capture_output=True)
        return copy

    my.execute("""
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, s VARCHAR(5) UNIQUE, n INT AS (id0 + 1), id0 INT);
        INSERT INTO t (s) VALUES ('a'), ('b'), ('c')""")
    cdc.follow("t", on_delete="soft")
    my.execute("DELETE FROM t WHERE id > 1")
    prepare(cdc)

    copy = Cdc(my, restored(pg))
    assert plan(copy)["s"]["status"] == "todo"
    cdc.call("remove_source", cdc.source)
    copy.resume()
    my.execute("INSERT INTO t (id, s) VALUES (2, 'B')")
    copy.assert_equal()
    cut_over(copy)
    assert copy.pg.column("SELECT id FROM t_deleted") == [3]

    last = restored(copy.pg)
    assert last.rows(f"INSERT INTO {my.name}.t (id0) VALUES (1) RETURNING id, n") == [(4, 2)]
    with pytest.raises(psycopg.errors.UniqueViolation):
        last.execute(f"INSERT INTO {my.name}.t (s) VALUES ('A')")
