"""Defining foreign tables: imports, types and values, options, rights, and what happens to them with their server."""

import re

import pytest
from harness import REPOSITORY, compare
from harness.foreign import columns, create_server, import_schema, remote_sql
from harness.postgres import program
from harness.refusals import refused, statement_in
from harness.system import run

VALUES = {
    "TINYINT(1)": ("-128", "127"),
    "SMALLINT UNSIGNED ZEROFILL": ("0", "65535"),
    "INT UNSIGNED": ("0", "4294967295"),
    "BIGINT UNSIGNED": ("0", "18446744073709551615"),
    "YEAR": ("0", "2155"),
    "DECIMAL(6,2) ZEROFILL": ("0", "12.5"),
    "FLOAT": ("1.17549e-38", "16777215"),
    "DOUBLE(9,3)": ("0.001", "-123456.789"),
    "BIT(9)": ("256", "49"),
    "BIT(64)": ("0", "18446744073709551615"),
    "DATE": ("'2031-02-30'", "'9999-12-31'"),
    "DATETIME(6) NOT NULL": ("0", "'1582-10-10 00:00:00.000001'"),
    "TIMESTAMP(3) NULL": ("0", "'2024-10-27 02:30:00.5'"),
    "TIME(1)": ("'-838:59:59'", "NULL"),
    "CHAR(5) CHARSET latin1": ("' é€ '", "''"),
    "VARCHAR(5) CHARSET gbk": ("'中文 '", "'a\\0b'"),
    "VARCHAR(5) CHARSET utf16": ("'🌲'", "'x'"),
    "MEDIUMTEXT CHARSET utf8mb4": ("REPEAT('é🌲', 90000)", "''"),
    "BINARY(3)": ("''", "x'200020'"),
    "BLOB": ("x'00ff'", "NULL"),
    "SET('a', 'b', 'é') CHARSET latin1": ("7", "0"),
    "ENUM('🌲', '🌳', '7') CHARSET utf8mb4 COLLATE utf8mb4_bin": ("1", "2"),
    "JSON": ("""'{"b": [1.0, null], "a": "é"}'""", "'null'"),
    "POINT": ("POINT(1, 2)", "NULL"),
}


def test_an_import_has_the_types_and_values_of_the_target(my, pg, cdc):
    values = VALUES
    if my.server.is_mariadb:
        values = values | {"UUID": ("'123e4567-e89b-12d3-a456-426614174000'", "NULL"), "INET6": ("'::1'", "NULL")}
    definitions = ", ".join(f"C{number} {kind}" for number, kind in enumerate(values))
    rows = ", ".join(f"({n}, {', '.join(row)})" for n, row in enumerate(zip(*values.values(), strict=True)))
    my.execute(f"""
        SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id INT PRIMARY KEY, {definitions});
        INSERT INTO t VALUES {rows}; CREATE VIEW v AS SELECT * FROM t""")
    target = cdc.follow("t")
    import_schema(my, pg, "src")
    compare.assert_rows_equal(my, "t", pg, "f.t")
    for name in ("f.t", "f.v"):
        assert columns(pg, name) == columns(pg, target)
        assert pg.rows(f"SELECT r::text FROM {name} r ORDER BY id") == pg.rows(
            f"SELECT r::text FROM {target} r ORDER BY id"
        )


