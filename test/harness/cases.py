"""Reads and plays the case files. test/cases/README.md gives their format."""

import contextlib
import re
from dataclasses import dataclass, field

from . import postgres
from .mysql import FLAVOURS, PASSWORD, with_relatives
from .system import poll

_STEPS = ("sync", "pause", "resume", "restart", "crash", "wait", "chunk", "check")
_DIRECTIVE = re.compile(r"-- (\w+)(?:: (.*))?")


@dataclass
class Case:
    name: str
    servers: tuple = FLAVOURS
    modes: tuple = ("hard", "soft")
    map: tuple = ()
    compare: tuple = ()
    fails: tuple = ()
    arguments: str | None = None
    account: str | None = None
    repairs: list = field(default_factory=list)  # The markers of repairs.py that it declares.
    truths: list = field(default_factory=list)
    steps: list = field(default_factory=list)  # Pairs of a kind (one of _STEPS, "pg" or "mysql") and its statement.


def _take_directive(case, word, argument):
    if word == "servers":
        assert set(argument.split()) <= set(FLAVOURS), f"{case.name}: unknown server among {argument!r}"
        case.servers = with_relatives(argument.split())
    elif word in ("modes", "map", "compare", "fails"):
        setattr(case, word, tuple(argument.split()))
    elif word == "with":
        case.arguments = argument
    elif word == "account":
        case.account = argument
    elif word in ("resyncs", "refetches"):
        case.repairs.append(word)
    elif word == "true":
        case.truths.append(argument)
    elif word in (*_STEPS, "pg"):
        case.steps.append((word, argument))
    else:
        raise AssertionError(f"{case.name}: unknown directive {word!r}")


def read_cases(path):
    cases = []
    statement = []
    for line in path.read_text().splitlines():
        directive = not statement and _DIRECTIVE.fullmatch(line.rstrip())
        if directive and directive[1] == "case":
            cases.append(Case(directive[2]))
        elif directive and directive[1].islower():
            _take_directive(cases[-1], *directive.groups())
        elif statement or (line.strip() and not line.startswith("--")):
            statement.append(line)
            if line.rstrip().endswith(";"):
                cases[-1].steps.append(("mysql", "\n".join(statement).rstrip().removesuffix(";")))
                statement = []
    assert not statement, f"{path} ends inside a statement"
    return cases


def _keys(pg, oid):
    """The key columns of a table (none if it has no primary key), and their values in all rows, marked or not."""
    columns = pg.rows(
        """SELECT attnum, attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
           WHERE indrelid = %s AND indisprimary ORDER BY attnum""",
        [oid],
    )
    key = ", ".join(postgres.quote(name) for _, name in columns)
    names = pg.column("SELECT oid::regclass::text FROM pg_class WHERE oid = %s", [oid])
    assert names, "a target is gone"
    return columns, pg.column(f"SELECT ROW({key})::text FROM {names[0]}")


def _held_keys(cdc):
    targets = cdc.pg.column("SELECT DISTINCT target::oid FROM mysql_cdc.tables WHERE target IS NOT NULL")
    return {oid: _keys(cdc.pg, oid) for oid in targets}


def _assert_none_gone(pg, before):
    for oid, (columns, keys) in before.items():
        columns_now, keys_now = _keys(pg, oid)
        assert len(keys_now) >= len(keys), f"a soft target went from {len(keys)} rows to {len(keys_now)}"
        if columns_now == columns:
            assert set(keys) <= set(keys_now), f"a soft target lost the keys {set(keys) - set(keys_now)}"


