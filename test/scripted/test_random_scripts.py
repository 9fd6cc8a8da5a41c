"""Plays seeded random scripts, and compares every target with MySQL. `make test-random` runs many seeds."""

import itertools

import pytest
from harness.cases import show_step

from scripted.player import play
from scripted.scripts import themes_of, write_script
from scripted.shrinking import shrink

# The words that open what a check cannot stand inside of, by the word that closes it.
_OPENED_BY = {"resume": "pause", "COMMIT": "BEGIN", "XA COMMIT": "XA START", "XA ROLLBACK": "XA START"}


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(*map(int, metafunc.config.getoption("--script-seeds").split(":"))))


def is_sound(steps):
    """Shrinking must not make a script fail by leaving a check inside a pause or a transaction."""
    opened = set()
    for kind, statement in [*steps, ("resume", None), ("check", None)]:
        word = (statement or kind).partition(" '")[0]
        opened = (opened | {word} & set(_OPENED_BY.values())) - {_OPENED_BY.get(word)}
        if opened and kind == "check":
            return False
    return True


def shortest_case(name, outcome, my_server, pg_server, attempts):
    """The lines of a case that fails the same check."""

    def fails(steps):
        return is_sound(steps) and play(steps, my_server, pg_server).kind == outcome.kind

    shortest = shrink(outcome.taken, fails, attempts)
    return [f"-- case: {name}", "-- resyncs", "-- refetches", "-- sync", *map(show_step, shortest)]


def configure(pg_server, themes):
    pg_server.set("mysql_cdc.chunk_rows", 4)
    pg_server.set("mysql_cdc.max_retry_delay", 200)
    pg_server.set("mysql_cdc.copy_rows_per_second", 200 if "slow copies" in themes else 0)


@pytest.mark.resyncs
@pytest.mark.refetches
def test_every_target_ends_equal(request, my, pg_server, seed):
    themes = themes_of(seed)
    configure(pg_server, themes)
    script = write_script(seed, themes)
    outcome = play(script, my.server, pg_server)
    if outcome.failure:
        attempts = request.config.getoption("--shrink-attempts")
        lines = shortest_case(f"seed-{seed}", outcome, my.server, pg_server, attempts)
        heading = f"seed {seed} ({', '.join(sorted(themes))}) fails at `{outcome.kind}`: {outcome.failure}"
        pytest.fail("\n".join([heading, "The shortest failing script found:", *lines]), pytrace=False)
    assert len(outcome.taken) > len(script) / 2, "the servers refused most of the script"
    assert outcome.compared, "no target was compared"


@pytest.mark.one_server
def test_a_wrong_row_is_noticed_and_its_script_shortened(my, pg_server):
    needed = [
        ("mysql", "CREATE TABLE t (id INT PRIMARY KEY)"),
        ("pg", "SELECT mysql_cdc.add_table('src', '$db.t')"),
        ("pg", "SELECT mysql_cdc.wait_for('src')"),
        ("pg", "INSERT INTO $db.t VALUES (1)"),
    ]
    outcome = play([*needed, ("mysql", "INSERT INTO t VALUES (2)"), ("mysql", "nonsense")], my.server, pg_server)
    assert "1 only in the target" in outcome.failure
    lines = shortest_case("stray", outcome, my.server, pg_server, attempts=12)
    assert show_step(needed[-1]) in lines
    assert not [line for line in lines if "VALUES (2)" in line or "nonsense" in line]


def test_shrinking_finds_the_steps_that_matter():
    tries = itertools.count()

    def fails(steps):
        next(tries)
        return {7, 8, 60} <= set(steps)

    assert shrink(list(range(100)), fails, attempts=100) == [7, 8, 60]
    assert next(tries) < 60
