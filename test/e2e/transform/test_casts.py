"""Values on their way into a target's own types."""

import psycopg
import pytest

pytestmark = pytest.mark.one_server

# The source's type and value, the target's type, and the text that it then shows in UTC.
FITTING = [
    ("TINYINT(1)", "1", "boolean", "true"),
    ("TINYINT(1)", "0", "boolean", "false"),
    ("BIT(1)", "1", "boolean", "true"),
    ("BIT(32)", "4294967295", "bigint", "4294967295"),
    ("BIGINT UNSIGNED", "7", "smallint", "7"),
    ("INT", "-7", "numeric(5,2)", "-7.00"),
    ("INT", "7", "text", "7"),
    ("DECIMAL(6,3)", "1.5", "numeric(3,1)", "1.5"),
    ("DECIMAL(6,3)", "0.1", "double precision", "0.1"),
    ("DOUBLE", "0.30000000000000004", "numeric", "0.30000000000000004"),
    ("DOUBLE", "0.30000000000000004", "text", "0.30000000000000004"),
    ("DATETIME", "'2031-04-05 06:07:08'", "timestamptz", "2031-04-05 06:07:08+00"),
    ("DATETIME", "'2031-04-05'", "date", "2031-04-05"),
    ("DATE", "'2031-04-05'", "timestamptz", "2031-04-05 00:00:00+00"),
    ("TIMESTAMP NULL", "'2031-04-05 06:07:08'", "timestamp(0)", "2031-04-05 06:07:08"),
    ("TIMESTAMP NULL", "'2031-04-05 06:07:08'", "text", "2031-04-05 06:07:08+00"),
    ("TIME", "'06:07:08'", "time", "06:07:08"),
    ("TEXT", "'2031-04-05 06:07:08'", "timestamptz", "2031-04-05 06:07:08+00"),
    ("TEXT", """'{"b":1,"a":2}'""", "jsonb", '{"a": 2, "b": 1}'),
    ("TEXT", "'{1,2}'", "integer[]", "{1,2}"),
    ("TEXT", "'abc'", "varchar(3)", "abc"),
    ("TEXT", "'ab'", "char(3)", "ab"),
    ("TEXT", "NULL", "uuid", None),
    ("ENUM('sad', 'glad')", "'glad'", "mood", "glad"),
    ("SET('a', 'b c', 'NULL', '{\"}')", "'a,b c,NULL,{\"}'", "text[]", r'{a,"b c","NULL","{\"}"}'),
    ("SET('a')", "''", "text[]", "{}"),
    ("SET('a', 'bc')", "'bc,a'", "varchar(2)[]", "{a,bc}"),
    ("SET('sad', 'glad')", "'sad,glad'", "mood[]", "{sad,glad}"),
    ("BINARY(16)", "x'6b1d2c3e4f501a6b8c7d9e0f1a2b0000'", "uuid", "6b1d2c3e-4f50-1a6b-8c7d-9e0f1a2b0000"),
    ("BIGINT", "5", "positive", "5"),
]

REFUSED = [
    ("TINYINT(1)", "7", "boolean"),
    ("BIGINT", "40000", "smallint"),
    ("BIGINT", "9007199254740993", "double precision"),
    ("DECIMAL(6,3)", "1.55", "numeric(3,1)"),
    ("DECIMAL(6,3)", "1.5", "integer"),
    ("DOUBLE", "0.30000000000000004", "real"),
    ("DATETIME(3)", "'2031-04-05 06:07:08.9'", "timestamptz(0)"),
    ("DATETIME", "'2031-04-05 06:07:08'", "date"),
    ("TIME", "'25:00:00'", "time"),
    ("TEXT", "'abcd'", "varchar(3)"),
    ("TEXT", "'abc '", "varchar(3)"),
    ("TEXT", "REPEAT('n', 64)", "name"),
    ("TEXT", "'1.55'", "numeric(3,1)"),
    ("TEXT", "'2031-04-05 06:07'", "date"),
    ("TEXT", "'angry'", "mood"),
    ("SET('abc')", "'abc'", "varchar(2)[]"),
    ("VARBINARY(16)", "x'01'", "uuid"),
    ("INT", "-1", "positive"),
    ("INT", "NULL", "positive"),
]

TYPES = "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN positive AS integer NOT NULL CHECK (VALUE > 0)"


