"""The records of a table with no key are counted, so one too many would spoil every later moment."""

import pytest
from harness.recovery import as_of, commit


@pytest.mark.one_server
@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_changes_that_come_before_the_copy(my, pg, cdc, on_delete):
    my.execute("CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (1), (2), (3)")
    cdc.add_source()
    cdc.pause()
    target = cdc.add_table("t", on_delete=on_delete, history=True)
    my.execute("UPDATE t SET a = 5 WHERE a = 1 LIMIT 1; DELETE FROM t WHERE a = 2")
    cdc.resume()
    cdc.wait()
    position = commit(my, "INSERT INTO t VALUES (9)")
    cdc.wait()
    assert as_of(pg, target, position, "a") == [(1,), (3,), (5,)]
