"""Accounts with grants by column only, to which the server refuses SHOW CREATE TABLE."""

import psycopg
import pytest
from harness.refusals import statement_in


@pytest.fixture
def user(my, cdc):
    """The account of the source, which begins with the replication privileges alone."""
    name = f"cols_{my.name}"
    my.execute(f"CREATE USER {name} IDENTIFIED BY 'pw'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {name}")
    cdc.add_source(my.server.url(user=name, password="pw"))
    yield name
    my.execute(f"DROP USER {name}")


def assert_same(cdc, target, columns, table="t"):
    cdc.wait()
    expected = [tuple(row) for row in cdc.my.rows(f"SELECT {columns} FROM {table} ORDER BY 1")]
    assert cdc.pg.rows(f"SELECT {columns} FROM {target} ORDER BY 1") == expected


def resyncs(cdc):
    return cdc.pg.value("SELECT count(*) FROM mysql_cdc.events WHERE kind = 'resync'")


def refusal_of(cdc, table, match, **options):
    """Returns the GRANT that the hint names."""
    with pytest.raises(psycopg.Error, match=match) as refusal:
        cdc.add_table(table, **options)
    return statement_in(refusal.value.diag.message_hint)


@pytest.mark.refetches
def test_grants_on_every_column(my, cdc, user):
    my.execute(f"""
        CREATE TABLE t (
            id INT UNSIGNED AUTO_INCREMENT, name VARCHAR(20) CHARSET latin1 NOT NULL DEFAULT 'x', e ENUM('a''b', 'c'),
            b VARBINARY(4) DEFAULT 0x00ff, d DECIMAL(6, 2), at DATETIME(3), j JSON, g INT AS (d * 2) STORED, x TEXT,
            PRIMARY KEY (id, name(5)), UNIQUE (at), FULLTEXT (x)) CHARSET utf8mb4;
        INSERT INTO t (name, e, d, j) VALUES ('é', 'a''b', 1.5, '[1]');
        GRANT SELECT (id, name, e, b, d, at, j, g, x) ON t TO {user}""")
    cdc.follow("t")
    my.execute("""
        INSERT INTO t (e, at) VALUES ('c', '2030-01-02 03:04:05.678'); UPDATE t SET d = 2;
        SET binlog_row_image = MINIMAL; INSERT INTO t (name, x) VALUES ('n', 'y'); DELETE FROM t WHERE id = 1""")
    cdc.assert_equal()
    assert resyncs(cdc) == 0


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
@pytest.mark.parametrize("key", ["PRIMARY KEY", "NOT NULL UNIQUE"])
@pytest.mark.refetches
def test_denied_columns_are_skipped(my, cdc, user, image, key):
    my.execute(f"""
        CREATE TABLE t (a BLOB, id INT {key}, b DECIMAL(9, 2), c JSON, name VARCHAR(9), d DATETIME(4), n INT,
                        e CHAR(3));
        INSERT INTO t (id, name) VALUES (1, 'one'), (2, 'two'); GRANT SELECT (id, name, n) ON t TO {user}""")
    target = cdc.follow("t", query="SELECT id, name, n FROM t")
    my.execute(f"""
        SET binlog_row_image = {image};
        INSERT INTO t VALUES ('a', 3, 1.5, '[1]', 'three', NOW(), 3, 'e');
        UPDATE t SET a = 'b', n = 7 WHERE id = 1; UPDATE t SET e = 'f'; DELETE FROM t WHERE id = 2""")
    assert_same(cdc, target, "id, name, n")
    assert resyncs(cdc) == 0
    assert cdc.select("verify", target) == []


