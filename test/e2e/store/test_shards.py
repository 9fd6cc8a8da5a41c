"""Targets that are partitioned over two more PostgreSQL servers by postgres_fdw."""

import pytest
from harness import PostgresServer, poll
from harness.background import Repeat
from harness.model import COLUMNS, Model, target_rows

pytestmark = pytest.mark.one_server

MODES = ("hard", "soft", "ignore")
DEFINITION = "(id int NOT NULL, zone int, note text, tag text, is_deleted boolean, deleted_at timestamptz)"
PARTITIONS = {
    "id": ("HASH (id)", ["WITH (MODULUS 2, REMAINDER 0)", "WITH (MODULUS 2, REMAINDER 1)"]),
    "zone": ("LIST (zone)", ["IN (0)", "IN (1, 2)"]),
}


@pytest.fixture(scope="module")
def shard_servers():
    with PostgresServer() as one, PostgresServer() as two:
        yield one, two


@pytest.fixture
def shards(pg, shard_servers, impatient):
    databases = [server.create_database(extension=False) for server in shard_servers]
    pg.execute("CREATE EXTENSION postgres_fdw")
    for i, shard in enumerate(databases):
        options = f"host '{shard.server.socket_folder}', port '{shard.server.port}', dbname '{shard.name}'"
        pg.execute(f"""CREATE SERVER shard{i} FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options}, batch_size '100');
                       CREATE USER MAPPING FOR postgres SERVER shard{i} OPTIONS (user 'postgres')""")
    yield databases
    for server in shard_servers:
        server.reset()


def follow_in_all_modes(my, pg, cdc, shards, by):
    my.execute(f"CREATE TABLE t ({COLUMNS})")
    method, bounds = PARTITIONS[by]
    for mode in MODES:
        pg.execute(f"CREATE TABLE {mode} {DEFINITION} PARTITION BY {method}")
        for i, shard in enumerate(shards):
            shard.execute(f"CREATE TABLE {mode}{i} {DEFINITION}; CREATE UNIQUE INDEX ON {mode}{i} (id)")
            pg.execute(f"CREATE FOREIGN TABLE {mode}{i} PARTITION OF {mode} FOR VALUES {bounds[i]} SERVER shard{i}")
        cdc.add_table("t", target=f"public.{mode}", on_delete=mode, history=mode == "soft")
    cdc.wait()


def assert_as_modelled(pg, cdc, model):
    cdc.wait()
    for mode in MODES:
        assert target_rows(pg, mode, mode) == model.expected(mode), mode
    assert pg.rows("SELECT op, (key->>'id')::int FROM soft_history ORDER BY id") == [c[:2] for c in model.changes]


@pytest.mark.parametrize("by", PARTITIONS)
def test_all_modes_through_crashes_of_every_server(my, pg, cdc, shards, by):
    follow_in_all_modes(my, pg, cdc, shards, by)
    model = Model(my.session(), seed=4)
    with Repeat(lambda: model.transact(5), pause=0.01):
        for server in (pg.server, shards[0].server, shards[1].server):
            before = pg.value("SELECT count(*) FROM soft_history")
            poll(lambda before=before: pg.value("SELECT count(*) FROM soft_history") > before + 50)
            server.crash()
    model.transact(1500)
    assert_as_modelled(pg, cdc, model)
    assert all(shard.value(f"SELECT count(*) FROM soft{i}") for i, shard in enumerate(shards))


@pytest.mark.parametrize("by", PARTITIONS)
def test_changes_that_the_shards_have_committed_are_applied_again(my, pg, cdc, shards, by):
    follow_in_all_modes(my, pg, cdc, shards, by)
    model = Model(my, seed=5)
    model.transact(40)
    cdc.wait()
    # The shards commit first, so a crash can leave them ahead. Putting the local tables back makes that state.
    cdc.pause()
    pg.execute("CREATE TABLE earlier AS TABLE mysql_cdc.source_progress")
    last = pg.value("SELECT max(id) FROM soft_history")
    for _ in range(10):
        model.transact(20)
    cdc.resume()
    cdc.wait()
    cdc.pause()
    pg.execute(f"""DELETE FROM mysql_cdc.source_progress; INSERT INTO mysql_cdc.source_progress TABLE earlier;
                   DELETE FROM soft_history WHERE id > {last}""")
    cdc.resume()
    assert_as_modelled(pg, cdc, model)


def test_a_moving_row_keeps_its_own_columns_and_is_never_doubled(my, pg, cdc, shards):
    follow_in_all_modes(my, pg, cdc, shards, "zone")
    my.execute("INSERT INTO t VALUES (1, 0, 'a'), (2, 0, 'b')")
    cdc.wait()
    pg.execute("UPDATE hard SET tag = 'mine'")
    # As if one shard had committed its half of the move, and the other had not.
    shards[1].execute("INSERT INTO hard1 VALUES (2, 1, 'b', 'mine')")
    my.execute("UPDATE t SET zone = 1")
    cdc.wait()
    assert shards[0].rows("TABLE hard0") == []
    assert shards[1].rows("SELECT id, zone, tag FROM hard1 ORDER BY id") == [(1, 1, "mine"), (2, 1, "mine")]


@pytest.mark.refetches
def test_resync_truncate_and_partial_images(my, pg, cdc, shards):
    follow_in_all_modes(my, pg, cdc, shards, "id")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({i}, 0, 'a')" for i in range(2500)))
    my.execute("SET binlog_row_image = MINIMAL; UPDATE t SET zone = 1; UPDATE t SET id = -1 WHERE id = 7")
    cdc.wait()
    pg.execute("DELETE FROM hard WHERE id = 1; UPDATE hard SET note = 'x' WHERE id = 2; INSERT INTO hard VALUES (-9)")
    cdc.call("resync", "hard")
    cdc.assert_equal("t", target="hard")
    my.execute("TRUNCATE t")
    cdc.wait()
    counts = [pg.rows(f"SELECT count(*), count(*) FILTER (WHERE is_deleted) FROM {mode}")[0] for mode in MODES]
    assert counts == [(0, 0), (2501, 2501), (2501, 0)]
