"""Jobs: DDL that runs beside the stream. A function that waits for an advisory lock holds a build up at will."""

import random

import pytest
from harness import Cdc, poll
from harness.background import Repeat

pytestmark = pytest.mark.one_server

ROWS = 20000
GATE = """
    CREATE FUNCTION public.gate(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN IF v = 7 THEN PERFORM pg_advisory_xact_lock_shared(7); END IF; RETURN v; END' SET lock_timeout = 0"""


def make_tables(my):
    """`big` is too large for the worker to index it itself."""
    digits = " UNION ALL ".join(f"SELECT {n} n" for n in range(10))
    my.execute(f"""
        CREATE TABLE big (id INT PRIMARY KEY, v INT, pad CHAR(120)); CREATE TABLE other (id INT PRIMARY KEY);
        CREATE TABLE d AS {digits};
        INSERT INTO big SELECT id, id, REPEAT('x', 120) FROM
          (SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n id FROM d a, d b, d c, d, d e) ids
        WHERE id < {ROWS}""")


@pytest.fixture
def big(my, pg, cdc, impatient):
    make_tables(my)
    pg.execute(GATE)
    cdc.add_table("other")
    return cdc.follow("big")


def add_job(cdc, target, definition, kind="index", name="built"):
    with cdc.pg.connection.transaction():
        cdc.call("alter_source", cdc.source, on_ddl="lenient")
        cdc.pg.execute(
            "INSERT INTO mysql_cdc.job (source_id, target, kind, name, definition, fallback)"
            " SELECT id, %s::regclass, %s, %s, %s, '' FROM mysql_cdc.source_config",
            [target, kind, name, definition],
        )


def builder_at_gate(pg):
    waiting = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'mysql_cdc builder' AND wait_event = 'advisory'"
    return poll(lambda: pg.column(waiting))[0]


def invalid_indexes(pg):
    return pg.column("SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid")


def hold_concurrent_build(my, pg, cdc, target):
    """Returns the session that holds it, once the first write has made the plain build give way."""
    gate = pg.session()
    gate.execute("SELECT pg_advisory_lock(7)")
    add_job(cdc, target, "(public.gate(v))")
    builder_at_gate(pg)
    my.execute("UPDATE big SET v = -1 WHERE id = 1; INSERT INTO other VALUES (1)")
    poll(lambda: pg.value(f"SELECT count(*) FROM {my.name}.other"), 1)
    poll(lambda: invalid_indexes(pg))
    builder_at_gate(pg)
    return gate


def assert_index_is_complete(pg, target):
    query = f"SELECT count(*), sum(v) FROM {target} WHERE public.gate(v) > -100"
    with pg.session() as session:
        session.execute("SET enable_seqscan = off")
        poll(lambda: "Index Cond" in str(session.column(f"EXPLAIN {query}")))
        assert session.rows(query) == pg.rows(f"SELECT count(*), sum(v) FROM {target}")
    assert invalid_indexes(pg) == []
    assert pg.value("SELECT count(*) FROM mysql_cdc.job") == 0


def test_a_build_gives_way_to_changes_and_ddl_and_ignores_old_snapshots(my, pg, cdc, big):
    assert pg.value(f"SELECT count(*) FROM pg_stats WHERE schemaname = '{my.name}' AND tablename = 'big'") == 3
    old = pg.session()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; SET enable_seqscan = off")
    gate = hold_concurrent_build(my, pg, cdc, big)
    my.execute("ALTER TABLE big ADD w INT; DELETE FROM big WHERE id = 2; INSERT INTO other VALUES (2)")
    poll(lambda: pg.value(f"SELECT count(*) FROM {my.name}.other"), 2)
    with Repeat(lambda: my.execute("UPDATE big SET v = v + 1 WHERE id BETWEEN 100 AND 120")) as load:
        load.advance(5)
        gate.close()
        cdc.wait()
    cdc.assert_equal()
    assert_index_is_complete(pg, big)
    assert old.value(f"SELECT count(*) FROM {big} WHERE public.gate(v) IN (1, 2)") == 2
    assert cdc.events("error") == []


