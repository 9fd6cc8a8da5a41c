"""Keys and types of a foreign target that the shards do not follow by themselves."""

import pytest
from harness import poll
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


@pytest.mark.one_server
def test_a_wider_type_waits_for_the_user(my, pg, cdc, impatient):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
    shard = add_shard(pg, "t", "(id int NOT NULL, n int)")
    cdc.follow("t", target="public.t")
    my.execute("ALTER TABLE t MODIFY n BIGINT; INSERT INTO t VALUES (2, 5000000000)")
    poll(lambda: "Change it to bigint yourself" in (cdc.status()["last_error"] or ""))
    shard.execute("ALTER TABLE t0 ALTER n TYPE bigint")
    pg.execute("ALTER TABLE t ALTER n TYPE bigint")
    poll(lambda: pg.column("SELECT n FROM t ORDER BY id"), [1, 5000000000])
