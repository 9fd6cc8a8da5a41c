"""The type table: a value is the same, byte for byte, by copy and by stream, and replacements are counted."""

import random
import re

import psycopg
import pytest

MYSQL = ("mysql57", "mysql80", "mysql84", "mysql96")


def copy_and_stream(my, pg, cdc, columns, rows):
    """Sends the rows both ways, checks them against the source and against each other, and returns the target."""
    values = ", ".join(f"({number}, {row})" for number, row in enumerate(rows))
    my.execute(f"CREATE TABLE t (id INT PRIMARY KEY, {columns}); CREATE TABLE streamed LIKE t")
    my.execute(f"INSERT INTO t VALUES {values}")
    streamed, copied = cdc.add_table("streamed"), cdc.follow("t")
    my.execute("INSERT INTO streamed SELECT * FROM t")
    cdc.assert_equal()
    pairs = f"{copied} one JOIN {streamed} other USING (id)"
    assert pg.rows(f"SELECT one::text, other::text FROM {pairs} WHERE NOT record_image_eq(one, other)") == []
    return copied


def assert_canonical(pg, target, column, type_name):
    """The bytes are those that PostgreSQL's input function makes."""
    again = f"{column}::text::{type_name}"
    assert pg.rows(f"SELECT {column}::text FROM {target} WHERE NOT record_image_eq(ROW({column}), ROW({again}))") == []


def test_numerics_have_postgres_own_bytes(my, pg, cdc):
    generator = random.Random(7)

    def digits(most):
        return "".join(generator.choice("0000123456789") for _ in range(generator.randint(0, most)))

    def decimal(whole, fraction):
        return f"{generator.choice(['', '-'])}0{digits(whole)}.{digits(fraction)}"

    rows = [f"0{digits(19)}, '{decimal(35, 30)}', '{decimal(8, 2)}', '{decimal(65, 0)}'" for _ in range(400)]
    rows += [f"{number}, 0, -0.00, {number}" for number in (0, 1, 9999, 10**4, 10**8, 10**16, 2**64 - 1)]
    target = copy_and_stream(my, pg, cdc, "u BIGINT UNSIGNED, a DECIMAL(65,30), b DECIMAL(10,2), c DECIMAL(65,0)", rows)
    for column in "uabc":
        assert_canonical(pg, target, column, "numeric")


def test_limits_of_each_type(my, pg, cdc):
    columns = {
        "TINYINT": ("-128", "127"),
        "TINYINT UNSIGNED": ("0", "255"),
        "SMALLINT UNSIGNED ZEROFILL": ("0", "65535"),
        "BIGINT": ("-9223372036854775808", "9223372036854775807"),
        "DECIMAL(6,2) ZEROFILL": ("0", "12.5"),
        "FLOAT": ("1.17549e-38", "-3.40282e38"),
        "FLOAT(7,2)": ("0.07", "12345.67"),
        "DOUBLE": ("4.9e-324", "1.7976931348623157e308"),
        "DOUBLE(9,3)": ("0.001", "-123456.789"),
        "BIT(1)": ("0", "1"),
        "BIT(9)": ("256", "1"),
        "DATE": ("'0001-01-01'", "'9999-12-31'"),
        "DATETIME(6)": ("'1582-10-10 00:00:00.000001'", "'9999-12-31 23:59:59.999999'"),
        "TIMESTAMP(3) NULL": ("'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999'"),
        "TIME(1)": ("'-838:59:59'", "'838:59:58.9'"),
        "CHAR(5)": ("' a  '", "''"),
        "VARCHAR(5)": ("' a  '", "''"),
        "BINARY(3)": ("''", "x'200020'"),
        "SET('', 'a', 'b')": ("7", "5"),
        "ENUM('', ' x', '7')": ("1", "3"),
        "MEDIUMTEXT CHARSET utf8mb4": ("REPEAT('é🌲', 9000)", "''"),
    }
    my.execute("SET time_zone = '+00:00'")
    definitions = ", ".join(f"c{number} {kind}" for number, kind in enumerate(columns))
    target = copy_and_stream(my, pg, cdc, definitions, [", ".join(row) for row in zip(*columns.values(), strict=True)])
    assert_canonical(pg, target, "c10", "bit(9)")
    assert cdc.table_status("t")["replaced_values"] == 0


