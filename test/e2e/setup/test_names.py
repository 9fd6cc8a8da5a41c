"""Targets that stay with their name, names that the extension has to choose, and tables that stay out of a rule."""

import pytest
from harness import Cdc

pytestmark = pytest.mark.one_server


def create(my, *tables):
    for table in tables:
        my.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (1)")


def targets(cdc):
    """The bare name of each table's target."""
    return {row["source_table"].split(".")[1]: row["target"].split(".")[-1] for row in cdc.mappings()}


def rules(pg, columns):
    return pg.rows(f"SELECT {columns} FROM mysql_cdc.rules ORDER BY source, kind, pattern")


@pytest.mark.resyncs
def test_grants_stay_with_the_name_for_an_owner_who_is_no_superuser(my, pg):
    pg.execute("""
        CREATE ROLE reader; CREATE ROLE app LOGIN; CREATE SCHEMA ods AUTHORIZATION app;
        GRANT USAGE ON SCHEMA mysql_cdc TO app; GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO app;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO app;
        GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables TO app""")
    cdc = Cdc(my, pg.session("app"))
    create(my, "t")
    cdc.add_database(target_schema="ods", on_delete="soft", history=True)
    cdc.pg.execute("GRANT SELECT ON ods.t, ods.t_live, ods.t_history TO reader")
    cdc.wait()
    my.execute("RENAME TABLE t TO t_old")
    cdc.wait()
    assert targets(cdc) == {"t_old": "t_old"}

    cdc.pause()
    create(my, "t", "t_pkey")
    cdc.call("alter_database", cdc.source, my.name)
    cdc.resume()
    Cdc(my, pg).assert_equal()
    assert targets(cdc) == {"t": "t", "t_old": "t_old", "t_pkey": "t_pkey"}
    readable = """SELECT relname FROM pg_class WHERE relnamespace = 'ods'::regnamespace
                  AND has_table_privilege('reader', oid, 'SELECT') ORDER BY 1"""
    assert pg.column(readable) == ["t", "t_history", "t_live"]


@pytest.mark.parametrize("separator", [",", "; RENAME TABLE"])
@pytest.mark.resyncs
def test_a_target_stays_with_its_name_when_the_newcomer_is_mapped_too(my, cdc, separator):
    create(my, "t", "t_new")
    target = cdc.follow("t")
    cdc.follow("t_new")
    my.execute(f"RENAME TABLE t TO t_old{separator} t_new TO t; INSERT INTO t VALUES (2)")
    cdc.assert_equal("t", target)


@pytest.mark.resyncs
def test_a_table_is_renamed_aside_and_made_anew_during_its_first_copy(my, new_postgres):
    server = new_postgres()
    server.set("mysql_cdc.chunk_rows", 5)
    server.set("mysql_cdc.copy_rows_per_second", 5)
    cdc = Cdc(my, server.create_database())
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES " + ",".join(f"({n})" for n in range(500)))
    cdc.add_database(on_delete="soft")
    kept = cdc.add_table("t", target="kept", on_delete="ignore", query="SELECT id FROM t WHERE id < 3 OR id > 499")
    cdc.poll(lambda: cdc.pg.value(f"SELECT count(*) FROM {my.name}.t") > 0)
    my.execute("RENAME TABLE t TO t_old; CREATE TABLE t LIKE t_old; INSERT INTO t VALUES (0), (1), (2), (500)")
    server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.assert_equal("t_old")
    cdc.assert_equal("t", f"{my.name}.t")
    assert cdc.pg.column(f"SELECT id FROM {kept} ORDER BY id") == [0, 1, 2, 500]


@pytest.mark.resyncs
def test_a_rename_is_final_after_a_day(my, pg, cdc):
    create(my, "a", "b")
    cdc.add_table("a")
    cdc.follow("b")
    my.execute("""
        SET @now = UNIX_TIMESTAMP();
        SET timestamp = @now - 25 * 3600; RENAME TABLE a TO a2;
        SET timestamp = @now - 23 * 3600; RENAME TABLE b TO b2;
        SET timestamp = DEFAULT""")
    create(my, "a", "b")
    cdc.assert_equal()
    assert targets(cdc) == {"a2": "a", "b": "b"}


@pytest.mark.resyncs
def test_on_ddl_stop_halts_before_a_target_returns_to_its_name(my, cdc):
    create(my, "t")
    cdc.add_source(on_ddl="stop")
    cdc.follow("t")
    my.execute("RENAME TABLE t TO t_old")
    cdc.wait_for_state("paused")
    cdc.resume()
    cdc.wait()
    create(my, "t")
    cdc.wait_for_state("paused")
    assert targets(cdc) == {"t_old": "t"}
    cdc.resume()
    cdc.assert_equal("t")


def test_users_relations_keep_their_names(my, pg, cdc):
    create(my, "t")
    pg.execute("CREATE VIEW t_live AS SELECT 7; CREATE TABLE t_history (id int); CREATE TYPE t_live_2 AS ENUM ()")
    cdc.follow("t", target="t", on_delete="soft", history=True)
    row = cdc.table_status("t")
    assert (row["live_view"], row["history"]) == ("t_live_3", "t_history_2")
    assert pg.rows("SELECT * FROM t_live, t_live_3") == [(7, 1)]


