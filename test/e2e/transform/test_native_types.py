"""types => 'native', casts and time_zone: which types the columns get, and that their values are right."""

import json

import pytest
from harness import Cdc, poll
from harness.column_types import enum_types, types_of
from harness.postgres import program
from harness.refusals import refused, statement_in
from harness.system import run

UUID = "01234567-89ab-cdef-0123-456789abcdef"


def test_native_values_by_copy_stream_and_cascade(my, pg, cdc):
    my.execute(f"""
        CREATE TABLE t (id INT PRIMARY KEY, flag BOOL, bit BIT(1), small TINYINT, size ENUM('small', 'large', 'it''s'),
          tags SET('a', 'b c', 'NULL'), doc JSON, name VARCHAR(20), exact VARCHAR(20) COLLATE utf8mb4_bin,
          wide ENUM('{"x" * 64}'), at DATETIME(6), ref BINARY(16)) CHARSET utf8mb4;
        CREATE TABLE child (code VARCHAR(5), kind ENUM('x', 'y'), parent INT, PRIMARY KEY (code, kind),
          FOREIGN KEY (parent) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)""")

    def insert(n):
        my.execute(rf"""
            INSERT INTO t VALUES ({n}, 1, 0, 7, 'it''s', 'a,NULL', '{{"b": [1.50], "a": "\\u0000"}}', 'Smith', 'Smith',
              1, '2024-07-01 12:00:00.5', UNHEX('{UUID.replace("-", "")}')),
              ({n + 1}, 0, 1, 0, 'small', '', '"text"', 'ÄRGER', '', NULL, '2024-01-01 12:00:00', NULL);
            INSERT INTO t (id) VALUES ({n + 2});
            INSERT INTO child VALUES ('K{n}', 'y', {n}), ('k{n}', 'x', {n + 1})""")

    insert(10)
    casts = '{"binary(16)": "uuid"}'
    cdc.add_database(types="native", time_zone="Europe/Berlin", casts=casts, on_delete="soft", history=True)
    cdc.wait()
    insert(20)
    my.execute("UPDATE t SET id = 30, size = 'large', flag = 0 WHERE id = 10; DELETE FROM t WHERE id = 11")
    cdc.assert_equal()
    t = f"{my.name}.t"
    assert types_of(pg, t) == {
        **{"id": "integer", "flag": "boolean", "bit": "boolean", "small": "smallint", "tags": "text[]"},
        **{"size": ["small", "large", "it's"], "doc": "jsonb", "name": "citext", "exact": "text", "wide": "citext"},
        **{"at": "timestamp with time zone", "ref": "uuid"},
    }
    for condition in (
        "name = 'smith' AND name LIKE 'SM%' AND exact <> 'smith' AND flag AND NOT bit",
        f"tags = '{{a,\"NULL\"}}' AND size > 'large' AND ref = '{UUID}' AND at = '2024-07-01 10:00:00.5+00' AND flag",
    ):
        assert pg.column(f"SELECT id FROM {t}_live WHERE {condition}") == [20]
    assert pg.column(f"SELECT id FROM {t}_live WHERE name = 'ärger' AND tags = '{{}}'") == [21]
    assert cdc.select("verify", t) == cdc.select("verify", f"{my.name}.child") == []
    recorded = pg.value(f"SELECT data FROM {t}_history WHERE key = '{{\"id\": 20}}'")
    assert (recorded["flag"], recorded["tags"], recorded["size"]) == (True, ["a", "NULL"], "it's")

    my.execute("CREATE TABLE later (id INT PRIMARY KEY, size ENUM('s', 'm'), at DATETIME, ref BINARY(16), f BOOL)")
    my.execute("INSERT INTO later VALUES (1, 'm', '2024-07-01', NULL, 1)")
    cdc.assert_equal("later")
    later = f"{my.name}.later"
    assert list(types_of(pg, later).values()) == ["integer", ["s", "m"], "timestamp with time zone", "uuid", "boolean"]
    pg.execute(f"DROP TABLE {later} CASCADE")
    assert enum_types(pg) == ["child_kind_enum", "t_size_enum"]


