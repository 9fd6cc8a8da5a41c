"""Databases that the real 0.1.0 made: before the update, after it, and restored from a dump."""

import pytest
from harness import Cdc, catalog, poll
from harness.background import Repeat
from harness.postgres import program
from harness.refusals import refused, statement_in
from harness.system import run

UPDATE = "ALTER EXTENSION mysql_cdc UPDATE"
ROWS = 1000
TABLES = """
    CREATE TABLE parent (code VARCHAR(9) PRIMARY KEY);
    CREATE TABLE child (id INT PRIMARY KEY, code VARCHAR(9),
                        FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE);
    CREATE TABLE keyless (v INT);
    CREATE TABLE kinds (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, e ENUM('a', 'it''s') DEFAULT 'a',
                        s SET('x', 'y'), d DECIMAL(8, 2), at DATETIME(3), ts TIMESTAMP NULL,
                        l VARCHAR(9) CHARSET latin1, b BLOB, g INT AS (d * 2) STORED, UNIQUE KEY (l));
    INSERT INTO parent VALUES ('a'), ('b'); INSERT INTO child VALUES (1, 'a'), (2, 'b');
    INSERT INTO keyless VALUES (1), (1); INSERT INTO kinds (s, d, l) VALUES ('x,y', 1.5, 'é')"""


def fill(my, table):
    my.execute(f"CREATE TABLE {table} (name VARCHAR(9), id INT, v INT, PRIMARY KEY (name, id))")
    my.execute(f"INSERT INTO {table} VALUES " + ",".join(f"('é{id % 7}', {id}, 0)" for id in range(ROWS)))


def stop_in_mid_pass(cdc, table, start):
    """Leaves a copy or resync of the table under way, and too slow to end."""
    cdc.pg.server.set("mysql_cdc.chunk_rows", 5)
    cdc.pg.server.set("mysql_cdc.copy_rows_per_second", 5)
    start()
    poll(lambda: 0 < cdc.table_status(table)["rows_copied"] < ROWS)


def full_speed(server):
    server.set("mysql_cdc.chunk_rows", 500)
    server.set("mysql_cdc.copy_rows_per_second", 0)


def update_package(packages):
    packages.install_present()
    packages.server.restart()


@pytest.mark.parametrize("way", ["update", "dump"])
def test_it_goes_on_from_mid_copy_with_a_prepared_transaction(my, packages, prepared_xa, tmp_path, way):
    server = packages.server
    my.execute(TABLES)
    fill(my, "big")
    cdc = Cdc(my, server.create_database())
    cdc.add_database(on_delete="soft", history=True, exclude="big")
    cdc.wait()
    with prepared_xa("INSERT INTO keyless VALUES (2); UPDATE kinds SET e = 'it''s'"):
        cdc.wait()
        assert cdc.pg.value("SELECT count(*) FROM mysql_cdc.xa_prepared") == 1
        stop_in_mid_pass(cdc, "big", lambda: cdc.add_table("big", history=True))
        if way == "dump":
            run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", cdc.pg.dsn])
            cdc.pause()
        update_package(packages)
        full_speed(server)
        my.execute("""
            DELETE FROM parent WHERE code = 'a'; INSERT INTO keyless VALUES (3); UPDATE big SET v = 1 WHERE id = 0;
            CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)""")
        assert cdc.table_status("big")["state"] == "copying"

        if way == "dump":
            cdc = Cdc(my, server.create_database(extension=False))
            run([program("pg_restore"), "--exit-on-error", "--dbname", cdc.pg.dsn, tmp_path / "dump"])
            cdc.resume()
        else:
            cdc.pg.execute(statement_in(cdc.status()["last_error"]))
        # Nothing calls the extension before the stream moves again.
        poll(lambda: cdc.pg.column(f"SELECT v FROM {my.name}.keyless ORDER BY v"), [1, 1, 3])
    my.execute(
        "ALTER TABLE kinds ADD n INT DEFAULT 7; INSERT INTO kinds (l, at) VALUES ('ü', '2020-01-02 03:04:05.678')"
    )

    cdc.assert_equal()
    pg = cdc.pg
    assert len(cdc.mappings()) == 6
    assert cdc.events("resync") == []
    assert pg.value(f"SELECT count(*) FROM {my.name}.big_history WHERE cause = 'copy'") == ROWS
    assert cdc.table_status("big")["rows_copied"] == ROWS
    assert pg.column(f"SELECT id FROM {my.name}.child WHERE is_deleted") == [1]
    assert catalog.definitions(pg) == catalog.definitions(server.create_database())
    unguarded = """SELECT relname FROM pg_class c WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r'
                   AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled = 'A')"""
    assert pg.column(unguarded) == []


