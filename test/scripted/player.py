"""Plays a script in new databases, and says what went wrong."""

import contextlib
import time
from dataclasses import dataclass

import psycopg
import pymysql
from harness import Cdc
from harness.cases import take_step

from .audit import Audit

_PATIENCE = 60
# Of a mapping that is there already or not there, a table that is gone, or settings that do not go together.
_REFUSALS = (
    psycopg.errors.ProgrammingError,
    psycopg.errors.InvalidParameterValue,
    psycopg.errors.FeatureNotSupported,
    psycopg.errors.ObjectNotInPrerequisiteState,
    psycopg.errors.DependentObjectsStillExist,
)


@dataclass
class Outcome:
    """`taken` are the steps that the servers took. `kind` names the check that failed, if one did."""

    taken: list
    compared: int = 0
    kind: str = ""
    failure: str = ""


def _wait(cdc):
    """Gives up early on a worker that keeps meeting the same error."""
    deadline, errors = time.monotonic() + _PATIENCE, []
    while True:
        try:
            return cdc.wait(1)
        except psycopg.errors.QueryCanceled:
            errors.append(cdc.status()["last_error"])
            if time.monotonic() > deadline or errors[-1] and errors[-4:] == errors[-1:] * 4:
                raise


def _take(cdc, connection, audit, step, outcome):
    """False if a server refused the step."""
    kind, statement = step
    outcome.kind = kind
    if kind == "check":
        _wait(cdc)
        for check in audit.checks():
            outcome.kind = check.__name__
            check()
    elif kind == "true":
        resyncs = {event["message"] for event in cdc.events("resync")}
        assert cdc.pg.value(statement), f"with the resyncs {resyncs}, it is not true: {statement}"
    else:
        try:
            take_step(cdc, connection, step)
        except (pymysql.MySQLError, *_REFUSALS) as error:
            if kind not in ("mysql", "pg") or str(error).startswith("function mysql_cdc."):
                raise
            return False
        if statement:
            audit.note(kind, statement)
    return True


def play(steps, my_server, pg_server):
    cdc = Cdc(my_server.create_database(), pg_server.create_database())
    connection, audit, outcome = cdc.my.session(), Audit(cdc), Outcome([])
    cdc.add_source()
    try:
        for step in [*steps, ("resume", None), ("check", None)]:
            outcome.taken.append(step)
            if not _take(cdc, connection, audit, step, outcome):
                outcome.taken.pop()
        outcome.kind = ""
    except (AssertionError, psycopg.Error, pymysql.MySQLError) as error:
        outcome.failure = f"{error}\n{cdc.status()['last_error'] or ''}"
    finally:
        connection.close()
        with contextlib.suppress(psycopg.Error):
            cdc.call("remove_source", cdc.source)
        cdc.my.close()
        cdc.pg.close()
    outcome.compared = audit.compared
    return outcome