@pytest.mark.servers(*MYSQL)
def test_json_is_the_same_by_copy_and_stream(my, pg, cdc):
    generator = random.Random(11)
    doubles = [f"{generator.choice([1, -1, 2.5, generator.random()])}e{power}" for power in range(-24, 25)]
    rows = [f"JSON_ARRAY({number})" for number in [*doubles, "1e300", "5e-324", "0e0", "-0e0", "123456789012345678e0"]]
    rows += [
        "JSON_ARRAY(0, -1, 10000, -9223372036854775808, 18446744073709551615, 4.20, 0.000, -0.5)",
        """'{"bb": {}, "a": [], "é": [[null], true, false], "": "", "ab": "\\\\\\\\u0000 \\\\n"}'""",
        "JSON_OBJECT('k', REPEAT('x', 70000), 'l', JSON_ARRAY(70000, 1))",
        "JSON_ARRAY(TIME'-01:02:03.4', TIMESTAMP'2031-05-06 07:08:09', CAST(REPEAT('z', 100) AS BINARY))",
        "'\"only a string\"'",
        f"JSON_ARRAY(CONVERT(x'{bytes(range(1, 128)).hex()}' USING utf8mb4))",
        "'7'",
        "'true'",
        f"'{'[' * 90}{']' * 90}'",
    ]
    target = copy_and_stream(my, pg, cdc, "j JSON", rows)
    assert_canonical(pg, target, "j", "jsonb")
    assert cdc.table_status("t")["replaced_values"] == 0


@pytest.mark.servers(*MYSQL)
def test_nul_in_json_is_replaced_in_keys_and_strings(my, pg, cdc):
    target = copy_and_stream(my, pg, cdc, "j JSON", [r"""JSON_OBJECT('\0', 'a\0', 'ab', 1, 'abcd', 2)"""])
    assert pg.value(f"SELECT j FROM {target}") == {"\ufffd": "a\ufffd", "ab": 1, "abcd": 2}
    assert [row["replaced_values"] for row in cdc.mappings()] == [1, 1]


@pytest.mark.servers("mysql80", "mysql84", "mysql96")
def test_json_patches_apply_to_the_targets_document(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, j JSON)")
    my.execute(
        """INSERT INTO t VALUES (1, JSON_SET('{"l": [1, 2, 3, {"0": "long enough"}]}', '$.f', REPEAT('f', 900)))"""
    )
    target = cdc.follow("t")
    my.execute("SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL")
    # Only the target has this member, so it would be gone if the row were read again.
    pg.execute(f"""UPDATE {target} SET j = j || '{{"own": 1}}'""")
    for edit in (
        """JSON_SET(j, '$.l[3]."0"', 2.50)""",
        "JSON_REMOVE(j, '$.l[0]', '$.l[last - 1]')",
        "JSON_REPLACE(j, '$.l[0]', 'x', '$.f', JSON_ARRAY(1e0))",
    ):
        my.execute(f"UPDATE t SET j = {edit}")
    cdc.wait()
    assert pg.value(f"SELECT j::text FROM {target}") == '{"f": [1.0], "l": ["x", {"0": 2.50}], "own": 1}'


@pytest.mark.servers("mysql96")
def test_vectors(my, pg, cdc):
    target = copy_and_stream(my, pg, cdc, "v VECTOR(3)", ["TO_VECTOR('[1.5, -0.07, 3e20]')", "TO_VECTOR('[2]')"])
    assert_canonical(pg, target, "v", "real[]")


@pytest.mark.servers("mariadb")
def test_uuids_and_addresses(my, pg, cdc):
    rows = [
        "'6b1d2c3e-4f50-1a6b-8c7d-9e0f1a2b0000', '10.0.0.0', '::ffff:1.2.3.4'",
        "'00000000-0000-0000-0000-000000000000', '0.0.0.0', '::'",
    ]
    target = copy_and_stream(my, pg, cdc, "u UUID, a INET4, b INET6", rows)
    assert_canonical(pg, target, "a", "inet")
    assert_canonical(pg, target, "b", "inet")


def test_replaced_values_are_counted(my, pg, cdc):
    my.execute("SET sql_mode = 'ALLOW_INVALID_DATES'")
    rows = [r"'a\0b\0', '0000-00-00', '2031-02-30', '0000-01-01'", "'fine', '2032-02-29', NULL, NULL"]
    target = copy_and_stream(my, pg, cdc, "s TEXT, d DATE NOT NULL, e DATE, y DATETIME", rows)
    assert pg.rows(f"SELECT s, d::text, e, y FROM {target} WHERE id = 0") == [
        ("a\ufffdb\ufffd", "-infinity", None, None)
    ]
    assert [row["replaced_values"] for row in cdc.mappings()] == [4, 4]
    assert [(row["replaced_texts"], row["replaced_dates"]) for row in cdc.mappings()] == [(1, 3), (1, 3)]
    samples = re.findall(r"^mysql_cdc_table_replaced_(\w+)_total.* (\d+)$", cdc.call("metrics"), re.MULTILINE)
    assert set(samples) == {("values", "4"), ("texts", "1"), ("dates", "3")}


