"""snapshot => false: mappings that begin at the source's position, with no copy."""

import pytest
from harness.refusals import refused


def test_changes_are_applied_from_start_from(cdc, my, pg):
    my.execute("""
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
        INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 1)""")
    start = my.server.binlog_position()
    my.execute("""
        INSERT INTO c VALUES (2, 1), (3, 2); DELETE FROM p WHERE id = 2;
        CREATE TABLE young (id INT PRIMARY KEY); ALTER TABLE young ADD n INT FIRST; INSERT INTO young VALUES (5, 6)""")
    cdc.add_source(start_from=start)
    with pg.connection.transaction():
        child, young = (cdc.add_table(table, snapshot=False) for table in ("c", "young"))
    cdc.wait()
    assert pg.rows(f"SELECT * FROM {child}") == [(2, 1)]
    assert pg.rows(f"SELECT n, id FROM {young}") == [(5, 6)]
    assert pg.notices == []

    parent = cdc.add_table("p", snapshot=False)
    assert "the source has moved past start_from" in pg.notices[0]
    my.execute("INSERT INTO p VALUES (3)")
    cdc.wait()
    assert pg.column(f"SELECT id FROM {parent}") == [3]


def test_changes_of_indexes_alone_are_followed(cdc, my, pg):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, KEY old (b)); INSERT INTO t VALUES (0, 0, 0)")
    cdc.add_source(start_from=my.server.binlog_position())
    my.execute("""
        INSERT INTO t VALUES (1, 10, 20); CREATE INDEX passing ON t (a, b); ALTER TABLE t ADD UNIQUE (a), DROP KEY old;
        INSERT INTO t VALUES (2, 11, 21); DROP INDEX passing ON t; ALTER TABLE t RENAME INDEX a TO z, COMMENT 'x'""")
    target = cdc.follow("t", snapshot=False)
    my.execute("DROP INDEX z ON t; UPDATE t SET a = 10 WHERE id = 2")
    cdc.wait()
    assert pg.rows(f"SELECT * FROM {target} ORDER BY id") == [(1, 10, 20), (2, 10, 21)]
    assert cdc.events("resync") == []


@pytest.mark.one_server
@pytest.mark.parametrize(
    ("key", "ddl"),
    [("", "ADD UNIQUE (a)"), (", UNIQUE k (a)", "DROP KEY k"), (", PRIMARY KEY (a)", "DROP PRIMARY KEY, ADD KEY (b)")],
)
def test_an_index_that_changes_the_key_is_refused(cdc, my, key, ddl):
    my.execute(f"CREATE TABLE t (a INT NOT NULL, b INT NOT NULL{key})")
    cdc.add_source(start_from=my.server.binlog_position())
    my.execute(f"INSERT INTO t VALUES (1, 1); ALTER TABLE t {ddl}")
    with refused("55000", "definition of .* has changed", "snapshot => true"):
        cdc.add_table("t", snapshot=False)


@pytest.mark.one_server
def test_no_change_is_passed_over_for_the_rows_of_an_adopted_target(cdc, my, pg):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1)")
    pg.execute("""
        CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1);
        CREATE TABLE u (id integer PRIMARY KEY, n integer); INSERT INTO u VALUES (1)""")
    cdc.add_source(start_from=my.server.binlog_position())
    my.execute("TRUNCATE t; CREATE INDEX k ON t (id); ALTER TABLE u ADD n INT DEFAULT 7")
    with refused("55000", "definition of .* has changed", "snapshot => true"):
        cdc.add_table("u", target="public.u", snapshot=False, adopt=True)
    cdc.follow("t", target="public.t", snapshot=False, adopt=True)
    assert pg.rows("TABLE t") == []


@pytest.mark.one_server
def test_a_write_logged_as_a_statement_is_not_passed_over(cdc, my):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    cdc.add_source(start_from=my.server.binlog_position())
    my.session().execute("SET binlog_format = STATEMENT; INSERT INTO t VALUES (1); ALTER TABLE t ADD n INT")
    with refused("55000", "definition of .* has changed", "snapshot => true"):
        cdc.add_table("t", snapshot=False)


@pytest.mark.parametrize("ddl", ["ALTER TABLE t MODIFY b INT AFTER id", "RENAME TABLE t TO x, u TO t"])
def test_rows_under_another_definition_are_refused(cdc, my, pg, ddl):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); CREATE TABLE u (id INT PRIMARY KEY, b INT, a INT)")
    cdc.add_source(start_from=my.server.binlog_position())
    my.execute(f"INSERT INTO t VALUES (1, 10, 20); {ddl}; INSERT INTO t (id, a, b) VALUES (2, 11, 21)")
    with refused("55000", "definition of .* has changed", "snapshot => true") as error:
        cdc.add_table("t", snapshot=False)

    cdc.call("remove_source", cdc.source)
    cdc.add_source(start_from=error.hint.split("'")[1])
    target = cdc.follow("t", snapshot=False)
    assert pg.rows(f"SELECT id, a, b FROM {target}") == [(2, 11, 21)]
