"""Native types, casts and a time zone together with recovery, foreign tables, continuous queries and indexes."""

import pytest
from harness.column_types import enum_types, types_of
from harness.recovery import as_of, assert_round_trip, commit

SETTINGS = {"types": "native", "time_zone": "Europe/Berlin", "casts": '{"binary(16)": "uuid"}'}
TABLE = """
    SET sql_mode = '';
    CREATE TABLE t (name VARCHAR(9), kind ENUM('b', 'a', 'old'), flag BOOL, bit BIT(1), tags SET('x', 'y'), at DATETIME,
      ref BINARY(16), PRIMARY KEY (name, kind), KEY (name(3)), KEY (kind, flag), KEY (tags), KEY (at));
    INSERT INTO t VALUES ('Ann', 'a', 1, 0, 'x,y', '2024-10-27 02:30', 'sixteen bytes...'),
                         ('ANN', 'old', 0, 1, '', '2024-07-01', NULL), ('Bob', 'wrong', NULL, NULL, NULL, NULL, NULL)"""


@pytest.mark.resyncs
def test_undo_and_as_of(my, pg, cdc):
    my.execute(TABLE)
    target = cdc.follow("t", history=True, **SETTINGS)
    assert_round_trip(cdc, "DELETE FROM t")
    assert_round_trip(cdc, "UPDATE t SET name = 'ann', flag = NOT flag, tags = 'y', at = NULL, ref = 'a' WHERE flag")
    cdc.wait()
    rows = sorted(pg.rows(f"SELECT name, kind, flag::int, tags FROM {target}"), key=repr)
    position = commit(my, "DELETE FROM t WHERE kind = 'old'")
    my.execute("ALTER TABLE t MODIFY kind ENUM('a', 'b') NOT NULL, MODIFY flag INT")
    cdc.assert_equal()
    assert as_of(pg, target, position, "name, kind, flag, tags") == rows


def test_foreign_tables_equal_the_target_also_after_ddl(my, pg, cdc):
    my.execute(TABLE)
    target = cdc.follow("t", **SETTINGS)
    pg.execute(f"CREATE SCHEMA live; IMPORT FOREIGN SCHEMA {my.name} FROM SERVER {cdc.source} INTO live")
    assert types_of(pg, "live.t") == types_of(pg, target)
    for labels in ("'b', 'a', 'old'", "'new', 'b', 'a', 'old'", "'old', 'new', 'b', 'a'"):
        my.execute(f"ALTER TABLE t MODIFY kind ENUM({labels}) NOT NULL")
        cdc.wait()
        for condition in ("true", "name = 'ann' AND flag", "kind > 'a'", "at = '2024-10-27 01:30+00'"):
            query = f"SELECT t::text FROM {{}} t WHERE {condition} ORDER BY name, kind"
            assert pg.rows(query.format("live.t")) == pg.rows(query.format(target))
        assert pg.value(f"SELECT count(*) FROM live.t JOIN {target} USING (name, kind)") == 3


@pytest.mark.one_server
def test_a_foreign_table_that_cannot_follow_does_not_stop_the_source(my, pg, cdc):
    my.execute(TABLE)
    cdc.follow("t", **SETTINGS)
    pg.execute(f"""
        CREATE SCHEMA live; IMPORT FOREIGN SCHEMA {my.name} FROM SERVER {cdc.source} INTO live;
        CREATE ROLE analyst; GRANT USAGE ON SCHEMA live TO analyst; ALTER FOREIGN TABLE live.t OWNER TO analyst""")
    my.execute("ALTER TABLE t MODIFY kind ENUM('old', 'a', 'b') NOT NULL")
    cdc.assert_equal()
    assert "run: ALTER FOREIGN TABLE" in str(cdc.events("schema"))


@pytest.mark.resyncs
def test_create_table_select_with_labels_that_the_type_lacks(my, pg, cdc):
    cdc.add_database(types="native")
    for labels, value in [("'a'", "a"), ("'a', 'b'", "b")]:
        my.execute(
            f"DROP TABLE IF EXISTS r; CREATE TABLE r (id INT PRIMARY KEY, e ENUM({labels})) SELECT 1 id, '{value}' e"
        )
        cdc.assert_equal()
    my.execute("SET sql_mode = ''; INSERT INTO r VALUES (2, 'none'); CREATE TABLE backup AS SELECT * FROM r")
    cdc.assert_equal()
    assert pg.column(f"SELECT e::text FROM {my.name}.backup ORDER BY id") == ["b", ""]


@pytest.mark.one_server
def test_a_new_time_zone_moves_a_domain_and_a_float_goes_back_to_its_decimal(my, pg, cdc):
    my.execute("""CREATE TABLE t (id INT PRIMARY KEY, at DATETIME, price DECIMAL(10, 2));
                  INSERT INTO t VALUES (1, '2024-01-01 12:00', 12345.67)""")
    pg.execute("CREATE DOMAIN moment AS timestamptz")
    target = cdc.follow("t", casts='{"datetime": "public.moment", "decimal": "real"}', time_zone="Asia/Shanghai")
    cdc.call("alter_table", target, time_zone="UTC")
    assert pg.value(f"SELECT at = '2024-01-01 12:00+00' FROM {target}")
    cdc.call("alter_table", target, casts="{}")
    assert pg.value(f"SELECT price::text FROM {target}") == "12345.67"


@pytest.mark.one_server
def test_a_continuous_query_follows_labels(my, pg, cdc):
    my.execute(TABLE)
    target = cdc.follow("t", **SETTINGS)
    query = f"SELECT kind, count(*) AS n FROM {target} WHERE name = 'ann' AND kind <> 'b' GROUP BY kind"
    cdc.call("add_query", "counts", query)
    for labels, added in (("'new', 'b', 'a', 'old'", "new"), ("'last', 'old', 'new', 'b', 'a'", "last")):
        my.execute(f"ALTER TABLE t MODIFY kind ENUM({labels}) NOT NULL")
        my.execute(f"INSERT INTO t (name, kind) VALUES ('aNN', '{added}')")
        cdc.assert_equal()
        assert pg.rows("SELECT kind, n FROM counts ORDER BY kind") == pg.rows(query + " ORDER BY kind")
    assert enum_types(pg) == ["t_kind_enum"]


@pytest.mark.one_server
def test_a_continuous_query_follows_alter_table(my, pg, cdc):
    my.execute(TABLE)
    target = cdc.follow("t")
    query = f"SELECT name, count(*) AS n, max(at) AS latest FROM {target} GROUP BY name"
    cdc.call("add_query", "counts", query)
    for settings in (SETTINGS, {"time_zone": "+08:00"}, {"types": "plain"}):
        cdc.wait()
        cdc.call("alter_table", target, **settings)
        cdc.wait()
        shown = "SELECT lower(name), n, latest FROM {} q ORDER BY 1, 3"
        assert pg.rows(shown.format("counts")) == pg.rows(shown.format(f"({query})"))