@pytest.mark.resyncs
def test_ddl_moves_the_granted_columns(my, cdc, user):
    my.execute(f"CREATE TABLE t (id INT PRIMARY KEY, a INT, n INT, z INT); GRANT SELECT (id, n) ON t TO {user}")
    target = cdc.follow("t", query="SELECT id, n FROM t")
    for number, change in enumerate(["MODIFY a INT AFTER n", "ADD b INT DEFAULT 8 FIRST", "DROP z"]):
        my.execute(f"ALTER TABLE t {change}; INSERT INTO t (id, a, n) VALUES ({number}, -1, {number})")
        assert_same(cdc, target, "id, n")
    my.execute("INSERT INTO t (id, n) VALUES (7, 7)")
    cdc.wait()
    my.execute("SET sql_log_bin = 0; ALTER TABLE t ADD c INT DEFAULT 9 AFTER id; SET sql_log_bin = 1")
    my.execute("INSERT INTO t (id, n) VALUES (8, 8)")
    assert_same(cdc, target, "id, n")


@pytest.mark.parametrize("query", [None, "SELECT * FROM t", "SELECT id, secret FROM t"])
@pytest.mark.resyncs
def test_a_mapping_that_needs_a_denied_column_is_refused(my, cdc, user, query):
    my.execute(f"""
        CREATE TABLE t (id INT PRIMARY KEY, secret INT); INSERT INTO t VALUES (1, 2);
        GRANT SELECT (id) ON t TO {user}""")
    ids = cdc.follow("t", target=f"{my.name}.ids", query="SELECT id FROM t")
    options = {"query": query} if query else {}
    my.execute(refusal_of(cdc, "t", "may not read all columns", **options))
    target = cdc.follow("t", **options)
    my.execute("INSERT INTO t VALUES (3, 4)")
    assert_same(cdc, target, "id, secret")
    assert_same(cdc, ids, "id")


def test_an_added_column_fails_a_whole_table_until_it_is_granted(my, cdc, user):
    my.execute(f"CREATE TABLE t (id INT PRIMARY KEY); GRANT SELECT (id) ON t TO {user}")
    target = cdc.follow("t")
    my.execute("ALTER TABLE t ADD n INT; INSERT INTO t VALUES (1, 1)")
    cdc.poll(lambda: cdc.table_status("t")["state"], "failed")
    assert "GRANT SELECT" in cdc.table_status("t")["last_error"]
    my.execute(f"GRANT SELECT (n) ON t TO {user}")
    cdc.call("resync", target)
    cdc.assert_equal()


@pytest.mark.parametrize("key", ["PRIMARY KEY (h)", "PRIMARY KEY (n, h)", "UNIQUE (n, h)"])
def test_a_denied_key_is_refused(my, cdc, user, key):
    my.execute(f"CREATE TABLE t (n INT NOT NULL, h INT NOT NULL, {key}); GRANT SELECT (n) ON t TO {user}")
    assert refusal_of(cdc, "t", "columns of the key", query="SELECT n FROM t").startswith("GRANT SELECT")


@pytest.mark.resyncs
def test_cascades_reach_the_table(my, cdc, user):
    actions = "ON DELETE CASCADE ON UPDATE CASCADE"
    my.execute(f"""
        CREATE TABLE top (id INT PRIMARY KEY);
        CREATE TABLE middle (id INT PRIMARY KEY, h INT, p INT, FOREIGN KEY (p) REFERENCES top (id) {actions});
        CREATE TABLE t (id INT PRIMARY KEY, h INT, p INT NOT NULL, FOREIGN KEY (p) REFERENCES middle (id) {actions});
        CREATE TABLE tree (id INT PRIMARY KEY, p INT NOT NULL, FOREIGN KEY (p) REFERENCES tree (id) ON DELETE CASCADE);
        INSERT INTO top VALUES (1), (2); INSERT INTO middle VALUES (1, 0, 1), (2, 0, 2), (3, 0, 2);
        INSERT INTO t VALUES (1, 0, 1), (2, 0, 2), (3, 0, 3), (4, 0, 2); INSERT INTO tree VALUES (1, 1), (2, 1), (3, 2);
        GRANT SELECT (id) ON top TO {user}; GRANT SELECT (id, p) ON middle TO {user};
        GRANT SELECT (id, p) ON t TO {user}; GRANT SELECT (id, p) ON tree TO {user}""")
    target = cdc.follow("t", query="SELECT id, p FROM t")
    tree = cdc.follow("tree")
    for statement in [
        "DELETE FROM top WHERE id = 1",
        "UPDATE middle SET id = 5 WHERE id = 2",
        "XA START 'c'; DELETE FROM middle WHERE id = 3; XA END 'c'; XA PREPARE 'c'; XA COMMIT 'c'",
        "DELETE t, middle FROM t STRAIGHT_JOIN middle WHERE t.id = 4 AND middle.id = 5",
    ]:
        my.execute(statement)
        assert_same(cdc, target, "id, p")
    my.execute("DELETE FROM tree WHERE id = 2")
    assert_same(cdc, tree, "id, p", "tree")