@pytest.mark.one_server
def test_an_import_follows_the_mirror(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, Paid BOOL, state ENUM('new', 'done'), at DATETIME, SSN INT);
        INSERT INTO t VALUES (1, 1, 'done', '2024-07-01 12:00', 7), (2, 0, 'new', '2024-01-01', 8);
        CREATE VIEW v AS SELECT id, ssn FROM t; CREATE TABLE other (id INT PRIMARY KEY, ssn INT)""")
    pg.execute("""
        CREATE TYPE state AS ENUM ('new', 'done');
        CREATE TABLE own (id bigint PRIMARY KEY, "Paid" boolean, state state, at timestamptz)""")
    cdc.follow("t", target="own", time_zone="America/New_York", exclude_columns=["ssn"])
    import_schema(my, pg, "src")
    assert columns(pg, "f.t") == columns(pg, "own")
    assert pg.rows("TABLE f.t") == pg.rows("TABLE own ORDER BY id")
    assert (columns(pg, "f.v"), len(columns(pg, "f.other"))) == ([("id", "integer")], 2)
    for condition in ("state = 'done'", "at = '2024-07-01 16:00+00'", "at >= '2024-07-01 16:00+00'", '"Paid"'):
        assert pg.column(f"SELECT id FROM f.t WHERE {condition} LIMIT 1") == [1]
    with refused("42809", "cannot write to foreign table f.other", "another target"):
        cdc.add_table("other", target="f.other")


def test_an_import_has_the_native_types_of_the_target(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, paid BOOL, flag BIT(1), state ENUM('new', 'done'), tags SET('a', 'b'),
                        doc JSON, name VARCHAR(9), at DATETIME, ref BINARY(16)) CHARSET utf8mb4;
        INSERT INTO t VALUES
          (1, 1, 0, 'done', 'a,b', '{"b": 1.0, "a": []}', 'Ann', '2024-03-31 02:30', 'sixteen bytes...'),
          (2, 0, 1, 'new', '', 'null', 'Bob', NULL, NULL)""")
    target = cdc.follow("t", types="native", time_zone="Europe/Berlin", casts='{"binary(16)": "uuid"}')
    import_schema(my, pg, "src")
    assert columns(pg, "f.t") == columns(pg, target)
    assert pg.rows("TABLE f.t") == pg.rows(f"TABLE {target} ORDER BY id")
    for condition in (
        "name = 'ANN'",
        "state > 'new'",
        "NOT flag",
        "'b' = ANY (tags)",
        f"ref IN (SELECT ref FROM {target})",
    ):
        assert pg.column(f"SELECT id FROM f.t WHERE {condition} LIMIT 2") == [1]


def tables(pg, schema):
    return sorted(pg.column("SELECT relname FROM pg_class WHERE relnamespace = %s::regnamespace", [schema]))


def test_an_import_chooses_and_names_its_tables(my, pg):
    long = "x" * 63
    my.execute(f"""
        CREATE TABLE Orders (ID INT, xmin INT, `a``b'"c\\` INT, {long}1 INT, {long}2 INT);
        INSERT INTO Orders VALUES (1, 2, 3, 4, 5);
        CREATE TABLE Items (id INT); CREATE TABLE items (id INT); INSERT INTO Items VALUES (1);
        CREATE TABLE `it's "odd"; --` (`größe` INT); INSERT INTO `it's "odd"; --` VALUES (7);
        CREATE VIEW sums AS SELECT COUNT(*), SUM(id) / 3 AS third, NULL AS nothing, 'x' AS word, AVG(1e0 * id) AS mean,
                                   NOW(3) > 0 AS yes FROM Orders;
        CREATE TABLE gone (id INT); CREATE VIEW broken AS SELECT * FROM gone; DROP TABLE gone""")
    create_server(my, pg)
    import_schema(my, pg)
    assert tables(pg, "f") == ['it\'s "odd"; --', "items", "items_2", "orders", "sums"]
    assert [notice for notice in pg.notices if notice.startswith(f"skipping {my.name}.broken: ")]
    assert [name for name, _ in columns(pg, "f.orders")] == ["id", "xmin_", "a`b'\"c\\", long, long[:61] + "_2"]
    assert pg.rows("TABLE f.orders") == [(1, 2, 3, 4, 5)]
    assert (pg.rows("TABLE f.items"), pg.rows("TABLE f.items_2")) == ([], [(1,)])
    assert pg.value('SELECT größe FROM f."it\'s ""odd""; --"') == 7
    assert pg.value("SELECT s::text FROM f.sums s WHERE word = 'x' AND third = 0.3333") == "(1,0.3333,,x,1,1)"

    import_schema(my, pg, only='LIMIT TO (Orders, "Items", missing)', schema="limited")
    assert tables(pg, "limited") == ["items_2", "orders"]
    assert f"MySQL shows no table `{my.name}`.`missing`" in pg.notices
    import_schema(
        my, pg, only='EXCEPT ("Orders", items, broken, sums)', schema="rest", options="OPTIONS (lowercase 'off')"
    )
    assert tables(pg, "rest") == ["Items", 'it\'s "odd"; --']
    pg.execute(f'IMPORT FOREIGN SCHEMA "{my.name.upper()}" LIMIT TO (sums) FROM SERVER shop INTO rest')
    assert pg.value("SELECT word FROM rest.sums") == "x"

    with refused("HV000", "MySQL error 1356", ""):
        import_schema(my, pg, only="LIMIT TO (broken)", schema="g")
    with refused("HV00Q", "MySQL shows no database `missing`", "GRANT SELECT"):
        pg.execute("IMPORT FOREIGN SCHEMA missing FROM SERVER shop INTO g")
    with refused("HV00D", 'invalid option "colour"', "lowercase"):
        import_schema(my, pg, schema="h", options="OPTIONS (colour 'red')")


