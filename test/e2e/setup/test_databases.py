"""add_database, alter_database and remove_database."""

import psycopg
import pytest
from harness import Cdc
from harness.mysql import quote
from harness.refusals import refused


def create(my, *tables):
    my.execute(
        "".join(f"CREATE TABLE {t} (id INT PRIMARY KEY); INSERT INTO {t} VALUES (1);" for t in map(quote, tables))
    )


def states(cdc):
    return {row["source_table"].partition(".")[2]: row["state"] for row in cdc.mappings()}


def alter(cdc, **changes):
    cdc.call("alter_database", cdc.source, cdc.my.name, **changes)


def test_patterns_match_whole_names_now_and_later(cdc, my):
    create(my, "a1", "A2", "xa1", "a1x", "a9", "b", "_b_gho")
    my.execute("CREATE VIEW a3 AS SELECT 1")
    cdc.add_database(include=r"(?i)a\d|_?b.*", exclude="a9|b.", target_schema="ods", on_delete="soft", history=True)
    create(my, "a4", "a44", "bb")
    my.execute(
        "CREATE TABLE a5 LIKE a1; INSERT INTO a5 VALUES (5); CREATE TABLE a6 AS SELECT * FROM a5; DELETE FROM a4"
    )
    cdc.assert_equal()
    assert sorted(row["target"] for row in cdc.mappings()) == [f"ods.{t}" for t in "a1 a2 a4 a5 a6 b".split()]
    assert cdc.pg.rows("SELECT id, is_deleted FROM ods.a4") == [(1, True)]
    assert cdc.pg.column("SELECT op FROM ods.a4_history ORDER BY id") == ["+I", "-D"]


def test_odd_names_stay_names(my, pg):
    odd = my.server.create_database('o"d.d; --')
    cdc = Cdc(odd, pg)
    names = ["select", 'a"b', "a`b", "a.b", "it's", "订单", "back\\slash", "$1", "x); DROP TABLE y; --", "表" * 21]
    make = "CREATE TABLE {0} ({1} INT PRIMARY KEY, `from` INT, KEY k (`from`)); INSERT INTO {0} VALUES (1, 1), (2, 2)"
    for name in names:
        odd.execute(make.format(quote(name), quote(name)))
    cdc.add_database(on_delete="soft", history=True, copy_indexes=True)
    for name in names:
        odd.execute(make.format(quote("2" + name[1:] + "2" * (len(name) < 21)), quote(name)))
        odd.execute(f"DELETE FROM {quote(name)} WHERE `from` = 1")
    cdc.assert_equal()
    assert len(cdc.mappings()) == 2 * len(names)


@pytest.mark.one_server
def test_a_name_that_a_users_view_has_fails_one_table_and_holds_up_no_other(cdc, my, pg):
    pg.execute(f"CREATE SCHEMA {my.name}; CREATE VIEW {my.name}.a AS SELECT 1; CREATE VIEW {my.name}.b AS SELECT 1")
    create(my, "a", "t")
    cdc.add_database(on_delete="soft")
    create(my, "b")
    my.execute("INSERT INTO t VALUES (2)")
    cdc.poll(lambda: pg.value(f"SELECT count(*) FROM {my.name}.t"), 2)
    assert states(cdc) == {"a": "failed", "b": "failed", "t": "streaming"}
    assert "is not a table" in cdc.table_status("b")["last_error"]
    assert sum("cannot be mapped" in notice for notice in pg.notices) == 1
    with pytest.raises(psycopg.Error, match="failed"):
        cdc.wait()

    pg.execute(f"DROP VIEW {my.name}.a")
    alter(cdc, exclude="b")
    cdc.assert_equal()
    assert states(cdc) == {"a": "streaming", "t": "streaming"}


@pytest.mark.servers("mariadb")
def test_a_table_that_cannot_be_read_fails_alone(cdc, my):
    create(my, "t")
    my.execute("CREATE TABLE versioned (id INT PRIMARY KEY) WITH SYSTEM VERSIONING")
    cdc.add_database()
    my.execute("CREATE TABLE later (id INT PRIMARY KEY) WITH SYSTEM VERSIONING; INSERT INTO later VALUES (1)")
    cdc.poll(lambda: states(cdc), {"t": "streaming", "versioned": "failed", "later": "failed"})
    assert "version" in cdc.table_status("later")["last_error"]
    my.execute("DROP TABLE later; ALTER TABLE versioned DROP SYSTEM VERSIONING; INSERT INTO versioned VALUES (1)")
    alter(cdc)
    cdc.assert_equal()
    assert states(cdc) == {"t": "streaming", "versioned": "streaming"}


@pytest.mark.one_server
def test_alter_database_covers_present_and_future_tables(cdc, my, pg):
    create(my, "a", "b", "c")
    cdc.add_database(exclude="c", deleted_column="gone")
    cdc.wait()
    alter(cdc, on_delete="soft", history=True, exclude="b")
    create(my, "d")
    cdc.wait()
    my.execute("DELETE FROM a; DELETE FROM b; DELETE FROM c; DELETE FROM d")
    cdc.assert_equal()
    for table in "acd":
        assert pg.column(f"SELECT gone FROM {my.name}.{table}") == [True]
        assert pg.column(f"SELECT op FROM {my.name}.{table}_history WHERE op = '-D'") == ["-D"]
    assert pg.rows(f"SELECT id, gone FROM {my.name}.b") == [(1, False)]

    alter(cdc, exclude="")
    assert "adopt => true" in cdc.table_status("b")["last_error"]
    alter(cdc, adopt=True)
    cdc.assert_equal()
    assert pg.column(f"SELECT gone FROM {my.name}.b") == [True]