@pytest.mark.servers("mariadb", "mariadb118")
@pytest.mark.resyncs
def test_a_null_that_cascades_with_no_table_map(my, cdc, user):
    my.execute(f"""
        CREATE TABLE top (id INT PRIMARY KEY);
        CREATE TABLE middle (h INT, p INT, KEY (h, p), FOREIGN KEY (p) REFERENCES top (id) ON DELETE SET NULL);
        CREATE TABLE t (id INT PRIMARY KEY, h INT, p INT,
                        FOREIGN KEY (h, p) REFERENCES middle (h, p) ON UPDATE CASCADE);
        INSERT INTO top VALUES (1); INSERT INTO middle VALUES (0, 1); INSERT INTO t VALUES (1, 0, 1);
        GRANT SELECT (id, p) ON t TO {user}""")
    target = cdc.follow("t", query="SELECT id, p FROM t")
    my.execute("DELETE FROM top")
    cdc.wait()
    assert cdc.pg.rows(f"SELECT id, p FROM {target}") == [(1, None)]


@pytest.mark.servers("mariadb", "mariadb118")
@pytest.mark.refetches
def test_a_replace_by_a_denied_unique_key(my, cdc, user):
    my.execute(f"""
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, h INT UNIQUE, n INT DEFAULT 0);
        INSERT INTO t VALUES (1, 1, 5);
        GRANT SELECT (id, n) ON t TO {user}""")
    target = cdc.follow("t", query="SELECT id, n FROM t")
    my.execute("SET binlog_row_image = MINIMAL; REPLACE INTO t (id, h) VALUES (2, 1)")
    assert_same(cdc, target, "id, n")


@pytest.mark.servers("mariadb", "mariadb118")
@pytest.mark.resyncs
def test_a_minimal_image_that_has_only_a_denied_unique_key(my, cdc, user):
    my.execute(f"""
        CREATE TABLE t (h INT NOT NULL UNIQUE, n INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, NULL);
        GRANT SELECT (n) ON t TO {user}""")
    target = cdc.follow("t", query="SELECT n FROM t")
    my.execute("SET binlog_row_image = MINIMAL; DELETE FROM t WHERE h = 1; UPDATE t SET n = 7 WHERE h = 3")
    assert_same(cdc, target, "n")


def test_a_denied_column_that_a_cascade_refers_to_is_refused(my, cdc, user):
    my.execute(f"""
        CREATE TABLE parent (id INT PRIMARY KEY, code INT UNIQUE);
        CREATE TABLE t (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES parent (code) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1, 5); INSERT INTO t VALUES (1, 5);
        GRANT SELECT (id) ON parent TO {user}; GRANT SELECT ON t TO {user}""")
    my.execute(refusal_of(cdc, "t", "column `code`"))
    cdc.follow("t")
    my.execute("DELETE FROM parent")
    cdc.assert_equal()


@pytest.mark.servers("mysql57", "mysql80", "mysql84", "mysql96")
@pytest.mark.parametrize("granted", ["id", "id, a", "id, b"])
def test_a_denied_column_of_a_cascading_key_is_refused(my, cdc, user, granted):
    my.execute(f"""
        CREATE TABLE parent (a INT, b INT, PRIMARY KEY (a, b));
        CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT,
                        FOREIGN KEY (a, b) REFERENCES parent (a, b) ON DELETE CASCADE);
        GRANT SELECT ON parent TO {user}; GRANT SELECT ({granted}) ON t TO {user}""")
    assert refusal_of(cdc, "t", "foreign key|not its definition", query="SELECT id FROM t").startswith("GRANT")