@pytest.mark.one_server
def test_zero_date_is_minus_infinity_where_only_the_target_forbids_null(my, pg, cdc):
    my.execute("SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE, e DATETIME)")
    my.execute("INSERT INTO t VALUES (1, 0, 0)")
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, d date NOT NULL, e timestamptz NOT NULL)")
    cdc.follow("t", target="public.t")
    assert pg.rows("SELECT d::text, e::text FROM t") == [("-infinity", "-infinity")]


@pytest.mark.one_server
@pytest.mark.parametrize("way", ["copy", "stream"])
@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("DATE", "'0000-00-00'", "'2031-02-30'"),
        ("VARCHAR(4) CHARSET utf8mb4 COLLATE utf8mb4_bin", "x'61EFBFBD'", r"'a\0'"),
    ],
    ids=["date", "text"],
)
def test_keys_that_become_equal_fail_the_table(my, cdc, way, kind, first, second):
    my.execute(f"SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (k {kind} PRIMARY KEY, v INT)")
    my.execute(f"INSERT INTO t VALUES ({first}, 1)")
    if way == "stream":
        cdc.follow("t")
    my.execute(f"INSERT INTO t VALUES ({second}, 2)")
    if way == "copy":
        cdc.add_table("t")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        cdc.wait()
    assert cdc.table_status("t")["state"] == "failed"


@pytest.mark.resyncs
def test_labels_that_show_create_table_hides(my, pg, cdc):
    my.execute("""CREATE TABLE t (id INT PRIMARY KEY, e ENUM('🌲', '🌵', '?'), s SET('a', '🌲'))
                  CHARSET utf8mb4 COLLATE utf8mb4_bin""")
    my.execute("INSERT INTO t VALUES (1, '🌲', 'a')")
    target = cdc.follow("t")
    my.execute("INSERT INTO t VALUES (2, '🌵', 'a,🌲'), (3, '?', '')")
    cdc.wait()
    assert pg.rows(f"SELECT e, s FROM {target} ORDER BY id") == [("🌲", "a"), ("🌵", "a,🌲"), ("?", "")]


@pytest.mark.refetches
def test_partial_inserts_get_the_sources_defaults(my, cdc):
    columns = [
        "BIGINT UNSIGNED DEFAULT 18446744073709551615",
        "DECIMAL(8,3) DEFAULT -1.5",
        "FLOAT DEFAULT 3.14159265",
        "DOUBLE DEFAULT 0.1",
        "BIT(5) DEFAULT b'101'",
        "YEAR DEFAULT 2031",
        "DATETIME(3) DEFAULT '2031-04-05 06:07:08.09'",
        "TIMESTAMP NULL DEFAULT '2031-04-05 06:07:08'",
        "TIME(2) DEFAULT '-100:00:00.5'",
        "CHAR(4) DEFAULT 'é '",
        "BINARY(3) DEFAULT x'FF'",
        "ENUM('a', 'b') DEFAULT 'b'",
        "SET('a', 'b', 'c') DEFAULT 'c,a'",
        *(f"{kind} NOT NULL" for kind in ("INT", "DECIMAL(4,2)", "DATE", "TIME", "ENUM('x')", "BINARY(2)", "BLOB")),
        *(f"{kind} NOT NULL" for kind in ("YEAR", "BIT(3)", "FLOAT", "DOUBLE(5,2)", "DATETIME(2)", "SET('a')", "TEXT")),
    ]
    if my.value("SELECT VERSION() LIKE '%MariaDB%'"):
        columns += ["UUID DEFAULT '123e4567-e89b-12d3-a456-426614174000'", "UUID NOT NULL", "INET6 NOT NULL"]
    definitions = ", ".join(f"c{number} {column}" for number, column in enumerate(columns))
    my.execute(f"SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, {definitions})")
    cdc.follow("t")
    my.execute("SET binlog_row_image = MINIMAL; INSERT INTO t (id) VALUES (1)")
    cdc.assert_equal("t")