@contextlib.contextmanager
def _account(case, server):
    """The URL with which the case's source connects."""
    if not case.account:
        yield server.url()
        return
    server.admin.execute(f"CREATE USER {case.account}@'%' IDENTIFIED BY '{PASSWORD}'")
    try:
        server.admin.execute(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {case.account}@'%'")
        yield server.url(user=case.account)
    finally:
        server.admin.execute(f"DROP USER {case.account}@'%'")


def _add_mappings(case, cdc, on_delete):
    """Returns a test of whether a table of this name should be mapped."""

    def add(function, *values):
        further = ", " + case.arguments.replace("$db", cdc.my.name).replace("%", "%%") if case.arguments else ""
        marks = ", ".join(["%s"] * len(values))
        cdc.pg.execute(
            f"SELECT mysql_cdc.{function}(%s, {marks}, on_delete => %s{further})", [cdc.source, *values, on_delete]
        )

    if case.map == ("database",):
        add("add_database", cdc.my.name)
        return lambda table: True
    if case.map[:1] == ("route",):
        add("add_route", rf"{cdc.my.name}\.(?:{case.map[1]})", f"{cdc.my.name}.merged")
        return re.compile(case.map[1]).fullmatch
    tables = case.map or cdc.my.tables()
    for table in tables:
        add("add_table", cdc.source_table(table))
    return tables.__contains__


def _wait_past_failures(case, cdc):
    """wait_for raises once a table has failed. So this removes those that should fail, after seeing them fail."""
    for table in case.fails:
        poll(lambda table=table: [row["state"] for row in cdc.mappings(table)], ["failed"])
    for table in case.fails:
        cdc.call("remove_table", cdc.table_status(table)["target"])
    cdc.wait()


def _assert_outcome(case, cdc, is_mapped):
    _wait_past_failures(case, cdc)
    if not case.compare:
        cdc.assert_equal()
    elif case.compare != ("none",):
        for table in case.compare:
            cdc.assert_equal(table)
    for table in cdc.my.tables():
        if is_mapped(table) and table not in case.fails:
            assert cdc.table_status(table)["state"] == "streaming"
    for truth in case.truths:
        assert cdc.pg.value(truth.replace("$db", cdc.my.name)) is True, f"not true: {truth}"


def _wait_for_a_chunk(cdc, timeout):
    """Until a copy or resync has got further, or none can."""

    def progress():
        copies = [row["rows_copied"] for row in cdc.mappings() if row["state"] in ("copying", "resyncing")]
        return copies if cdc.status()["state"] in ("starting", "streaming") else []

    if before := progress():
        poll(lambda: progress() != before, timeout=timeout)


def take_step(cdc, connection, step, timeout=60):
    kind, statement = step
    match kind:
        case "mysql":
            connection.execute(statement.replace("$db", cdc.my.name))
        case "pg":
            cdc.pg.execute(statement.replace("$db", cdc.my.name))
        case "pause":
            cdc.pause()
        case "resume":
            cdc.resume()
        case "restart" | "crash":
            cdc.pg.server.crash()
        case "chunk":
            _wait_for_a_chunk(cdc, timeout)
        case "check":
            cdc.wait(timeout)
            for row in cdc.mappings():
                if row["state"] != "dropped" and row["on_delete"] != "ignore":
                    cdc.assert_mapping_equal(row)


def show_step(step):
    """The step as a case file has it."""
    kind, statement = step
    return f"{statement};" if kind == "mysql" else f"-- {kind}: {statement}" if statement else f"-- {kind}"


def play(case, cdc, on_delete):
    """Plays the case, and asserts that every mapped table ends equal to its source."""
    held = []
    # The case's connection is its own, as it may be inside a transaction or have odd settings.
    connection = cdc.my.session()
    with _account(case, cdc.my.server) as url:
        for step in case.steps:
            if step[0] == "sync":
                cdc.add_source(url)
                is_mapped = _add_mappings(case, cdc, on_delete)
            if step[0] in ("sync", "wait", "restart"):
                cdc.wait()
                held.append(_held_keys(cdc))
            take_step(cdc, connection, step)

        assert ("sync", None) in case.steps, f"the case {case.name} has no '-- sync'"
        _assert_outcome(case, cdc, is_mapped)
    if on_delete == "soft":
        for before in held:
            _assert_none_gone(cdc.pg, before)