@pytest.mark.one_server
def test_a_table_of_ones_own(my, pg):
    my.execute("""
        SET sql_mode = '';
        CREATE TABLE orders (id INT PRIMARY KEY, Total DECIMAL(8,2), paid BOOL, at DATETIME, note TEXT);
        INSERT INTO orders VALUES (1, 9.95, 1, '2024-01-02 03:04:05', 'x'), (2, NULL, 0, 0, 'y')""")
    create_server(my, pg)
    options = f"SERVER shop OPTIONS (database '{my.name}', table 'orders')"
    pg.execute(f"""
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE FOREIGN TABLE o (total numeric, dropped int, nr positive OPTIONS (column_name 'ID'), paid boolean,
                                at timestamptz NOT NULL) {options};
        ALTER FOREIGN TABLE o DROP dropped""")
    assert pg.column("SELECT o::text FROM o") == ['(9.95,1,t,"2024-01-02 12:04:05+09")', "(,2,f,-infinity)"]
    assert remote_sql(pg, "SELECT total FROM o WHERE paid AND nr > 0") == (
        f"SELECT `Total`, `id`, `paid` FROM `{my.name}`.`orders` WHERE `paid` <> 0 AND `id` > 0"
    )
    assert remote_sql(pg, "SELECT count(*) FROM o") == f"SELECT 1 FROM `{my.name}`.`orders`"
    pg.execute(f"CREATE SCHEMA {my.name}; CREATE FOREIGN TABLE {my.name}.orders (id text) SERVER shop")
    assert pg.column(f"TABLE {my.name}.orders") == ["1", "2"]

    pg.execute(f"CREATE FOREIGN TABLE bad (id int, total int, paid date, missing int) {options}")
    assert pg.column("SELECT id FROM bad") == [1, 2]
    with refused("22000", 'column "total" cannot take a value', ""):
        pg.execute("SELECT total FROM bad")
    with refused("42804", 'column "paid" is of type date', "smallint"):
        pg.execute("SELECT paid FROM bad")
    with refused("42703", "has no column `missing`", "column_name"):
        pg.execute("SELECT missing FROM bad")
    pg.execute("ALTER FOREIGN TABLE bad OPTIONS (SET \"table\" 'Orders')")
    with refused("42P01", f"MySQL has no table `{my.name}`.`Orders`", '"database" and "table"'):
        pg.execute("SELECT id FROM bad")
    for change, sqlstate, hint in [
        ("OPTIONS (ADD host 'x')", "HV00D", "database, table"),
        ("OPTIONS (SET database ' ')", "22023", "not be empty"),
        ("OPTIONS (ADD dbname 'x')", "42710", "only one"),
        ("ALTER id OPTIONS (ADD name 'x')", "HV00D", "column_name"),
    ]:
        with refused(sqlstate, "option", hint):
            pg.execute(f"ALTER FOREIGN TABLE bad {change}")

    for write in ("INSERT INTO o (nr) VALUES (3)", "UPDATE o SET nr = 3", "DELETE FROM o"):
        with refused("0A000", 'cannot .* foreign table "o"', "on MySQL"):
            pg.execute(write)
    for write in ("TRUNCATE o", "COPY o FROM '/dev/null'"):
        with refused("0A000", 'cannot .* foreign table "o"', ""):
            pg.execute(write)
    assert my.value("SELECT COUNT(*) FROM orders") == 2


@pytest.fixture
def clerk(my):
    """A MySQL account with no privilege."""
    my.execute("CREATE USER clerk@'%' IDENTIFIED BY 'pw'")
    yield "OPTIONS (user 'clerk', password 'pw')"
    my.execute("DROP USER clerk@'%'")


