"""MySQL accounts with narrow grants: a table that cannot be read fails alone, and only mapped columns are read."""

import pytest
from harness.refusals import statement_in


@pytest.fixture
def user(my, cdc):
    """The account of the source, which begins with the replication privileges alone."""
    name = f"narrow_{my.name}"
    my.execute(f"CREATE USER {name} IDENTIFIED BY 'pw'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {name}")
    my.execute(f"CREATE TABLE other (id INT PRIMARY KEY); GRANT SELECT ON other TO {name}")
    cdc.add_source(my.server.url(user=name, password="pw"))
    cdc.follow("other")
    yield name
    my.execute(f"DROP USER {name}")


def fails_alone(cdc, table):
    """Returns the table's error."""
    cdc.poll(lambda: cdc.table_status(table)["state"], "failed")
    cdc.my.execute("INSERT INTO other VALUES (1)")
    cdc.poll(lambda: cdc.pg.column(f"SELECT id FROM {cdc.my.name}.other"), [1])
    assert cdc.wait_for_state("streaming")["last_error"] is None
    return cdc.table_status(table)["last_error"]


def test_a_revoked_select_fails_its_table_until_resync(my, cdc, user):
    my.execute(f"CREATE TABLE t (id INT PRIMARY KEY); GRANT SELECT ON t TO {user}")
    target = cdc.follow("t")
    my.execute(f"REVOKE SELECT ON t FROM {user}")
    cdc.call("resync", target)
    error = fails_alone(cdc, "t")
    my.execute("ALTER TABLE t ADD n INT; INSERT INTO t VALUES (1, 1)")
    my.execute(statement_in(error))
    cdc.call("resync", target)
    cdc.assert_equal()


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_grants_on_the_columns_that_a_query_uses(my, pg, cdc, user, key):
    my.execute(f"""
        CREATE TABLE t (id INT {key}, secret ENUM('a?', 'b') DEFAULT 'a?', rate FLOAT DEFAULT 1.5, n INT, shown INT)
            CHARSET utf8mb4;
        INSERT INTO t (id, n, shown) VALUES (1, 1, 1), (2, 2, 0);
        GRANT SELECT (id, n, shown) ON t TO {user}""")
    query = "SELECT id, n * 2 AS twice FROM t WHERE shown = 1"
    my.execute(f"GRANT SHOW VIEW ON t TO {user}")
    target = cdc.follow("t", query=query)
    my.execute(f"INSERT INTO t (id, n, shown) VALUES (3, 3, 1); REVOKE SHOW VIEW ON t FROM {user}")
    cdc.wait()
    pg.execute(f"DELETE FROM {target} WHERE id = 1")
    assert len(cdc.select("verify", target)) == 1
    cdc.call("resync", target)
    cdc.wait()
    assert pg.rows(f"SELECT id, twice FROM {target} ORDER BY id") == [(1, 2), (3, 6)]
    assert [row for row in cdc.select("diagnose", "src") if row["status"] == "error"] == []
    if key:
        assert cdc.select("trace_row", target, '{"id": 3}')[0]["in_source"]


def test_a_mapped_column_that_no_grant_covers_fails_the_first_copy(my, cdc, user):
    my.execute(f"CREATE TABLE t (n INT, secret TEXT); GRANT SELECT (n), SHOW VIEW ON t TO {user}")
    cdc.add_table("t")
    assert "1143" in fails_alone(cdc, "t")


@pytest.mark.refetches
@pytest.mark.resyncs
def test_a_new_parent_that_cannot_be_read_fails_its_children(my, cdc, user):
    my.execute(f"""
        CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY, p INT);
        INSERT INTO parent VALUES (1), (2); INSERT INTO t VALUES (1, 1), (2, 2); GRANT SELECT ON t TO {user}""")
    target = cdc.follow("t")
    my.execute("ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE")
    error = fails_alone(cdc, "t")
    cdc.call("resync", target)
    cdc.poll(lambda: cdc.table_status("t")["state"], "failed")

    my.execute(statement_in(error))
    cdc.call("resync", target)
    cdc.wait()
    my.execute("DELETE FROM parent WHERE id = 1")
    cdc.assert_equal()


def test_an_unmapped_table_between_that_cannot_be_copied_fails_its_children(my, cdc, user):
    my.execute(f"""
        CREATE TABLE top (id INT PRIMARY KEY);
        CREATE TABLE middle (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES top (id) ON DELETE CASCADE);
        CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES middle (id) ON DELETE CASCADE);
        INSERT INTO top VALUES (1), (2); INSERT INTO middle VALUES (1, 1), (2, 2); INSERT INTO t VALUES (1, 1), (2, 2);
        GRANT SELECT ON top TO {user}; GRANT SHOW VIEW ON middle TO {user}; GRANT SELECT ON t TO {user}""")
    target = cdc.add_table("t")
    assert "middle" in fails_alone(cdc, "t")
    my.execute(f"GRANT SELECT (id, p) ON middle TO {user}")
    cdc.call("resync", target)
    cdc.wait()
    my.execute("DELETE FROM top WHERE id = 1")
    cdc.assert_equal()


@pytest.mark.servers("mariadb", "mariadb118")
def test_a_discarded_tablespace_fails_its_table(my, cdc, user):
    my.execute(f"CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, UNIQUE (a)); GRANT SELECT ON t TO {user}")
    target = cdc.follow("t")
    my.execute("SET sql_log_bin = 0; ALTER TABLE t DISCARD TABLESPACE; SET sql_log_bin = 1")
    cdc.call("resync", target)
    assert "could not read" in fails_alone(cdc, "t")
