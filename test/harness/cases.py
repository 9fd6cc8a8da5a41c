"""Reads and plays the case files. test/cases/README.md gives their format."""

import re
from dataclasses import dataclass, field

from . import postgres
from .mysql import FLAVOURS

_STEPS = ("sync", "pause", "resume", "restart")


@dataclass
class Case:
    name: str
    servers: tuple = FLAVOURS
    map: list | None = None
    steps: list = field(default_factory=list)  # Each is one of _STEPS, or a statement.


def read_cases(path):
    cases = []
    statement = []
    for line in path.read_text().splitlines():
        directive = not statement and re.fullmatch(r"-- (\w+)(?:: (.*))?", line.rstrip())
        word, argument = directive.groups() if directive else (None, None)
        if word == "case":
            cases.append(Case(argument))
        elif word == "servers":
            cases[-1].servers = tuple(argument.split())
            assert set(cases[-1].servers) <= set(FLAVOURS), f"{path}: unknown server in {line!r}"
        elif word == "map":
            cases[-1].map = argument.split()
        elif word in _STEPS:
            cases[-1].steps.append(word)
        elif statement or (line.strip() and not line.startswith("--")):
            statement.append(line)
            if line.rstrip().endswith(";"):
                cases[-1].steps.append("\n".join(statement).rstrip().removesuffix(";"))
                statement = []
    assert not statement, f"{path} ends inside a statement"
    return cases


def _held_keys(cdc):
    """For each target, its key columns (none if it has no primary key) and their values in all rows, marked or not."""
    held = {}
    for mapping in cdc.mappings():
        columns = cdc.pg.column(
            """SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
               WHERE indrelid = %s::regclass AND indisprimary ORDER BY attnum""",
            [mapping["target"]],
        )
        key = ", ".join(map(postgres.quote, columns))
        oid = cdc.pg.value("SELECT %s::regclass::oid", [mapping["target"]])
        held[oid] = (columns, cdc.pg.column(f"SELECT ROW({key})::text FROM {mapping['target']}"))
    return held


def _assert_none_gone(before, after):
    for oid, (columns, keys) in before.items():
        assert oid in after, "a target is gone"
        columns_now, keys_now = after[oid]
        assert len(keys_now) >= len(keys), f"a soft target went from {len(keys)} rows to {len(keys_now)}"
        if columns_now == columns:
            assert set(keys) <= set(keys_now), f"a soft target lost the keys {set(keys) - set(keys_now)}"


def play(case, cdc, on_delete):
    """Plays the case, and asserts that every mapped table ends equal to its source."""
    whole_database = case.map == ["database"]
    mapped = []
    held = []
    # The case's connection is its own, as it may be inside a transaction or have odd settings.
    connection = cdc.my.session()
    for step in case.steps:
        if step == "sync":
            cdc.add_source()
            if whole_database:
                cdc.add_database(on_delete=on_delete)
            else:
                mapped = case.map or cdc.my.tables()
                for table in mapped:
                    cdc.add_table(table, on_delete=on_delete)
            cdc.wait()
            held.append(_held_keys(cdc))
        elif step == "pause":
            cdc.pause()
        elif step == "resume":
            cdc.resume()
        elif step == "restart":
            cdc.wait()
            held.append(_held_keys(cdc))
            cdc.pg.server.crash()
        else:
            connection.execute(step)

    assert held, f"the case {case.name} has no '-- sync'"
    cdc.assert_equal()
    for table in cdc.my.tables():
        if whole_database or table in mapped:
            assert cdc.table_status(table)["state"] == "streaming"
    if on_delete == "soft":
        now = _held_keys(cdc)
        for before in held:
            _assert_none_gone(before, now)
