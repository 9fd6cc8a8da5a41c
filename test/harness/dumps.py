"""Searching all that a PostgreSQL database holds."""

from . import postgres
from .system import run


def dump(pg):
    return run([postgres.program("pg_dump"), "-d", pg.dsn])


def assert_nowhere(pg, *values):
    """No line of a dump has one of the values: as text in any case, or in the hexadecimal form of a bytea."""
    forms = [form for value in values for form in (value.lower(), value.encode().hex())]
    found = [line[:300] for line in dump(pg).splitlines() if any(form in line.lower() for form in forms)]
    assert not found, "\n".join(found)
