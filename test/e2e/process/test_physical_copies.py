"""A second cluster with the same sources, and so the same server ids, does not take the original's stream away."""

import pytest
from harness import Cdc, poll


def dumps(my):
    return set(my.rows("SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"))


@pytest.mark.parametrize("copy", ["backup", "promoted"])
def test_both_stream(my, new_postgres, copy):
    my.execute("CREATE TABLE t (v INT)")
    earlier = dumps(my)
    primary = new_postgres({"mysql_cdc.heartbeat_interval": 500})
    original = Cdc(my, primary.create_database())
    original.follow("t")
    poll(lambda: len(dumps(my) - earlier), 1)
    (dump,) = dumps(my) - earlier

    second = new_postgres(standby_of=primary)
    if copy == "backup":
        second.stop()
        (second.data / "standby.signal").unlink()
        second.start()
    else:
        assert second.admin.value("SELECT pg_promote()")
    twin = Cdc(my, second.database(original.pg.name))

    def both_stream():
        my.execute("INSERT INTO t VALUES (1)")
        for cdc in (twin, original):
            cdc.assert_equal("t")
            assert cdc.events("error") == []

    both_stream()
    second.restart()
    both_stream()
    assert dump in dumps(my)

    # While the original is away the copy may take the id, and then the original yields.
    original.pause()
    poll(lambda: dump not in dumps(my))
    second.restart()
    twin.wait()
    original.resume()
    both_stream()
    both_stream()
