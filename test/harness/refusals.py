"""Asserting that a call is refused in the right way, and that the fix which it names works."""

import contextlib
import re
from types import SimpleNamespace

import psycopg
import pytest


@contextlib.contextmanager
def refused(sqlstate, message, hint):
    """The block raises with that SQLSTATE, and both patterns are found. Yields an object that gets the `hint`."""
    seen = SimpleNamespace()
    with pytest.raises(psycopg.Error) as caught:
        yield seen
    error = caught.value
    seen.hint = error.diag.message_hint or ""
    assert error.sqlstate == sqlstate, f"{error.sqlstate}: {error}"
    assert re.search(message, error.diag.message_primary), str(error)
    assert re.search(hint, seen.hint), str(error)


def statement_in(text):
    """The SQL that a hint or a last_error tells the user to run."""
    return re.search(r"\b(?:ALTER|CREATE|GRANT|REVOKE|SELECT) [^;]*;", text)[0]
