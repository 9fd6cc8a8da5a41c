"""Foreign keys that are added and dropped at the moment that their parents change, or before the worker looks."""

import itertools

import pytest
from harness.background import Repeat

# Which repairs are needed depends on timing.
pytestmark = [pytest.mark.resyncs, pytest.mark.refetches]

ADD = "ALTER TABLE c ADD CONSTRAINT k FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE"
DROP = "ALTER TABLE c DROP FOREIGN KEY k"
racing_servers = pytest.mark.servers("mariadb", "mysql57")


def create(my, rows=3):
    my.execute(f"""
        CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY, p INT, KEY (p));
        CREATE TABLE g (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);
        INSERT INTO p VALUES {", ".join(f"({n})" for n in range(rows))};
        INSERT INTO c SELECT id, id FROM p; INSERT INTO g SELECT id, id FROM c""")


def same_second(my, *sessions):
    """Stops the sessions' clocks, so that what they do overlaps as far as the binlog can tell."""
    now = my.value("SELECT UNIX_TIMESTAMP()")
    for session in (my, *sessions):
        session.execute(f"SET timestamp = {now}")


@racing_servers
@pytest.mark.parametrize("on_delete", ["hard", "soft"])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_key_that_had_gone_before_its_drop_was_logged(my, pg, cdc, on_delete, restarts):
    create(my)
    my.execute(ADD)
    cdc.add_table("c", on_delete=on_delete)
    cdc.follow("g", on_delete=on_delete)
    with my.session() as other:
        same_second(my, other)
        my.execute(f"SET sql_log_bin = 0; {DROP}")
        other.execute("DELETE FROM p WHERE id = 1")
    if restarts:
        cdc.wait()
        pg.server.crash()
    my.execute(f"SET foreign_key_checks = 0; {ADD}; SET sql_log_bin = 1; {DROP}")
    cdc.assert_equal()
    assert restarts or cdc.events("resync") == []


@racing_servers
@pytest.mark.parametrize("restarts", [False, True])
def test_a_key_that_was_in_force_before_it_was_logged(my, pg, cdc, restarts):
    create(my)
    cdc.add_table("c")
    cdc.follow("g")
    with my.session() as other:
        same_second(my, other)
        my.execute(f"SET sql_log_bin = 0; {ADD}")
        other.execute("DELETE FROM p WHERE id = 1")
    if restarts:
        cdc.wait()
        pg.server.crash()
    my.execute(f"{DROP}; SET sql_log_bin = 1; {ADD}")
    cdc.assert_equal()


@racing_servers
def test_a_key_that_is_added_while_a_delete_is_not_yet_committed(my, cdc):
    create(my)
    cdc.add_database()
    cdc.wait()
    with my.session() as other:
        other.execute("BEGIN; DELETE FROM p WHERE id = 1")
        # As if the ALTER had begun before the DELETE, and had taken that long to build an index.
        my.execute(f"SET foreign_key_checks = 0, timestamp = UNIX_TIMESTAMP() - 5; {ADD}")
        cdc.pause()
        other.execute("COMMIT")
    cdc.resume()
    assert my.value("SELECT count(*) FROM g") == 3
    cdc.assert_equal()


@racing_servers
def test_a_key_comes_and_goes_under_deletes(my, cdc):
    create(my, rows=5000)
    cdc.add_database()
    cdc.wait()
    ids = itertools.count()
    my.execute("SET foreign_key_checks = 0")
    with my.session() as other, Repeat(lambda: other.execute(f"DELETE FROM p WHERE id = {next(ids)}"), pause=0) as load:
        for statement in [ADD, DROP] * 8:
            load.advance(1)
            my.execute(statement)
    cdc.assert_equal()


def test_keys_with_no_cascade_near_them_come_and_go_without_a_resync(my, cdc):
    create(my)
    cdc.add_database()
    cdc.wait()
    for statements in [f"INSERT INTO p VALUES (9); {ADD}", DROP, ADD, f"DELETE FROM p WHERE id = 1; {DROP}"]:
        my.execute(statements)
        cdc.assert_equal()
    assert cdc.events("resync") == []


@pytest.mark.parametrize(
    "ending",
    [
        "ALTER TABLE m DROP FOREIGN KEY up",
        "ALTER TABLE c DROP FOREIGN KEY k; DROP TABLE m",
        "SET foreign_key_checks = 0; DROP TABLE m",
    ],
)
def test_an_unmapped_table_closes_a_cycle_while_paused(my, cdc, ending):
    my.execute("""
        CREATE TABLE c (id INT PRIMARY KEY, m INT);
        CREATE TABLE m (id INT PRIMARY KEY, c INT, CONSTRAINT up FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);
        INSERT INTO c VALUES (1, NULL), (2, 1), (3, NULL); INSERT INTO m VALUES (1, 1)""")
    cdc.follow("c")
    cdc.pause()
    my.execute(f"""
        ALTER TABLE c ADD CONSTRAINT k FOREIGN KEY (m) REFERENCES m (id) ON DELETE CASCADE;
        DELETE FROM c WHERE id = 1; {ending}""")
    cdc.resume()
    assert my.rows("SELECT id FROM c") == [(3,)]
    cdc.assert_equal()
