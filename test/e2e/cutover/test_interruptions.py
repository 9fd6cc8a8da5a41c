"""A refusal, a failure or a crash at any step leaves a working mirror, from which the cut-over can be made later."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from harness import poll
from harness.cutover import assert_constraints_are_true, cut_over, plan, prepare, read_only

pytestmark = [pytest.mark.one_server, pytest.mark.servers("mariadb", "mysql80", "mysql84", "mysql96")]

# Counts the DDL commands, and at the chosen one raises or waits for a lock.
TRAP = """
    CREATE SEQUENCE public.commands;
    CREATE FUNCTION public.trap() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
      IF nextval('public.commands') = current_setting('trap.fail_at', true)::int THEN RAISE 'trapped'; END IF;
      IF tg_tag = current_setting('trap.wait_at', true) THEN PERFORM pg_advisory_xact_lock(1); END IF;
    END $$;
    CREATE EVENT TRIGGER trap ON ddl_command_end EXECUTE FUNCTION public.trap()"""

SHAPE = """
    SELECT concat_ws(' ', c.oid::regclass, attname, attnotnull, attidentity, attgenerated, atthasdef, relchecks,
                     (SELECT indisunique FROM pg_index WHERE indexrelid = c.oid),
                     (SELECT count(*) FROM pg_trigger WHERE tgrelid = c.oid))
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    WHERE relnamespace = %s::regnamespace ORDER BY 1"""


@pytest.fixture
def mirror(my, cdc):
    my.execute("""
        CREATE TABLE t (
          id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL DEFAULT 1 CHECK (n > 0), twice INT AS (n * 2), u INT UNIQUE,
          up INT, FOREIGN KEY (up) REFERENCES t (id));
        INSERT INTO t (u) VALUES (1), (2)""")
    cdc.follow("t", on_delete="soft")
    my.execute("DELETE FROM t WHERE id = 2")
    cdc.wait()


def finish(my, pg, cdc):
    my.execute("INSERT INTO t (u) VALUES (2)")
    cdc.assert_equal()
    cut_over(cdc)
    assert_constraints_are_true(pg, my.name)
    assert pg.column("SELECT id FROM t_deleted") == [2]
    assert pg.rows("INSERT INTO t DEFAULT VALUES RETURNING id, twice") == [(4, 2)]


def test_refusals(my, pg, cdc, mirror):
    refused = psycopg.errors.ObjectNotInPrerequisiteState
    with pytest.raises(refused, match="not read_only"):
        cdc.call("cut_over", cdc.source)
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="negative"):
        cut_over(cdc, timeout="-1 second")
    with pg.connection.transaction():
        pg.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        assert plan(cdc)["t_id_identity"]["detail"] == "The next id is 3."
    with pytest.raises(refused, match="READ COMMITTED"), pg.connection.transaction():  # noqa: PT012
        pg.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        cut_over(cdc)

    other = my.session()
    other.execute("XA START 'x'; UPDATE t SET n = 5; XA END 'x'; XA PREPARE 'x'")
    with pytest.raises(refused, match="prepared XA"):
        cut_over(cdc)
    other.execute("XA ROLLBACK 'x'")

    reader = pg.session()
    with reader.connection.transaction():
        reader.execute(f"TABLE {my.name}.t_live")
        with pytest.raises(psycopg.errors.QueryCanceled, match="holds a lock"):
            cut_over(cdc, timeout="1 second")

    pg.execute(f"CREATE VIEW gone AS SELECT id FROM {my.name}.t WHERE is_deleted")
    with pytest.raises(refused, match=r"blocked by public\.gone"):
        cut_over(cdc)
    pg.execute("DROP VIEW gone")

    cdc.pause()
    with pytest.raises(refused, match="paused"):
        cut_over(cdc)
    cdc.resume()
    with pg.connection.transaction(force_rollback=True):
        cut_over(cdc)
    finish(my, pg, cdc)


@pytest.mark.slow
@pytest.mark.parametrize("function", ["prepare_cutover", "cut_over"])
def test_a_failure_at_each_command_changes_nothing(my, pg, cdc, mirror, function):
    if function == "cut_over":
        prepare(cdc)
    pg.execute(TRAP)
    before = pg.column(SHAPE, [my.name])
    session = pg.session()
    with read_only(my):
        for step in itertools.count(1):
            session.execute(f"SELECT setval('commands', 1, false); SET trap.fail_at = {step}")
            try:
                with session.connection.transaction(force_rollback=True):
                    session.execute(f"SELECT mysql_cdc.{function}(%s)", [cdc.source])
                break
            except psycopg.errors.RaiseException:
                assert pg.column(SHAPE, [my.name]) == before
    assert step > (15 if function == "cut_over" else 2)
    finish(my, pg, cdc)


@pytest.mark.parametrize("command", [pytest.param("ALTER INDEX", marks=pytest.mark.slow), "DROP SERVER"])
def test_crashes(my, pg, cdc, mirror, command):
    cdc.call("prepare_cutover", cdc.source)
    pg.server.crash()
    cdc.wait()
    assert plan(cdc)["u"]["status"] == "done"

    pg.execute(TRAP + "; SELECT pg_advisory_lock(1)")
    before = pg.column(SHAPE, [my.name])
    session = pg.session()
    session.execute(f"SET trap.wait_at = '{command}'")
    with read_only(my), ThreadPoolExecutor() as pool:
        call = pool.submit(session.execute, "SELECT mysql_cdc.cut_over(%s)", [cdc.source])
        poll(lambda: pg.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"), 1)
        pg.server.crash()
        assert isinstance(call.exception(), psycopg.OperationalError)
    assert pg.column(SHAPE, [my.name]) == before
    finish(my, pg, cdc)

    pg.server.crash()
    assert pg.value("SELECT count(*) FROM mysql_cdc.sources") == 0
    assert_constraints_are_true(pg, my.name)


def test_a_write_in_spite_of_read_only_is_not_lost(my, pg, cdc, mirror):
    pg.execute(TRAP + "; SELECT pg_advisory_lock(1)")
    session = pg.session()
    session.execute("SET trap.wait_at = 'CREATE TRIGGER'")
    with read_only(my), ThreadPoolExecutor() as pool:
        call = pool.submit(session.execute, "SELECT mysql_cdc.cut_over(%s)", [cdc.source])
        poll(lambda: pg.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"), 1)
        my.execute("INSERT INTO t (u) VALUES (7)")
        pg.execute("SELECT pg_advisory_unlock(1)")
        call.result()
    assert pg.column(f"SELECT u FROM {my.name}.t ORDER BY id") == [1, 7]
