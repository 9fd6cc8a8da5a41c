"""Keys that are equal in a foreign target though they are spelled differently."""

import pytest
from harness.shards import add_shard


@pytest.mark.one_server
@pytest.mark.resyncs
@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_a_citext_key_changes_its_case(my, pg, cdc, on_delete):
    my.execute("""
        CREATE TABLE t (id INT, name VARCHAR(9), n INT, PRIMARY KEY (id, name));
        INSERT INTO t VALUES (1, 'Ann', 1), (2, 'Bob', 2), (3, 'é', 3)""")
    columns = "(id int NOT NULL, name citext NOT NULL, n int, is_deleted boolean, deleted_at timestamptz)"
    add_shard(pg, "t", columns, "CREATE EXTENSION citext")
    cdc.follow("t", target="public.t", on_delete=on_delete)
    my.execute("""
        UPDATE t SET name = UPPER(name) WHERE id <> 2;
        DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 'BOB', 2)""")
    live = "SELECT name::text FROM t WHERE is_deleted IS NOT TRUE ORDER BY id"
    cdc.wait()
    assert pg.column(live) == ["ANN", "BOB", "É"]
    cdc.call("resync", "t")
    cdc.wait()
    assert pg.column(live) == ["ANN", "BOB", "É"]
