"""The update script, run on the released install script: it equals a fresh install, and keeps what users made."""

from pathlib import Path

import pytest
from harness import REPOSITORY, catalog
from harness.postgres import program
from harness.system import run
from psycopg import errors

USERS_GRANTS = """
    CREATE ROLE alice LOGIN; CREATE ROLE bob;
    GRANT USAGE ON SCHEMA mysql_cdc TO alice, bob;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO alice WITH GRANT OPTION;
    GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables, mysql_cdc.events TO alice;
    GRANT EXECUTE ON FUNCTION mysql_cdc.metrics TO PUBLIC;
    SET ROLE alice; GRANT EXECUTE ON FUNCTION mysql_cdc.pause, mysql_cdc.add_table TO bob; RESET ROLE"""


@pytest.fixture
def old(pg_server):
    database = pg_server.create_database(extension=False)
    database.execute("CREATE EXTENSION mysql_cdc VERSION '0.1.0'")
    return database


def dumped_and_restored(pg, file):
    run([program("pg_dump"), "--format=custom", "--file", file, pg.dsn])
    restored = pg.server.create_database(extension=False)
    run([program("pg_restore"), "--exit-on-error", "--dbname", restored.dsn, file])
    return restored


def test_fresh_updated_and_restored_are_equal(pg, old, tmp_path):
    restored = dumped_and_restored(old, tmp_path / "dump")
    old.execute("""
        CREATE ROLE another_admin SUPERUSER LOGIN; CREATE ROLE reader;
        ALTER DEFAULT PRIVILEGES FOR ROLE another_admin GRANT ALL ON TABLES TO reader;
        ALTER DEFAULT PRIVILEGES FOR ROLE another_admin GRANT ALL ON SEQUENCES TO reader;
        ALTER DEFAULT PRIVILEGES FOR ROLE another_admin GRANT ALL ON FUNCTIONS TO reader""")
    old.session("another_admin").execute("ALTER EXTENSION mysql_cdc UPDATE")
    assert catalog.definitions(old) == catalog.definitions(pg)
    assert catalog.definitions(restored) == catalog.definitions(pg)
    assert catalog.grants(old) == catalog.grants(restored) == catalog.grants(pg) == []


def test_grants_and_views_outlast_the_update_and_a_dump(old, tmp_path):
    old.execute(USERS_GRANTS)
    for view in ("sources", "tables", "events"):
        old.execute(f"CREATE VIEW our_{view} AS TABLE mysql_cdc.{view}")
    for name, arguments in old.rows("""
            SELECT proname, array_to_string(ARRAY(SELECT 'NULL::' || t::regtype FROM unnest(proargtypes) t), ', ')
            FROM pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace AND prorettype <> 'event_trigger'::regtype"""):
        old.execute(f"CREATE VIEW calls_{name} AS SELECT 1 AS one FROM mysql_cdc.{name}({arguments})")
    before = catalog.grants(old)

    old.execute("ALTER EXTENSION mysql_cdc UPDATE")
    assert catalog.grants(old) == before
    assert catalog.grants(dumped_and_restored(old, tmp_path / "dump")) == before
    alice = old.session("alice")
    assert "mysql_cdc_source_state" in alice.value("SELECT mysql_cdc.metrics()")
    for view in ("sources", "tables", "events"):
        assert alice.rows(f"TABLE mysql_cdc.{view}") == old.rows(f"TABLE our_{view}") == []


def test_an_old_dump_keeps_its_grants_by_way_of_the_old_version(old, tmp_path):
    old.execute(USERS_GRANTS)
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", old.dsn])
    restored = old.server.create_database(extension=False)
    restored.execute("CREATE EXTENSION mysql_cdc VERSION '0.1.0'")
    with pytest.raises(RuntimeError, match=r'(?s)schema "mysql_cdc" already exists.*ignored on restore: 1\b'):
        run([program("pg_restore"), "--dbname", restored.dsn, tmp_path / "dump"])
    restored.execute("ALTER EXTENSION mysql_cdc UPDATE")
    assert catalog.grants(restored) == catalog.grants(old) != []


def test_the_update_waits_for_readers_as_lock_timeout_says(old):
    reader = old.session()
    with reader.connection.transaction():
        reader.rows("TABLE mysql_cdc.events")
        old.execute("SET lock_timeout = '300ms'")
        with pytest.raises(errors.LockNotAvailable):
            old.execute("ALTER EXTENSION mysql_cdc UPDATE")
    old.execute("ALTER EXTENSION mysql_cdc UPDATE")
    assert old.value("SHOW lock_timeout") == "300ms"


def test_a_function_is_extended_under_its_grants_and_views(pg, tmp_path):
    pg.execute("""
        CREATE ROLE alice;
        CREATE FUNCTION mysql_cdc.f(a int, b int DEFAULT 2) RETURNS TABLE (x int) LANGUAGE sql AS 'SELECT a + b';
        GRANT EXECUTE ON FUNCTION mysql_cdc.f TO alice;
        CREATE FUNCTION mysql_cdc.g(a int) RETURNS TABLE (x int, y int) LANGUAGE sql AS 'SELECT a, 2';
        CREATE VIEW v AS SELECT * FROM mysql_cdc.f(1) f1, mysql_cdc.f(b => 5, a => 1) f2 (z), mysql_cdc.g(7) g (p, q);
        CREATE MATERIALIZED VIEW m AS SELECT * FROM mysql_cdc.g(7)""")
    pg.execute((REPOSITORY / "sql/updates/05_extend_function.sql").read_text())
    pg.execute("""
        CREATE FUNCTION pg_temp.f(a int, b int DEFAULT 2, c int DEFAULT 10) RETURNS TABLE (x int)
          LANGUAGE sql AS 'SELECT a + b + c';
        CALL pg_temp.extend_function('f');
        CREATE FUNCTION pg_temp.g(a int) RETURNS TABLE (x int, y int, z text) LANGUAGE sql AS $$SELECT a, 3, 'z'$$;
        CALL pg_temp.extend_function('g');
        REFRESH MATERIALIZED VIEW m""")
    for database in (pg, dumped_and_restored(pg, tmp_path / "dump")):
        assert database.rows("SELECT * FROM v, m") == [(13, 16, 7, 3, 7, 3)]
        assert "alice=X" in database.value("SELECT proacl::text FROM pg_proc WHERE oid = 'mysql_cdc.f'::regproc")

    pg.execute("CREATE FUNCTION pg_temp.f(a text) RETURNS TABLE (x int) LANGUAGE sql AS 'SELECT 1'")
    with pytest.raises(errors.RaiseException, match="does not extend"):
        pg.execute("CALL pg_temp.extend_function('f')")


def test_the_released_signatures_are_only_extended(pg, old):
    released = (Path(__file__).parent / "signatures-0.1.0.txt").read_text().splitlines()
    assert catalog.signatures(old) == released
    # The one default that has changed: indexes are copied unless the call says otherwise.
    released = [
        line.replace("copy_indexes boolean DEFAULT false", "copy_indexes boolean DEFAULT NULL::boolean")
        for line in released
    ]
    present = [line + "," for line in catalog.signatures(pg)]
    assert [line for line in released if not any(it.startswith(line + ",") for it in present)] == []


def test_the_present_signatures_are_pinned(pg):
    """A change to a function's arguments or result, or to the columns of a view or table, must edit this listing."""
    assert catalog.signatures(pg) == (Path(__file__).parent / "signatures-0.2.0.txt").read_text().splitlines()
