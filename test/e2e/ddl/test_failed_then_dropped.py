"""A table that fails and is then dropped on the source stays `failed` only while its rows are left to mark."""

import pytest
from harness import poll

pytestmark = pytest.mark.one_server


def fail_then_drop(my, pg, cdc, on_delete, rows):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE witness LIKE t")
    for row in rows:
        my.execute(f"INSERT INTO t VALUES ({row})")
    cdc.add_source(on_error="isolate")
    witness = cdc.add_table("witness")
    target = cdc.follow("t", on_delete=on_delete)
    pg.execute(f"ALTER TABLE {target} ADD CHECK (id > 0)")
    my.execute("INSERT INTO t VALUES (-1)")
    poll(lambda: cdc.table_status("t")["state"], "failed")
    my.execute("DROP TABLE t; INSERT INTO witness VALUES (1)")
    poll(lambda: pg.column(f"TABLE {witness}"), [1])
    return target


@pytest.mark.parametrize(("on_delete", "rows"), [("hard", [1]), ("ignore", [1]), ("soft", [])])
def test_it_shows_dropped_if_nothing_is_owed(my, pg, cdc, on_delete, rows):
    target = fail_then_drop(my, pg, cdc, on_delete, rows)
    cdc.wait()
    assert cdc.table_status("t")["state"] == "dropped"
    assert pg.column(f"SELECT id FROM {target}") == rows
    assert any("lacks its last changes" in row["message"] for row in cdc.events("mapping"))


def test_rows_to_mark_keep_it_failed_until_a_resync(my, pg, cdc):
    target = fail_then_drop(my, pg, cdc, "soft", [1])
    assert cdc.table_status("t")["state"] == "failed"
    cdc.call("resync", target)
    cdc.wait()
    assert cdc.table_status("t")["state"] == "dropped"
    assert pg.rows(f"SELECT id, is_deleted FROM {target}") == [(1, True)]