@pytest.mark.one_server
def test_removed_mappings_stay_removed(cdc, my, pg):
    create(my, "own", "a.(b)", "a_(b)")
    cdc.add_table("own", query="SELECT id FROM own WHERE id > 1")
    assert cdc.call("add_database", cdc.source, my.name) == 2
    cdc.wait()
    cdc.call("remove_table", f'{my.name}."a.(b)"')
    alter(cdc, include=".*")
    assert sorted(states(cdc)) == ["`a_(b)`", "own"]

    cdc.call("remove_database", cdc.source, my.name)
    create(my, "later")
    my.execute("DELETE FROM `a_(b)`")
    cdc.wait()
    assert list(states(cdc)) == ["own"]
    assert pg.value(f'SELECT count(*) FROM {my.name}."a_(b)"') == 1


@pytest.mark.one_server
def test_wrong_arguments(cdc, my):
    cdc.add_source()
    for database in ("missing", "mysql"):
        with refused("3D000", "the source has no database", "SELECT"):
            cdc.call("add_database", cdc.source, database)
    for pattern in ("*", "a)|(b"):
        with refused("2201B", "include: invalid regular expression", "whole name"):
            cdc.add_database(include=pattern)
    with refused("42939", "cannot hold a target", "target_schema"):
        cdc.add_database(target_schema="pg_catalog")
    for function in ("alter_database", "remove_database"):
        with refused("42704", "has no database", "add_database"):
            cdc.call(function, cdc.source, my.name)

    cdc.add_database(on_delete="ignore")
    with refused("42710", "already mapped", "alter_database"):
        cdc.add_database()
    with refused("2201B", "exclude: invalid regular expression", "whole name"):
        alter(cdc, exclude="(")
    create(my, "t")
    cdc.assert_equal()
    with refused("55000", "from ignore to hard", "soft"):
        alter(cdc, on_delete="hard")


@pytest.mark.slow
@pytest.mark.one_server
def test_a_thousand_tables(new_mysql, pg):
    """With history, their locks do not fit into one transaction, so the worker creates some of the targets."""
    my = new_mysql("--innodb-file-per-table=0", "--loose-debug-no-sync").create_database()
    cdc = Cdc(my, pg)
    tables = [f"t{i}" for i in range(1000)]
    for table in tables:
        my.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, s TEXT); INSERT INTO {table} VALUES (1, '{table}')")
    cdc.add_database(on_delete="soft", history=True)
    assert any("the worker will create the last" in notice for notice in pg.notices)
    my.execute("ALTER TABLE t999 ADD n INT; DROP TABLE t998; RENAME TABLE t997 TO renamed")
    tables[997:] = ["renamed", "t999"]
    cdc.wait(600)
    my.execute("".join(f"INSERT INTO {table} (id) VALUES (2);" for table in tables))
    cdc.wait(600)
    assert [state for table, state in states(cdc).items() if table != "t998"] == ["streaming"] * 999
    assert [pg.value(f"SELECT count(*) FROM {my.name}.{table}_live") for table in tables] == [2] * 999
    cdc.assert_equal("t999")


@pytest.mark.one_server
def test_later_tables_are_created_with_the_rights_of_who_mapped_the_database(my, pg):
    pg.execute("""
        CREATE ROLE w; CREATE ROLE app LOGIN IN ROLE w; CREATE SCHEMA ods AUTHORIZATION app;
        GRANT USAGE ON SCHEMA mysql_cdc TO app; GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO app;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO app; GRANT SELECT ON mysql_cdc.sources TO app;
        CREATE TABLE ods.secret (id int PRIMARY KEY)""")
    app, admin = Cdc(my, pg.session("app")), Cdc(my, pg)
    app.add_source(writer="w")
    with refused("42501", "permission denied for schema public", "GRANT USAGE, CREATE"):
        app.add_database(target_schema="public")
    app.add_database(target_schema="ods", on_delete="soft", history=True)
    create(my, "secret", "t")
    admin.poll(lambda: states(admin), {"secret": "failed", "t": "streaming"})
    assert "permission denied for table ods.secret" in admin.table_status("secret")["last_error"]
    assert (
        pg.column("SELECT relowner::regrole::text FROM pg_class WHERE relname ~ '^t(_live|_history)?$'") == ["app"] * 3
    )
    assert pg.rows("SELECT id FROM ods.t UNION ALL SELECT id FROM ods.secret") == [(1,)]

    alter(admin, exclude="secret")
    admin.call("remove_database", admin.source, my.name)
    admin.add_database()
    with refused("42501", "permission denied to alter", "as that role"):
        alter(app, include=".*")


def test_a_server_that_folds_names(new_mysql, pg):
    my = new_mysql("--lower-case-table-names=1").create_database("shop")
    cdc = Cdc(my, pg)
    create(my, "First")
    cdc.add_source()
    assert cdc.call("add_table", cdc.source, "SHOP.FIRST", target="alone") == "alone"
    cdc.call("add_database", cdc.source, "Shop")
    my.execute("CREATE TABLE SHOP.Second (id INT PRIMARY KEY); INSERT INTO SECOND VALUES (1); DELETE FROM fIRST")
    cdc.assert_equal()
    assert sorted(row["target"] for row in cdc.mappings()) == ["alone", "shop.first", "shop.second"]
