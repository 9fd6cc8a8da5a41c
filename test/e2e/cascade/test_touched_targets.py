"""What users do to targets and to the database around them: TRUNCATE, SET UNLOGGED, policies and publications."""

import pytest
from harness import Cdc
from psycopg import errors

pytestmark = pytest.mark.one_server

FAMILY = """
    CREATE TABLE a (id INT PRIMARY KEY);
    CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
    CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);
    CREATE TABLE d (c INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);
    INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1, 1), (2, 2); INSERT INTO c VALUES (1, 1), (2, 2);
    INSERT INTO d VALUES (1), (2)
"""


def link_of(pg, table):
    return pg.value("SELECT target::text FROM mysql_cdc.mapping WHERE kind = 'link' AND table_name = %s", [table])


@pytest.mark.parametrize("damage", ["TRUNCATE {}", "DELETE FROM {} WHERE id = 1", "UPDATE {} SET a = 3 - a"])
@pytest.mark.resyncs
def test_a_resync_of_a_middle_target_mends_the_tables_below(my, pg, cdc, damage):
    my.execute(FAMILY)
    middle = cdc.add_table("b")
    cdc.add_table("b", target="public.other", query="SELECT * FROM b")
    cdc.follow("d")
    pg.execute(damage.format(middle))
    my.execute("DELETE FROM a WHERE id = 1")
    cdc.wait()
    cdc.call("resync", middle)
    cdc.assert_equal()


def test_a_resync_leaves_the_tables_below_alone_if_nothing_has_cascaded(my, cdc):
    my.execute(FAMILY)
    middle = cdc.add_table("b")
    cdc.follow("c")
    cdc.call("resync", middle)
    cdc.wait()
    assert [event["target"] for event in cdc.events("resync")] == [middle]


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_a_forced_policy_hides_no_row_from_cascades_or_ddl(my, pg, cdc, on_delete):
    my.execute(FAMILY)
    targets = [cdc.follow(table, on_delete=on_delete) for table in "bc"]
    pg.execute(f"CREATE ROLE keeper; GRANT ALL ON SCHEMA {my.name} TO keeper")
    for target in targets:
        pg.execute(f"ALTER TABLE {target} OWNER TO keeper, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    my.execute(
        "DELETE FROM a WHERE id = 1; ALTER TABLE c ADD n INT NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (id, n)"
    )
    cdc.assert_equal()


@pytest.mark.resyncs
def test_unlogged_targets_partitions_and_links_are_filled_after_a_crash(my, pg, cdc):
    my.execute(FAMILY)
    pg.execute("""CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
                  CREATE TABLE part PARTITION OF parted DEFAULT""")
    cdc.add_table("a", target="public.parted")
    cdc.add_table("a")
    target = cdc.follow("c")
    unlogged = [target, "part", link_of(pg, "b")]
    for table in unlogged:
        pg.execute(f"ALTER TABLE {table} SET UNLOGGED")
    pg.server.stop()
    pg.server.start()
    cdc.assert_equal()
    assert cdc.events("resync") == []

    pg.server.crash()
    cdc.assert_equal()
    assert len(cdc.events("resync")) == len(unlogged)
    my.execute("DELETE FROM a WHERE id = 1")
    cdc.assert_equal()


@pytest.mark.resyncs
def test_a_target_that_is_logged_again_before_the_worker_has_looked(my, pg, cdc):
    my.execute(FAMILY)
    target = cdc.follow("a")
    pg.execute(f"ALTER TABLE {target} SET UNLOGGED")
    cdc.pause()
    pg.server.crash()
    pg.execute(f"ALTER TABLE {target} SET LOGGED")
    cdc.resume()
    cdc.assert_equal()


@pytest.mark.resyncs
def test_a_promoted_standby_fills_an_unlogged_target(my, new_postgres):
    my.execute(FAMILY)
    primary = new_postgres()
    cdc = Cdc(my, primary.create_database())
    cdc.pg.execute(f"ALTER TABLE {cdc.follow('a')} SET UNLOGGED")
    standby = new_postgres(standby_of=primary)
    there = Cdc(my, standby.database(cdc.pg.name))
    there.wait()
    primary.kill()
    assert standby.admin.value("SELECT pg_promote()")
    there.assert_equal()


def test_history_cannot_be_made_unlogged(my, pg, cdc):
    my.execute(FAMILY)
    target = cdc.follow("a", history=True)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="cannot make history table"):
        pg.execute(f"ALTER TABLE {target}_history SET UNLOGGED")


@pytest.mark.parametrize("made_by", ["this version", "0.1.0"])
def test_a_publication_of_all_tables(my, pg, cdc, made_by):
    my.execute(FAMILY)
    kept = cdc.add_table("d", target="public.kept", on_delete="ignore")
    cdc.follow("c", on_delete="soft", history=True)
    keyless = cdc.follow("d", query="SELECT * FROM d")
    if made_by == "0.1.0":
        for table in [kept, keyless, link_of(pg, "d")]:
            pg.execute(f"ALTER TABLE {table} REPLICA IDENTITY DEFAULT")
    pg.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    my.execute("""
        DELETE FROM a WHERE id = 1; DROP TABLE d; ALTER TABLE c DROP PRIMARY KEY; UPDATE c SET id = 5;
        INSERT INTO c VALUES (1, 2); ALTER TABLE c ADD PRIMARY KEY (id); DELETE FROM c WHERE id = 5""")
    cdc.assert_equal("c")
    assert pg.column(f"SELECT c FROM {keyless}") == [2]
    assert cdc.events("error") == []


def test_each_table_of_the_catalog_can_be_published(pg):
    lacking = """
        SELECT relname FROM pg_class c
        WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r' AND relreplident = 'd'
          AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"""
    assert pg.column(lacking) == []
