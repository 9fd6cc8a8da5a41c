"""Plays seeded random scripts, and compares every target with MySQL. `make test-random` runs many seeds."""

import itertools

import psycopg
import pymysql
import pytest
from harness import Cdc
from harness.cases import show_step, take_step

from scripted.scripts import write_script
from scripted.shrinking import shrink

# A mapping that is there already or not there, or a table that is gone.
REFUSALS = (psycopg.errors.ProgrammingError, psycopg.errors.InvalidParameterValue)


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(*map(int, metafunc.config.getoption("--script-seeds").split(":"))))


def play(steps, my_server, pg_server):
    """Plays in new databases. Returns the steps that the servers took, and what went wrong if anything did."""
    cdc = Cdc(my_server.create_database(), pg_server.create_database())
    connection = cdc.my.session()
    cdc.add_source()
    taken = []
    try:
        for step in [*steps, ("resume", None), ("check", None)]:
            taken.append(step)
            try:
                take_step(cdc, connection, step, timeout=30)
            except (pymysql.MySQLError, *REFUSALS):
                if step[0] not in ("mysql", "pg"):
                    raise
                taken.pop()
    except (AssertionError, psycopg.Error, pymysql.MySQLError) as error:
        return taken, f"{error}\n{cdc.status()['last_error'] or ''}"
    finally:
        connection.close()
        cdc.call("remove_source", cdc.source)
    return taken, None


def is_sound(steps):
    """Shrinking must not make a script fail by leaving a check inside a pause or a transaction."""
    opened = set()
    for kind, statement in [*steps, ("resume", None), ("check", None)]:
        word = statement or kind
        opened = (opened | {word} & {"pause", "BEGIN"}) - {{"resume": "pause", "COMMIT": "BEGIN"}.get(word)}
        if opened and kind == "check":
            return False
    return True


def shortest_case(name, steps, my_server, pg_server, attempts):
    """The lines of a case that fails as these steps do."""
    shortest = shrink(steps, lambda part: is_sound(part) and play(part, my_server, pg_server)[1], attempts)
    return [f"-- case: {name}", "-- resyncs", "-- refetches", "-- sync", *map(show_step, shortest)]


@pytest.mark.resyncs
@pytest.mark.refetches
def test_every_target_ends_equal(request, my, pg_server, seed):
    pg_server.set("mysql_cdc.chunk_rows", 5)
    script = write_script(seed)
    taken, failure = play(script, my.server, pg_server)
    if failure:
        lines = shortest_case(
            f"seed-{seed}", taken, my.server, pg_server, request.config.getoption("--shrink-attempts")
        )
        pytest.fail(f"seed {seed}: {failure}\nThe shortest failing script found:\n" + "\n".join(lines), pytrace=False)
    assert len(taken) > len(script) / 2, "the servers refused most of the script"


@pytest.mark.one_server
def test_a_wrong_row_is_noticed_and_its_script_shortened(my, pg_server):
    needed = [
        ("mysql", "CREATE TABLE t (id INT PRIMARY KEY)"),
        ("pg", "SELECT mysql_cdc.add_table('src', '$db.t')"),
        ("pg", "SELECT mysql_cdc.wait_for('src')"),
        ("pg", "INSERT INTO $db.t VALUES (1)"),
    ]
    taken, failure = play([*needed, ("mysql", "INSERT INTO t VALUES (2)"), ("mysql", "nonsense")], my.server, pg_server)
    assert "1 only in the target" in failure
    lines = shortest_case("stray", taken, my.server, pg_server, attempts=12)
    assert show_step(needed[-1]) in lines
    assert not [line for line in lines if "VALUES (2)" in line or "nonsense" in line]


def test_shrinking_finds_the_steps_that_matter():
    tries = itertools.count()

    def fails(steps):
        next(tries)
        return {7, 8, 60} <= set(steps)

    assert shrink(list(range(100)), fails, attempts=100) == [7, 8, 60]
    assert next(tries) < 60