def test_each_role_reads_by_its_own_user_mapping(my, pg, clerk):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, secret INT); INSERT INTO t VALUES (1, 2, 3)")
    my.execute("CREATE TABLE other (id INT); GRANT SELECT (v), INSERT (id) ON t TO clerk@'%'")
    create_server(my, pg)
    import_schema(my, pg)
    pg.execute("""
        CREATE ROLE alice LOGIN; GRANT ALL ON SCHEMA f TO alice;
        CREATE VIEW f.shown AS SELECT secret FROM f.t; GRANT SELECT ON f.shown TO alice""")
    alice = pg.session("alice")
    assert alice.value("TABLE f.shown") == 3
    with refused("42501", "permission denied for foreign table t", ""):
        alice.execute("TABLE f.t")
    pg.execute("GRANT SELECT ON f.t, f.other TO alice")
    with refused("42704", "has no user mapping for alice", "CREATE USER MAPPING"):
        alice.execute("TABLE f.t")
    pg.execute("CREATE USER MAPPING FOR alice SERVER shop OPTIONS (user 'clerk')")
    with refused("2F003", "password is required", "password"):
        alice.execute("TABLE f.t")
    pg.execute(f"DROP USER MAPPING FOR alice SERVER shop; CREATE USER MAPPING FOR alice SERVER shop {clerk}")
    assert alice.value("SELECT v FROM f.t WHERE v = 2") == 2
    with refused("42501", "may not read table", "GRANT SELECT") as error:
        alice.execute("TABLE f.other")
    my.execute(statement_in(error.hint))
    assert alice.rows("TABLE f.other") == []

    # Neither a cached plan nor a connection that the transaction has kept lends its account to another role.
    pg.execute("PREPARE secret AS SELECT secret FROM f.t; BEGIN; EXECUTE secret; SET LOCAL ROLE alice")
    with refused("42703", "has no column `secret`", ""):
        pg.execute("EXECUTE secret")
    pg.execute("ROLLBACK; GRANT USAGE ON FOREIGN SERVER shop TO alice; CREATE SCHEMA own AUTHORIZATION alice")
    alice.execute(f"IMPORT FOREIGN SCHEMA {my.name} LIMIT TO (t) FROM SERVER shop INTO own")
    assert alice.dicts("TABLE own.t") == [{"v": 2}]
    pg.execute("REVOKE USAGE ON FOREIGN SERVER shop FROM alice")
    with refused("42501", "permission denied for foreign server shop", "GRANT USAGE"):
        alice.execute("TABLE own.t")

    pg.execute(f"ALTER SERVER shop OPTIONS (DROP host, DROP port, ADD socket '{my.server.socket}')")
    with refused("42501", "names a file or socket", "host and port"):
        alice.execute("SELECT v FROM f.t")


@pytest.mark.one_server
def test_foreign_tables_outlast_a_dump_and_their_source(my, pg, cdc, tmp_path):
    my.execute("CREATE TABLE t (ID INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    cdc.add_source()
    import_schema(my, pg, "src")
    pg.execute("CREATE VIEW v AS TABLE f.t")
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", pg.dsn])
    restored = pg.server.create_database(extension=False)
    run([program("pg_restore"), "--exit-on-error", "--dbname", restored.dsn, tmp_path / "dump"])
    assert restored.value("TABLE v") == 1

    cdc.call("remove_source", "src")
    assert 'server "src" stays, since it has foreign tables' in pg.notices
    assert pg.value("TABLE v") == 1
    with refused("2BP01", "cannot drop server src", "CASCADE"):
        pg.execute("DROP SERVER src")
    pg.execute("DROP SERVER src CASCADE")
    assert tables(pg, "f") == []


@pytest.mark.one_server
def test_the_database_must_be_in_utf8(my, pg_server):
    latin = pg_server.create_database(options="ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    create_server(my, latin)
    with refused("0A000", "needs a database in UTF8", "CREATE DATABASE"):
        import_schema(my, latin)


@pytest.mark.one_server
def test_the_sql_of_the_page_runs(my, pg, cdc):
    my.execute("CREATE TABLE orders (id INT PRIMARY KEY, total DECIMAL(8,2)); INSERT INTO orders VALUES (41, 1)")
    cdc.source = "shop"
    cdc.follow("orders", target="shop.orders")
    cdc.pause()
    my.execute("INSERT INTO orders VALUES (42, 2)")
    page = (REPOSITORY / "docs/foreign-tables.md").read_text()
    page = re.sub(r"(?<=SCHEMA )shop|(?<=database ')shop|(?<=FROM `)shop", my.name, page)
    results = []
    for statement in "".join(re.findall(r"```sql\n(.*?)```", page, re.DOTALL)).splitlines():
        cursor = pg.connection.execute(statement)
        results += [cursor.fetchall()] if cursor.description else []
    difference, plan = results
    assert difference == [(42, 2)]
    assert "```text\n" + "".join(f"{line}\n" for (line,) in plan) + "```" in page
    assert pg.rows("TABLE o") == [(41, 1), (42, 2)]