@pytest.mark.one_server
def test_cast_rules_as_people_type_them(my, pg, cdc):
    my.execute("""
        CREATE TABLE `o.k` (id INT PRIMARY KEY, u INT UNSIGNED, b BINARY(16), b4 BINARY(4), f BOOL, t TINYINT,
          `No te` TEXT, m MEDIUMTEXT, v VARCHAR(9), w VARCHAR(9), d DECIMAL(5,2), e ENUM('sad'), j JSON, at DATETIME);
        INSERT INTO `o.k`
          VALUES (1, 2, 'sixteen bytes...', 'four', 7, 1, 'note', 'm', 'v', 'w', 1.5, 'sad', '1', NOW())""")
    pg.execute("CREATE TYPE public.mood AS ENUM ('sad')")
    casts = {
        "INT(11)": "BIGINT",
        " integer  UNSIGNED ": " numeric ",
        "BINARY (16)": "UUID",
        "Boolean": "int2",
        "tinyint": "boolean",
        "text": "text",
        "VarChar": "varchar(9)",
        "numeric(5, 2)": "float8",
        "`O.K` . `no TE`": "varchar(80)",
        f"{my.name}.`o.k`.w": "CITEXT",
        "enum": "mood",
        "json": "json",
        "datetime": "timestamp(0)",
    }
    target = cdc.follow("o.k", types=" Native", casts=json.dumps(casts), time_zone=" asia/KOLKATA ")
    assert list(types_of(pg, target).values()) == [
        *("bigint", "numeric", "uuid", "bytea", "smallint", "boolean", "character varying(80)", "citext"),
        *("character varying(9)", "citext", "double precision", ["sad"], "json", "timestamp(0) without time zone"),
    ]
    cdc.assert_equal()
    status = cdc.table_status("o.k")
    assert (status["time_zone"], status["casts"]["enum"]) == ("Asia/Kolkata", "public.mood")


@pytest.mark.one_server
def test_wrong_settings_are_refused_at_the_call(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, d DATE)")
    cdc.add_source()
    calls = [
        lambda **options: cdc.add_table("t", **options),
        cdc.add_database,
        lambda **options: cdc.call("add_route", cdc.source, f"{my.name}.t", "merged", **options),
    ]
    for call in calls:
        for casts, sqlstate, message in (
            ({"binry(16)": "uuid"}, "22023", "neither a MySQL type nor a column"),
            ({"d": "text"}, "22023", "neither a MySQL type nor a column"),
            ({"t.": "text"}, "22023", "neither a MySQL type nor a column"),
            ({"int not null": "text"}, "22023", "neither a MySQL type nor a column"),
            ({"point": "text"}, "22023", "other spatial types"),
            ({"int": "uid"}, "42704", 'type "uid" does not exist'),
            ({"int": "int; DROP TABLE x"}, "42601", "cannot cast"),
            ({"int": "anyelement"}, "22023", "pseudo-type"),
            ({"double": "uuid"}, "42804", "cannot cast double to uuid"),
            ({"int": "text", "INTEGER": "bigint"}, "22023", "different types"),
            ({"t.nope": "text"}, "42703", "names no column"),
            ({"nope.id": "text"}, "42P01", "names no table"),
            ({"t.d": "uuid"}, "42804", "cannot cast column `d`"),
        ):
            with refused(sqlstate, message, "."):
                call(casts=json.dumps(casts))
        for zone in ("Europe/Berlim", "UTC+8", "CST", "SYSTEM", "+15:00", "8"):
            with refused("22023", "time zone .* is not known", "pg_timezone_names"):
                call(time_zone=zone)
    assert cdc.mappings() == []
    pg.execute("CREATE TABLE own (id int PRIMARY KEY, d date)")
    with refused("42804", "is integer, but casts makes it bigint", "alter_table"):
        cdc.add_table("t", target="own", casts='{"t.id": "bigint"}')


@pytest.mark.one_server
@pytest.mark.resyncs
def test_a_flag_of_seven_names_the_cast_that_mends_it(my, pg, cdc, impatient):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, active BOOL); INSERT INTO t VALUES (1, 1)")
    target = cdc.follow("t", types="native", casts='{"int": "bigint"}')
    my.execute("INSERT INTO t VALUES (2, 7)")
    error = cdc.wait_for_state("retrying")["last_error"]
    assert 'column "active"' in error
    pg.execute(statement_in(error))
    cdc.assert_equal()
    assert types_of(pg, target) == {"id": "bigint", "active": "smallint"}