@pytest.mark.parametrize(
    "blow", ["pg_cancel_backend", "pg_terminate_backend", pytest.param("crash", marks=pytest.mark.slow)]
)
def test_an_interrupted_build_is_done_again(my, pg, cdc, big, blow):
    gate = hold_concurrent_build(my, pg, cdc, big)
    if blow == "crash":
        pg.execute("CHECKPOINT")
        pg.server.crash()
    else:
        pg.execute(f"SELECT {blow}({builder_at_gate(pg)})")
    gate.close()
    cdc.assert_equal()
    assert_index_is_complete(pg, big)


def test_indexes_from_the_stream_miss_no_row_of_a_busy_table(my, pg, cdc, big):
    chance = random.Random(1)
    writer = my.session()
    pg.server.set("min_parallel_table_scan_size", 0)

    def write():
        first = chance.randrange(ROWS)
        writer.execute(f"""
            UPDATE big SET v = v + 1 WHERE id BETWEEN {first} AND {first + 20}; DELETE FROM big WHERE id = {first};
            REPLACE INTO big VALUES ({first + 1}, 0, '{first}')""")

    with Repeat(write) as load:
        load.advance(5)
        my.execute("CREATE INDEX v ON big (v); CREATE INDEX gone ON big (pad); CREATE INDEX wide ON big (pad, v)")
        my.execute("DROP INDEX gone ON big")
        cdc.wait()
        assert pg.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'big'") == 3
        assert invalid_indexes(pg) == []
    cdc.assert_equal()
    pg.execute("CREATE EXTENSION amcheck")
    pg.execute(f"SELECT bt_index_check(indexrelid, true) FROM pg_index WHERE indrelid = '{big}'::regclass")
    assert cdc.events("error") == []


def test_removing_the_source_leaves_no_invalid_index(my, pg, cdc, big):
    hold_concurrent_build(my, pg, cdc, big)
    cdc.call("remove_source", cdc.source)
    assert invalid_indexes(pg) == []
    poll(lambda: pg.value("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'mysql_cdc builder'"), 0)


def test_a_failed_job_is_reported_and_the_next_one_runs(my, pg, cdc, big):
    pg.execute(f"ALTER TABLE {big} ADD CONSTRAINT small CHECK (v < {ROWS}) NOT VALID")
    add_job(cdc, big, "(pad)", kind="unique index")
    add_job(cdc, big, "VALIDATE CONSTRAINT small", kind="alter table", name="small")
    cdc.wait()
    (event,) = cdc.events("error")
    assert "CREATE UNIQUE INDEX built" in event["message"]
    assert pg.value("SELECT convalidated FROM pg_constraint WHERE conname = 'small'")
    assert invalid_indexes(pg) == []


@pytest.mark.slow
def test_partitions_are_indexed_one_by_one_while_they_are_written(my, pg, cdc, impatient):
    make_tables(my)
    pg.execute(f"""{GATE};
        CREATE TABLE big (id int PRIMARY KEY, v int, pad text) PARTITION BY HASH (id);
        CREATE TABLE big0 PARTITION OF big FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE big1 PARTITION OF big FOR VALUES WITH (MODULUS 2, REMAINDER 1)""")
    cdc.add_table("other")
    target = cdc.follow("big", target="public.big")
    hold_concurrent_build(my, pg, cdc, target).close()
    cdc.assert_equal()
    assert_index_is_complete(pg, target)
    assert pg.value("SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%gate(%'") == 3


@pytest.mark.slow
def test_with_no_free_process_the_worker_does_the_job(my, new_postgres):
    make_tables(my)
    pg = new_postgres({"max_worker_processes": 2, "max_logical_replication_workers": 0}).create_database()
    cdc = Cdc(my, pg)
    add_job(cdc, cdc.follow("big"), "(v)")
    cdc.wait()
    assert pg.value(f"SELECT to_regclass('{my.name}.built') IS NOT NULL")
    assert "max_worker_processes" in cdc.events("schema")[0]["message"]
