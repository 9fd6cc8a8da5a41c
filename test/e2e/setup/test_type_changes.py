"""alter_table and alter_database change types, casts and time_zone on targets that have rows."""

import pytest
from harness import Cdc, poll
from harness.column_types import enum_types, types_of
from harness.refusals import refused

pytestmark = pytest.mark.one_server


def rows_as_text(pg, target):
    return pg.column(f"SELECT t::text FROM {target} t ORDER BY id")


def test_to_native_and_back_in_place(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT, f BOOL, b BIT(1), e ENUM('z', 'a'), s SET('p', 'q'), v VARCHAR(5), at DATETIME,
          u BINARY(16), w BIT(64), PRIMARY KEY (id, e, v));
        INSERT INTO t VALUES (1, 1, 0, 'a', 'p,q', 'One', '2024-07-01 12:00', 'sixteen bytes...', ~0),
                             (2, 0, 1, 'z', '', 'Two', '2024-10-27 02:30', NULL, 5)""")
    cdc.add_database(on_delete="soft")
    cdc.wait()
    target = f"{my.name}.t"
    my.execute("DELETE FROM t WHERE id = 2")
    cdc.wait()
    pg.execute(f"CREATE VIEW v AS SELECT e, count(*) FROM {target}_live GROUP BY e")
    plain_types, plain_rows = types_of(pg, target), rows_as_text(pg, target)

    casts = '{"binary(16)": "uuid", "t.w": "numeric"}'
    cdc.call("alter_database", cdc.source, my.name, types="native", time_zone="CET", casts=casts)
    assert list(types_of(pg, target).values()) == [
        *(
            "integer",
            "boolean",
            "boolean",
            ["z", "a"],
            "text[]",
            "citext",
            "timestamp with time zone",
            "uuid",
            "numeric",
        )
    ]
    assert cdc.select("verify", target) == []
    assert pg.value(f"SELECT NOT f AND b AND s = '{{}}' AND at = '2024-10-27 01:30+00' FROM {target} WHERE v = 'TWO'")
    cdc.call("alter_table", target, time_zone="-05:00")
    assert cdc.select("verify", target) == []
    assert pg.rows("SELECT e::text, count FROM v") == [("a", 1)]

    cdc.call("alter_table", target, types="plain", time_zone="", casts="{}")
    assert (types_of(pg, target), rows_as_text(pg, target), enum_types(pg)) == (plain_types, plain_rows, [])
    my.execute("UPDATE t SET f = 0; CREATE TABLE later (id INT PRIMARY KEY, w BIT(2), f BOOL)")
    cdc.assert_equal()
    assert types_of(pg, f"{my.name}.later") == {"id": "integer", "w": "bit(2)", "f": "boolean"}


@pytest.mark.servers("mariadb")
@pytest.mark.resyncs
def test_what_a_type_has_lost_comes_back_by_a_resync(my, pg, cdc):
    my.execute(r"""
        CREATE TABLE t (id INT PRIMARY KEY, j JSON, at DATETIME);
        INSERT INTO t VALUES (1, '{"b":  "\\u0000\\\\u0000", "a": 1}', '2024-03-31 02:30');
        ALTER TABLE t ADD added JSON NOT NULL""")
    target = cdc.follow("t")
    for settings in ({"types": "native"}, {"time_zone": "Europe/Berlin"}):
        cdc.call("alter_table", target, **settings)
        assert (cdc.select("verify", target), cdc.events("resync")) == ([], [])
    for settings in ({"time_zone": ""}, {"types": "plain"}):
        cdc.call("alter_table", target, **settings)
        cdc.assert_equal()


def test_a_change_that_cannot_be_made_changes_nothing(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, f BOOL, v TEXT); INSERT INTO t VALUES (1, 1, 'abc'), (2, 7, '')")
    target = cdc.follow("t", on_delete="soft")
    my.execute("DELETE FROM t WHERE id = 2")
    cdc.wait()
    before = types_of(pg, target)
    with refused("22000", 'column "f" cannot take a value: "7"', '"t.f": "smallint"'):
        cdc.call("alter_table", target, types="native")
    with refused("22001", 'column "v" cannot take a value', '"t.v": "text"'):
        cdc.call("alter_table", target, casts='{"t.v": "varchar(2)"}')
    with refused("42703", "names no column", "Check the name"):
        cdc.call("alter_table", target, casts='{"t.w": "text"}')
    cdc.call("purge_deleted", target, "infinity")
    pg.execute(f"CREATE VIEW flagged AS SELECT id FROM {target} WHERE f = 1")
    with refused("2BP01", "cannot rebuild view public.flagged", "drop it"):
        cdc.call("alter_table", target, types="native")
    assert (types_of(pg, target), cdc.table_status("t")["types"]) == (before, "plain")


@pytest.mark.resyncs
def test_queries_routes_and_own_targets(my, pg, cdc):
    my.execute("""
        CREATE TABLE s1 (id INT PRIMARY KEY, e ENUM('a', 'b'), f BOOL, at DATETIME NOT NULL);
        CREATE TABLE s2 (id INT PRIMARY KEY, e ENUM('a', 'c'), f BOOL, at DATETIME NOT NULL);
        INSERT INTO s1 VALUES (1, 'b', 1, '2024-07-01'); INSERT INTO s2 VALUES (1, 'c', 0, '2024-01-01')""")
    pg.execute("""
        CREATE TABLE own (id int, e varchar(3), f smallint, at timestamptz, PRIMARY KEY (id, at))
          PARTITION BY RANGE (at);
        CREATE TABLE rest PARTITION OF own DEFAULT""")
    cdc.add_table("s1", target="own")
    cdc.add_table("s1", target="picked", query="SELECT id, e AS kind, f + 1 AS g FROM s1 WHERE f = 1", types="native")
    cdc.call("add_route", cdc.source, rf"{my.name}\.s1", "merged")
    with refused("22023", "other types, casts or time_zone", "mysql_cdc.tables"):
        cdc.call("add_route", cdc.source, rf"{my.name}\.s2", "merged", types="native")
    cdc.call("add_route", cdc.source, rf"{my.name}\.s[23]", "merged")
    cdc.wait()
    assert types_of(pg, "picked") == {"id": "integer", "kind": ["a", "b"], "g": "integer"}

    for target in ("own", "merged"):
        cdc.call("alter_table", target, types="native", time_zone="Asia/Shanghai")
    cdc.call("alter_table", "picked", query="SELECT id, e AS kind, f AS g FROM s1 WHERE e = 'b' AND f = 0")
    my.execute("UPDATE s1 SET f = 0; CREATE TABLE s3 LIKE s2; INSERT INTO s3 SELECT * FROM s2")
    for target in ("own", "merged"):
        cdc.assert_equal(target=target)
    assert pg.rows("SELECT kind::text, g FROM picked") == [("b", False)]
    assert list(types_of(pg, "own").values())[1:3] == ["character varying(3)", "boolean"]
    assert list(types_of(pg, "merged").values())[1:] == [["a", "c", "b"], "boolean", "timestamp with time zone"]


def test_who_may_only_write_a_target_cannot_choose_its_types(my, pg):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.execute("""
        CREATE ROLE loader LOGIN; CREATE TABLE own (id int PRIMARY KEY); GRANT ALL ON own TO loader;
        GRANT USAGE ON SCHEMA mysql_cdc TO loader; GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO loader;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO loader; GRANT SELECT ON mysql_cdc.sources TO loader""")
    cdc = Cdc(my, pg.session("loader"))
    cdc.add_table("t", target="own")
    with refused("42501", "must be owner of table", "GRANT"):
        cdc.call("alter_table", "own", casts='{"text": "varchar"}')


@pytest.mark.resyncs
def test_a_key_changes_its_type_during_the_copy(my, pg, cdc):
    my.execute("CREATE TABLE t (kind ENUM('a', 'b'), id INT, PRIMARY KEY (kind, id))")
    my.execute("INSERT INTO t VALUES " + ",".join(f"({n % 2 + 1}, {n})" for n in range(200)))
    pg.server.set("mysql_cdc.chunk_rows", 10)
    pg.server.set("mysql_cdc.copy_rows_per_second", 20)
    pg.execute("CREATE TABLE own (kind text, id int, PRIMARY KEY (kind, id)); INSERT INTO own VALUES ('b', -1)")
    cdc.add_table("t", target="own", adopt=True)
    poll(lambda: pg.value("SELECT count(*) FROM own") > 1)
    cdc.call("alter_table", "own", types="native")
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.assert_equal()
    assert types_of(pg, "own")["kind"] == ["a", "b"]


@pytest.mark.slow
def test_spatial_values_go_to_postgis_and_back(my, pg, cdc, postgis):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, g GEOMETRY);
        INSERT INTO t VALUES (1, ST_GeomFromText('POINT(12.5 61)', 3857)), (2, ST_GeomFromText('LINESTRING(0 0,1 1)'))
    """)
    target = cdc.follow("t")
    cdc.call("alter_table", target, casts='{"geometry": "geometry"}')
    assert pg.value(f"SELECT ST_AsEWKT(g) FROM {target} WHERE id = 1") == "SRID=3857;POINT(12.5 61)"
    assert cdc.select("verify", target) == []
    cdc.call("alter_table", target, casts="{}")
    cdc.assert_equal()