def test_each_target_takes_up_its_own_history_and_marks_again(my, pg, cdc):
    a, b = "x" * 60 + "a", "x" * 60 + "b"
    create(my, a, b)
    cdc.add_database(on_delete="soft", history=True, deleted_column="gone")
    cdc.wait()
    before = {table: cdc.table_status(table) for table in (a, b)}
    cdc.call("remove_database", cdc.source, my.name)
    pg.execute(f"DROP VIEW {before[b]['live_view']}")
    for table in (b, a):
        cdc.add_table(table, history=True, adopt=True)
        row = cdc.table_status(table)
        assert (row["history"], row["deleted_column"]) == (before[table]["history"], "gone")

    pg.execute(f"DROP SCHEMA {my.name} CASCADE")
    assert pg.rows("TABLE mysql_cdc.owned_objects") == []


def test_numbered_targets_are_adopted_by_their_own_tables(my, cdc):
    create(my, "Item", "item", "ITEM")
    cdc.add_database()
    cdc.wait()
    before = targets(cdc)
    assert before["item"] == "item" and len(set(before.values())) == 3
    cdc.call("remove_database", cdc.source, my.name)
    cdc.add_database(adopt=True)
    cdc.assert_equal()
    assert targets(cdc) == before


def test_a_query_reads_columns_whose_names_are_equal_in_63_bytes(my, pg, cdc):
    my.execute(f"CREATE TABLE t (id INT PRIMARY KEY, {'a' * 63}x INT, {'a' * 63}y INT); INSERT INTO t VALUES (1, 2, 3)")
    target = cdc.follow("t", query="SELECT * FROM t")
    my.execute(f"ALTER TABLE t MODIFY {'a' * 63}y INT FIRST; INSERT INTO t VALUES (6, 4, 5)")
    cdc.wait()
    assert pg.rows(f"SELECT * FROM {target} ORDER BY id") == [(1, 2, 3), (4, 5, 6)]


def test_a_query_may_take_the_name_of_a_mark(my, pg, cdc):
    create(my, "t")
    target = cdc.follow("t", on_delete="soft")
    cdc.call("alter_table", target, "SELECT id, id + 1 AS deleted_at FROM t")
    cdc.wait()
    assert pg.rows(f"SELECT id, deleted_at FROM {target}_live") == [(1, 2)]


def test_removed_tables_stay_out_whatever_the_patterns_become(my, pg, cdc):
    create(my, "masked", "removed", "dropped", "gone", "kept")
    masked = cdc.add_table("masked", query="SELECT id FROM masked WHERE id > 1")
    cdc.add_database(exclude="tmp")
    cdc.wait()
    my.execute("DROP TABLE gone")
    cdc.wait()
    cdc.call("remove_table", f"{my.name}.removed")
    pg.execute(f"DROP TABLE {my.name}.removed, {my.name}.dropped, {my.name}.gone, {masked}")
    assert rules(pg, "exclude, removed_tables") == [("tmp", ["removed", "masked", "dropped"])]

    cdc.call("alter_database", cdc.source, my.name, exclude="other", adopt=True)
    create(my, "gone")
    my.execute("RENAME TABLE removed TO removed_old; CREATE TABLE removed LIKE removed_old")
    cdc.assert_equal()
    assert sorted(targets(cdc)) == ["gone", "kept"]
    cdc.add_table("dropped")
    cdc.assert_equal("dropped")


def test_rules_shows_the_present_settings_to_those_who_may_see_the_source(my, pg, cdc):
    create(my, "o1")
    cdc.add_database(include="a.*", target_schema="ods", deleted_column="gone")
    cdc.call("add_route", cdc.source, rf"{my.name}\.o\d", "orders")
    cdc.call("alter_database", cdc.source, my.name, exclude="ab", history=True)
    cdc.call("set_delete_mode", "orders", "soft")
    pg.execute('ALTER TABLE orders RENAME TO "All"')
    columns = "database, pattern, target, target_schema, include, exclude, on_delete, history, deleted_column"
    assert rules(pg, columns) == [
        (my.name, None, None, "ods", "a.*", "ab", "hard", True, "gone"),
        (None, rf"{my.name}\.o\d", 'public."All"', None, None, None, "soft", False, None),
    ]
    pg.execute("""
        CREATE ROLE stranger LOGIN; CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
        GRANT USAGE ON SCHEMA mysql_cdc TO PUBLIC; GRANT SELECT ON mysql_cdc.rules TO PUBLIC""")
    assert [len(rules(pg.session(role), "*")) for role in ("stranger", "monitor")] == [0, 2]


@pytest.mark.parametrize("removal", ["SELECT mysql_cdc.remove_table('orders')", "DROP TABLE orders"])
@pytest.mark.parametrize("has_a_shard", [False, True])
def test_routes_without_tables_go_with_their_target(my, pg, cdc, removal, has_a_shard):
    pg.execute("CREATE TABLE orders (_cdc_source text, _cdc_table text, id int, UNIQUE (_cdc_source, _cdc_table, id))")
    if has_a_shard:
        create(my, "o1")
    far = Cdc(my, pg, "far")
    for source, patterns in [(cdc, ["o1", "o2"]), (far, ["o3"])]:
        source.add_source()
        for pattern in patterns:
            source.call("add_route", source.source, rf"{my.name}\.{pattern}", "orders")
    cdc.call("add_route", cdc.source, rf"{my.name}\.p1", "payments")
    pg.execute(removal)
    assert rules(pg, "target") == [("public.payments",)]
