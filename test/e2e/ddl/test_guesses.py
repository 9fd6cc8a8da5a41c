"""Guesses that need a server of another version, and definitions as version 0.1.0 stored them."""

import pytest
from harness import Cdc

FAMILY = """
    CREATE TABLE p (id VARCHAR(9) PRIMARY KEY) COLLATE {0};
    CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(9), FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE) COLLATE {0}"""


def store_as_before(cdc, pattern, replacement):
    """Pauses the source, and edits its definitions into what the old version would have stored."""
    cdc.pause()
    cdc.pg.execute(
        "UPDATE mysql_cdc.tracked_table SET checked = DEFAULT, definition = regexp_replace(definition, %s, %s, 'g')",
        [pattern, replacement],
    )


@pytest.mark.servers("mariadb")
def test_timestamps_where_the_binlog_may_not_tell_the_setting(new_mysql, pg):
    my = new_mysql("--version=10.6.20-MariaDB").create_database()
    cdc = Cdc(my, pg)
    for setting in ("on", "off"):
        my.execute(f"CREATE TABLE t_{setting} (id INT PRIMARY KEY, a TIMESTAMP NULL)")
        my.execute(f"INSERT INTO t_{setting} VALUES (1, NULL)")
        cdc.follow(f"t_{setting}")
    cdc.pause()
    for setting in ("on", "off"):
        my.execute(f"SET explicit_defaults_for_timestamp = {setting}, sql_mode = ''")
        my.execute(f"ALTER TABLE t_{setting} ADD b TIMESTAMP; ALTER TABLE t_{setting} RENAME COLUMN b TO c")
    cdc.resume()
    cdc.assert_equal()
    assert cdc.events("resync") == []


@pytest.mark.servers("mariadb")
@pytest.mark.refetches
@pytest.mark.resyncs
def test_foreign_keys_that_have_other_names_than_expected(new_mysql, pg):
    """The server claims a version that numbers its keys 1, 2, ..., and does not."""
    my = new_mysql("--version=12.1.2-MariaDB").create_database()
    cdc = Cdc(my, pg)
    my.execute("CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2)")
    for table in ("prompt", "late"):
        my.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, p INT); INSERT INTO {table} VALUES (1, 1), (2, 2)")
        cdc.follow(table)
    add = "ADD FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE"
    my.execute(f"ALTER TABLE prompt {add}")
    cdc.wait()
    cdc.pause()
    my.execute(f"ALTER TABLE late {add}; DELETE FROM p WHERE id = 1")
    for table in ("prompt", "late"):
        my.execute(f"ALTER TABLE {table} DROP CONSTRAINT {table}_ibfk_1")
    my.execute("DELETE FROM p")
    cdc.resume()
    cdc.assert_equal()
    assert {event["target"] for event in cdc.events("resync")} == {cdc.table_status("late")["target"]}


def test_old_definitions_get_their_collations_without_a_resync(my, cdc):
    my.execute(FAMILY.format("utf8mb4_general_ci"))
    my.execute("INSERT INTO p VALUES ('Maße'), ('Masse'); INSERT INTO c VALUES (1, 'Maße'), (2, 'Masse')")
    cdc.follow("c")
    store_as_before(cdc, " COLLATE '[^']*'", "")
    my.execute("DELETE FROM p WHERE id = 'Masse'; ALTER TABLE c ADD s TEXT; RENAME TABLE p TO parent")
    cdc.resume()
    cdc.assert_equal()
    assert cdc.events("resync") == []
    assert cdc.pg.value("SELECT bool_and(checked AND definition LIKE '%general_ci''') FROM mysql_cdc.tracked_table")


@pytest.mark.resyncs
def test_an_old_definition_with_a_wrong_guess_is_read_again(my, cdc):
    my.execute(FAMILY.format("utf8mb4_bin"))
    my.execute("INSERT INTO p VALUES ('a'); INSERT INTO c VALUES (1, 'a')")
    cdc.follow("c")
    store_as_before(cdc, ",\n  CONSTRAINT [^\n]*", "")
    my.execute("DELETE FROM p")
    cdc.resume()
    cdc.assert_equal()
    assert any("wrong guess" in event["message"] for event in cdc.events("resync"))