def test_values_that_fit(my, pg, cdc):
    source_types, values, target_types, texts = zip(*FITTING, strict=True)
    names = [f"c{number}" for number in range(len(FITTING))]

    def definition(types):
        return f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(map(' '.join, zip(names, types, strict=True)))})"

    pg.execute(f"{TYPES}; {definition(target_types)}")
    pg.execute(f"ALTER DATABASE {pg.name} SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE {pg.name} SET DateStyle = German")
    my.execute(f"SET time_zone = '+00:00'; {definition(source_types)}; INSERT INTO t VALUES (1, {', '.join(values)})")
    cdc.follow("t", target="public.t")
    my.execute(f"INSERT INTO t VALUES (2, {', '.join(values)})")
    cdc.wait()
    pg.execute("SET TimeZone = UTC")
    assert pg.rows(f"SELECT {', '.join(name + '::text' for name in names)} FROM t") == [texts, texts]
    pg.execute("SET TimeZone = 'America/Lima'; SET extra_float_digits = -3")
    assert cdc.select("verify", "t") == []


def test_values_that_would_be_cut_rounded_or_refused(my, pg, cdc):
    pg.execute(TYPES)
    cdc.add_source(on_error="isolate")
    for number, (source_type, value, target_type) in enumerate(REFUSED):
        my.execute(f"CREATE TABLE t{number} (id INT PRIMARY KEY, odd {source_type})")
        my.execute(f"INSERT INTO t{number} VALUES (1, {value})")
        pg.execute(f"CREATE TABLE t{number} (id int PRIMARY KEY, odd {target_type})")
        cdc.add_table(f"t{number}", target=f"public.t{number}")
    cdc.poll(lambda: {row["state"] for row in cdc.mappings()}, {"failed"})
    for number, case in enumerate(REFUSED):
        assert 'column "odd" cannot take a value' in cdc.table_status(f"t{number}")["last_error"], case
        assert pg.value(f"SELECT count(*) FROM t{number}") == 0, case


def test_types_with_no_way_between_them_are_refused_at_the_call(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, odd DATETIME)")
    for target_type in ("integer", "time"):
        pg.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, odd {target_type})")
        with pytest.raises(psycopg.errors.DatatypeMismatch, match=f'column "odd" is of type {target_type}'):
            cdc.add_table("t", target="public.t")


@pytest.mark.refetches
def test_a_cast_key_finds_its_row(my, pg, cdc):
    my.execute("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, v INT); INSERT INTO t VALUES ('1', 1), ('2', 2), ('3', 3)")
    pg.execute("CREATE TABLE t (id bigint PRIMARY KEY, v int)")
    cdc.follow("t", target="public.t")
    my.execute("SET binlog_row_image = MINIMAL; DELETE FROM t WHERE v = 1; UPDATE t SET id = '4' WHERE v = 2")
    cdc.wait()
    assert pg.rows("SELECT * FROM t ORDER BY id") == [(3, 3), (4, 2)]


def test_a_domain_runs_as_the_targets_owner_and_may_change(my, pg, cdc):
    pg.execute("""
        CREATE ROLE keeper;
        CREATE DOMAIN watched AS integer CHECK (current_user = 'keeper');
        CREATE TABLE t (id int PRIMARY KEY, v watched);
        ALTER TABLE t OWNER TO keeper""")
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    cdc.follow("t", target="public.t")
    pg.execute("ALTER DOMAIN watched ADD CONSTRAINT small CHECK (VALUE < 5)")
    my.execute("INSERT INTO t VALUES (2, 9)")
    assert '"small"' in cdc.wait_for_state("retrying")["last_error"]
    pg.execute("ALTER DOMAIN watched DROP CONSTRAINT small")
    cdc.assert_equal("t")


@pytest.mark.servers("mysql80", "mysql84", "mysql96")
@pytest.mark.refetches
def test_a_json_patch_reaches_a_text_column(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, j JSON)")
    my.execute("INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'f', REPEAT('f', 300)))")
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, j text)")
    cdc.follow("t", target="public.t")
    my.execute("SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL")
    my.execute("UPDATE t SET j = JSON_SET(j, '$.a', 2)")
    cdc.assert_equal("t")


@pytest.mark.slow
def test_postgis_columns(my, pg, cdc, postgis):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, p geometry(Point, 3857), z geometry, g geography)")
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, p POINT, z GEOMETRY, g POINT)")
    row = """ST_GeomFromText('POINT(12.5 61.25)', 3857), ST_GeomFromText('MULTILINESTRING((2 2,8 2),(1 1,0 3))'),
             ST_GeomFromText('POINT(7 7)', 4326)"""
    my.execute(f"INSERT INTO t VALUES (1, {row})")
    cdc.follow("t", target="public.t")
    my.execute(f"INSERT INTO t VALUES (2, {row})")
    cdc.wait()
    expected = ("SRID=3857;POINT(12.5 61.25)", "MULTILINESTRING((2 2,8 2),(1 1,0 3))", "SRID=4326;POINT(7 7)")
    assert pg.rows("SELECT ST_AsEWKT(p), ST_AsEWKT(z), ST_AsEWKT(g) FROM t") == [expected, expected]
    assert cdc.select("verify", "t") == []