@pytest.mark.one_server
def test_a_resync_keeps_the_keys_that_it_has_seen(my, packages):
    fill(my, "big")
    cdc = Cdc(my, packages.server.create_database())
    target = cdc.follow("big", history=True)
    cdc.pg.execute(f"INSERT INTO {target} VALUES ('stray', 0, 0)")
    stop_in_mid_pass(cdc, "big", lambda: cdc.call("resync", target))
    poll(lambda: cdc.pg.value("SELECT count(*) FROM mysql_cdc.sync_seen"))
    update_package(packages)
    full_speed(packages.server)
    cdc.pg.execute(UPDATE)
    cdc.assert_equal()
    assert cdc.pg.value(f"SELECT count(*) FROM {target}_history WHERE cause <> 'copy'") == 1
    assert cdc.pg.value("SELECT syncs_started FROM mysql_cdc.mapping_progress") == 2


@pytest.mark.one_server
def test_what_works_before_the_update(my, packages):
    my.execute(f"{TABLES}; CREATE TABLE shard_1 (id INT PRIMARY KEY); CREATE TABLE shard_2 (id INT PRIMARY KEY)")
    pg = packages.server.create_database()
    cdc, other = Cdc(my, pg), Cdc(my, pg, "other")
    child, kinds = cdc.add_table("child"), cdc.add_table("kinds", history=True)
    cdc.call("add_route", "src", rf"{my.name}\.shard_.*", "public.merged")
    cdc.wait()
    pg.execute("CREATE ROLE leaving SUPERUSER; SET ROLE leaving")
    other.follow("keyless")
    pg.execute("RESET ROLE")

    packages.install_present()
    with refused("55000", "library of an earlier version", "Restart PostgreSQL"):
        pg.execute(UPDATE)
    packages.server.restart()

    poll(lambda: cdc.status()["pid"])
    assert cdc.status()["state"] == "failed"
    assert UPDATE in cdc.status()["last_error"]
    assert 'mysql_cdc_source_state{source="src",state="failed"} 1' in cdc.call("metrics")
    assert {row["state"] for row in cdc.mappings()} == {"streaming"}
    for call in (cdc.wait, cdc.resume, lambda: cdc.add_table("parent")):
        with refused("55000", "must be updated from version 0.1.0", UPDATE):
            call()
    other.pause()
    pg.execute("REASSIGN OWNED BY leaving TO postgres")
    assert other.status()["owner"] == "postgres"
    pg.execute(f"DROP TABLE {child}, public.merged, {kinds}_history")
    assert [(row["target"], row["history"]) for row in cdc.mappings()] == [(kinds, None)]
    assert len(cdc.events("mapping")) == 3

    monitor = pg.session()
    with Repeat(lambda: monitor.rows("SELECT mysql_cdc.metrics(), count(*) FROM mysql_cdc.events"), pause=0) as reads:
        reads.advance(3)
        pg.execute(UPDATE)
        reads.advance(3)
    my.execute("DELETE FROM parent; UPDATE kinds SET d = 2; INSERT INTO shard_1 VALUES (1)")
    cdc.assert_equal()
    assert (cdc.status()["last_error"], cdc.events("error"), cdc.events("resync")) == (None, [], [])
    assert other.status()["state"] == "paused"
    assert pg.column("SELECT table_name FROM mysql_cdc.tracked_table ORDER BY 1") == ["keyless", "kinds"]
    assert pg.column("SELECT tablename FROM pg_tables WHERE tablename ^@ 'link_'") == []