@pytest.mark.one_server
def test_zones_and_times_that_occur_twice_or_never(my, pg, cdc):
    my.execute("""
        SET sql_mode = '';
        CREATE TABLE t (at DATETIME PRIMARY KEY, v INT);
        INSERT INTO t VALUES ('2024-03-31 02:30', 1), ('2024-10-27 02:30', 2), ('2024-07-01 12:00', 3), (0, 4)""")
    expected = {
        "CET": ["03-31 01:30", "10-27 01:30", "07-01 10:00", None],
        "+8": ["03-30 18:30", "10-26 18:30", "07-01 04:00", None],
        "-0330": ["03-31 06:00", "10-27 06:00", "07-01 15:30", None],
    }
    for n, (zone, times) in enumerate(expected.items()):
        cdc.follow("t", target=f"t{n}", time_zone=zone)
        assert pg.column(f"SELECT to_char(at AT TIME ZONE 'UTC', 'MM-DD HH24:MI') FROM t{n} ORDER BY v") == times
    for key in ("2024-03-31 02:30", "2024-03-31T01:30:00Z", "2024-10-27 02:30", "2024-07-01T19:00:00+09:00"):
        (trace,) = cdc.select("trace_row", "t0", json.dumps({"at": key}))
        assert (trace["in_source"], trace["in_target"]) == (True, True), key

    my.execute("INSERT INTO t VALUES ('2024-03-31 03:30', 5)")
    poll(lambda: pg.value("SELECT state FROM mysql_cdc.tables WHERE target = 't0'::regclass"), "failed")
    error = pg.value("SELECT last_error FROM mysql_cdc.tables WHERE target = 't0'::regclass")
    assert "02:30:00" in error
    assert "03:30:00" in error
    assert pg.column("SELECT v FROM t0 ORDER BY v") == [1, 2, 3, 4]


def test_keys_of_native_types_with_citext_off_the_path(my, pg, cdc):
    pg.execute('CREATE SCHEMA "Ext s"; CREATE EXTENSION citext SCHEMA "Ext s"')
    columns = "name VARCHAR(700), kind ENUM('b', 'a'), flag BOOL, ref BINARY(16), tags SET('x', 'y')"
    ref = f"UNHEX('{UUID.replace('-', '')}')"
    my.execute(f"""
        CREATE TABLE t ({columns}, v INT, PRIMARY KEY (name, kind, flag, ref, tags)) CHARSET utf8mb4;
        CREATE TABLE keyless ({columns}, v INT);
        INSERT INTO t VALUES ('Bob', 'a', 1, {ref}, 'x,y', 1), ('Bob', 'b', 0, {ref}, '', 2);
        INSERT INTO keyless SELECT * FROM t; INSERT INTO keyless SELECT * FROM t""")
    cdc.add_database(types="native", casts='{"binary(16)": "uuid"}')
    assert any('"Ext s".citext is not on your search_path' in notice for notice in pg.notices)
    cdc.wait()
    my.execute("""
        UPDATE t SET name = 'BOB' WHERE v = 1; UPDATE t SET kind = 'a', v = 3 WHERE v = 2;
        UPDATE keyless SET name = 'BOB' LIMIT 1; DELETE FROM keyless WHERE name = BINARY 'Bob' AND v = 1""")
    cdc.assert_equal()
    t = f"{my.name}.t"
    for key in (
        {"name": "bob", "kind": "a", "flag": True, "ref": UUID, "tags": ["x", "y"]},
        {"name": "BOB", "kind": "a", "flag": 1, "ref": "\\x" + UUID.replace("-", ""), "tags": "x,y"},
    ):
        (trace,) = cdc.select("trace_row", t, json.dumps(key))
        assert (trace["in_source"], trace["in_target"]) == (True, True)

    # It has four bytes for each character, and does not compress.
    long = "A" + "".join(chr(0x20000 + n * n * 7919 % 40000) for n in range(699))
    my.execute(f"INSERT INTO t VALUES (%s, 'a', 1, {ref}, '', 4)", [long])
    my.execute("UPDATE t SET name = 'bOb' WHERE v = 1")
    cdc.assert_equal()
    assert any("too long for index" in event["message"] for event in cdc.events())
    pg.execute(f"UPDATE {t} SET name = 'BoB' WHERE v = 3")
    assert sorted(row["problem"] for row in cdc.select("verify", t)) == ["extra", "missing"]
    cdc.call("resync", t)
    cdc.assert_equal()


