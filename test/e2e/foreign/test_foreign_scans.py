"""A scan's life: rescans and cursors, bounded memory, and that no way of ending it leaves anything on either server."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import poll
from harness.foreign import create_server, import_schema, process_status, remote_sql, scan_of, sessions
from harness.postgres import SANITIZER_LIBRARIES
from harness.refusals import refused

ROWS = 300


@pytest.fixture
def backend(my, pg):
    """The pid of `pg`, which has imported a table, a view of 270 MB and one that never ends."""
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, parent INT, KEY (parent))")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n}, {n // 2})" for n in range(1, ROWS + 1)))
    my.execute("""
        CREATE VIEW wide AS SELECT a.id, REPEAT('x', 3000) AS pad FROM t a, t b;
        CREATE VIEW endless AS SELECT a.id FROM t a, t b, t c, t d, t e WHERE a.id + b.id + c.id + d.id + e.id < 0""")
    create_server(my, pg)
    import_schema(my, pg)
    return pg.value("SELECT pg_backend_pid()")


def assert_nothing_left(my, backend):
    poll(lambda: sessions(my), [])
    poll(lambda: process_status(backend, "Threads"), 1)


def test_joins_rescans_and_cursors(my, pg, backend):
    assert pg.value("SELECT count(*) FROM f.t child JOIN f.t parent ON parent.id = child.parent") == ROWS - 1
    children = "SELECT n, (SELECT count(*) FROM f.t WHERE parent = n) FROM (VALUES (1), (NULL), (150), (151)) v (n)"
    assert pg.rows(children) == [(1, 2), (None, 0), (150, 1), (151, 0)]
    assert remote_sql(pg, children).endswith("WHERE `parent` = ?")
    latest = "SELECT id FROM f.t WHERE parent = n ORDER BY id DESC LIMIT n"
    assert pg.column(f"SELECT id FROM generate_series(1, 3) n, LATERAL ({latest}) l") == [3, 5, 4, 7, 6]
    # Each round leaves a large result unread.
    first = "SELECT (SELECT length(pad) FROM f.wide WHERE id + 0 >= n LIMIT 1) FROM generate_series(-2, 0) n"
    assert pg.column(first) == [3000] * 3

    pg.execute("""
        BEGIN; DECLARE one CURSOR FOR SELECT pad FROM f.wide; MOVE 200 IN one;
        DECLARE back SCROLL CURSOR WITH HOLD FOR SELECT id FROM f.t WHERE id < 4; MOVE 2 IN back;
        SAVEPOINT s; DECLARE two CURSOR FOR SELECT pad FROM f.wide; MOVE IN two; MOVE IN one; ROLLBACK TO s""")
    assert len(pg.rows("FETCH 500 IN one")) == 500
    poll(lambda: len([info for info in sessions(my) if info]), 1)
    pg.execute("COMMIT")
    assert pg.column("FETCH ABSOLUTE 1 IN back") + pg.column("FETCH ALL IN back") == [1, 2, 3]
    assert_nothing_left(my, backend)


def test_a_join_looks_few_rows_up_in_one_snapshot(my, pg, backend):
    my.execute("CREATE TABLE big (id INT PRIMARY KEY, v INT) SELECT a.id * 1000 + b.id AS id, 1 AS v FROM t a, t b")
    my.execute("ANALYZE TABLE big")
    import_schema(my, pg, only="LIMIT TO (big)", schema="g")
    pg.execute("CREATE TABLE few AS SELECT generate_series(1000, 1003)::bigint AS id; ANALYZE few")
    join = "SELECT v FROM few LEFT JOIN g.big USING (id)"
    scan = scan_of(pg, join, analyze=True)
    assert (scan["Actual Loops"], scan["Remote SQL"][-17:]) == (4, "WHERE `id` = 1003")
    pg.execute(f"BEGIN; DECLARE c NO SCROLL CURSOR FOR {join}")
    assert pg.column("FETCH 2 IN c") == [None, 1]
    my.execute("UPDATE big SET v = 2 WHERE id = 1003")
    assert pg.column("FETCH ALL IN c") == [1, 1]
    assert pg.value("SELECT v FROM g.big WHERE id = 1003") == 2
    pg.execute("COMMIT")


@pytest.mark.one_server
def test_memory_is_bounded_and_connections_are_shared(my, pg, backend):
    pg.execute("BEGIN; DECLARE c NO SCROLL CURSOR FOR TABLE f.wide; MOVE 1000 IN c")
    before = process_status(backend, "RssAnon")
    pg.execute("MOVE 40000 IN c")
    if not SANITIZER_LIBRARIES:  # which keep freed memory from being used again
        assert process_status(backend, "RssAnon") - before < 8 * 1024
    pg.execute("CLOSE c")

    def connections():
        return int(my.rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0][1])

    before = connections()
    assert len(pg.rows(" UNION ALL ".join(["TABLE f.t"] * 30))) == 30 * ROWS
    assert connections() - before <= 2
    for (session,) in my.rows("SELECT id FROM information_schema.processlist WHERE user = 'cdc' AND info IS NULL"):
        my.execute(f"KILL {session}")
    assert pg.value("SELECT count(*) FROM f.t") == ROWS
    pg.execute("COMMIT")
    assert_nothing_left(my, backend)


def test_every_end_of_a_query_ends_it_on_mysql(my, pg, backend):
    def is_running():
        return any(info and info.startswith("SELECT `id` FROM") for info in sessions(my))

    other = pg.session()
    with ThreadPoolExecutor() as pool:
        query = pool.submit(pg.execute, "TABLE f.endless")
        poll(is_running)
        other.execute("SELECT pg_cancel_backend(%s)", [backend])
        assert query.exception(30).sqlstate == "57014"
        assert_nothing_left(my, backend)

        my.execute("LOCK TABLES t WRITE")
        query = pool.submit(pg.execute, "TABLE f.t")
        poll(
            lambda: my.value("SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock'"), 1
        )
        other.execute("SELECT pg_cancel_backend(%s)", [backend])
        assert query.exception(30).sqlstate == "57014"
        assert_nothing_left(my, backend)
        my.execute("UNLOCK TABLES")

        pg.execute("""
            DO $$ BEGIN FOR n IN 1..5 LOOP
              BEGIN PERFORM 1 / (length(pad) - 3000) FROM f.wide; EXCEPTION WHEN division_by_zero THEN END;
            END LOOP; END $$""")
        assert_nothing_left(my, backend)

        query = pool.submit(pg.execute, "TABLE f.endless")
        poll(is_running)
        my.execute(f"KILL {my.value('SELECT MAX(id) FROM information_schema.processlist WHERE user = %s', ['cdc'])}")
        assert query.exception(30).sqlstate == "08006"
        assert_nothing_left(my, backend)

        query = pool.submit(pg.execute, "TABLE f.endless")
        poll(is_running)
        other.execute("SELECT pg_terminate_backend(%s)", [backend])
        assert "administrator command" in str(query.exception(30))
        poll(lambda: sessions(my), [])


def test_a_cached_plan_follows_a_change_of_type(my, pg):
    my.execute("CREATE TABLE t (v INT); INSERT INTO t VALUES (9), (10)")
    create_server(my, pg)
    import_schema(my, pg)
    pg.execute(
        "SET plan_cache_mode = force_generic_plan; PREPARE q AS SELECT v FROM f.t WHERE v > $1 ORDER BY v LIMIT 1"
    )
    assert pg.value("EXECUTE q (0)") == 9
    my.execute("ALTER TABLE t MODIFY v VARCHAR(5)")
    assert pg.value("EXECUTE q (0)") == 9


@pytest.mark.one_server
def test_a_broken_link_is_an_error_and_never_a_short_result(my, pg, proxy, backend):
    pg.execute(f"ALTER SERVER shop OPTIONS (SET port '{proxy.port}')")
    pg.execute("BEGIN; DECLARE c NO SCROLL CURSOR FOR TABLE f.wide; MOVE IN c")
    proxy.cut()
    with refused("08006", "lost the connection", ""):
        pg.execute("MOVE ALL IN c")
    pg.execute("ROLLBACK; BEGIN; DECLARE c NO SCROLL CURSOR FOR TABLE f.wide; MOVE IN c; SET statement_timeout = 300")
    proxy.stall(new_links_too=True)
    with refused("57014", "statement timeout", ""):
        pg.execute("MOVE ALL IN c")
    pg.execute("ROLLBACK")
    proxy.cut()
    assert_nothing_left(my, backend)


@pytest.mark.slow
@pytest.mark.one_server
def test_a_silent_link_is_given_up(my, pg, proxy, backend):
    pg.execute(f"ALTER SERVER shop OPTIONS (SET port '{proxy.port}')")
    pg.execute("BEGIN; DECLARE c NO SCROLL CURSOR FOR TABLE f.wide; MOVE IN c")
    proxy.clog()
    with refused("08006", "no answer came", ""):
        pg.execute("MOVE ALL IN c")
    pg.execute("ROLLBACK")
    assert_nothing_left(my, backend)