@pytest.mark.one_server
@pytest.mark.resyncs
def test_only_keys_that_citext_may_merge_are_claimed(my, pg, cdc):
    kelvin = "\u212a"  # It is k in lower case, but not in utf8mb4_general_ci.
    pairs = {
        "copied": ("general", "k", kelvin),
        "streamed": ("general", "k", kelvin),
        "reversed": ("general", kelvin, "k"),
        "turkish": ("turkish", "i", "I"),
    }
    for table, (language, first, _) in {**pairs, "fine": ("general", "k", None)}.items():
        my.execute(f"CREATE TABLE {table} (k VARCHAR(5) PRIMARY KEY) COLLATE utf8mb4_{language}_ci")
        my.execute(f"INSERT INTO {table} VALUES ('{first}')")
    my.execute(f"INSERT INTO copied VALUES ('{kelvin}'); INSERT INTO fine VALUES ('Bob'), ('Ärger')")
    cdc.add_database(types="native")
    poll(lambda: sorted(row["state"] for row in cdc.mappings()), ["failed", *["streaming"] * 4])
    for table, (_, _, second) in pairs.items():
        my.execute(f"INSERT IGNORE INTO {table} VALUES ('{second}')")
        poll(lambda table=table: "keys that are equal" in (cdc.table_status(table)["last_error"] or ""))
        cdc.call("remove_table", f"{my.name}.{table}")

    my.execute("UPDATE fine SET k = UPPER(k); SET sql_log_bin = 0")
    cdc.assert_equal()
    assert pg.value("SELECT count(*) FROM mysql_cdc.replaced_key") == 1
    my.execute(f"UPDATE fine SET k = '{kelvin}' WHERE k = 'k'; SET sql_log_bin = 1")
    cdc.call("resync", f"{my.name}.fine")
    cdc.assert_equal()


@pytest.mark.one_server
def test_citext_is_created_by_who_may(my, pg):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT, e ENUM('a')); INSERT INTO t VALUES (1, 'A', 'a')")
    pg.execute(f"""
        CREATE ROLE typist LOGIN; CREATE SCHEMA {my.name} AUTHORIZATION typist;
        GRANT USAGE ON SCHEMA mysql_cdc TO typist; GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO typist;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO typist;
        GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables TO typist""")
    cdc = Cdc(my, pg.session("typist"))
    for call in (lambda: cdc.add_table("t", types="native"), lambda: cdc.add_database(types="native")):
        with refused("42501", "citext is needed", "CREATE EXTENSION citext"):
            call()
    pg.execute(f"GRANT CREATE ON DATABASE {pg.name} TO typist")
    target = cdc.follow("t", types="native")
    my.execute("ALTER TABLE t MODIFY e ENUM('b', 'a'); INSERT INTO t VALUES (2, 'a', 'b')")
    cdc.assert_equal()
    assert cdc.pg.value(f"SELECT count(*) FROM {target} WHERE name = 'a'") == 2


@pytest.mark.one_server
def test_a_restored_dump_goes_on_with_other_oids(my, pg, cdc, tmp_path):
    my.execute("""
        CREATE TABLE t (name VARCHAR(9), kind ENUM('a', 'b'), at DATETIME, PRIMARY KEY (name, kind));
        INSERT INTO t VALUES ('ä', 'a', '2024-07-01'), ('ä', 'b', NULL)""")
    cdc.follow("t", types="native", time_zone="America/New_York")
    cdc.pause()
    run([program("pg_dump"), "--format=custom", "--file", tmp_path / "dump", pg.dsn])
    restored = Cdc(my, pg.server.create_database(extension=False))
    run([program("pg_restore"), "--exit-on-error", "--dbname", restored.pg.dsn, tmp_path / "dump"])
    my.execute("""
        DELETE FROM t WHERE kind = 'b'; ALTER TABLE t MODIFY kind ENUM('a', 'b', 'c');
        INSERT INTO t VALUES ('y', 'c', '2024-01-01'); UPDATE t SET name = 'Ä' WHERE name = 'ä'""")
    # The claims on the citext key name its enum values by their old OIDs.
    assert restored.pg.value("SELECT count(*) FROM mysql_cdc.replaced_key") == 2
    with restored.pg.connection.transaction():
        restored.resume()
        assert restored.pg.value("SELECT count(*) FROM mysql_cdc.replaced_key") == 0
    restored.assert_equal()
    assert types_of(restored.pg, f"{my.name}.t")["kind"] == ["a", "b", "c"]
