"""The comparer judges every other test, so it must itself tell right values from nearly right ones."""

import pytest

from harness.compare import assert_default_types, assert_rows_equal

# A MySQL type and value; the PostgreSQL type; the right value; a wrong one.
VALUES = [
    ("BIGINT UNSIGNED", "18000000000000000001", "numeric(20)", "18000000000000000001", "18000000000000000000"),
    ("SMALLINT UNSIGNED", "NULL", "integer", None, "0"),
    ("YEAR", "2033", "smallint", "2033", "33"),
    ("DECIMAL(40,30)", "1.000000000000000000000000000007", "numeric(40,30)", "1." + "0" * 29 + "7", "1"),
    ("FLOAT", "1234567.875", "real", "1234567.875", "1234570"),
    ("DOUBLE", "0.30000000000000004", "double precision", "0.30000000000000004", "0.3"),
    ("BIT(10)", "b'1000000011'", "bit(10)", "1000000011", "1100000001"),
    ("DATE", "'0000-00-00'", "date", None, "-infinity"),
    ("DATE NOT NULL", "'2031-02-30'", "date", "-infinity", None),
    ("DATETIME(6)", "'2031-04-05 06:07:08.000009'", "timestamp", "2031-04-05 06:07:08.000009", "2031-04-05 06:07:08"),
    ("TIMESTAMP NULL", "'2030-07-01 12:00:00'", "timestamptz", "2030-07-01 10:00+00", "2030-07-01 12:00+00"),
    ("TIME(2)", "'-00:00:00.07'", "interval", "-0.07 s", "0.07 s"),
    ("VARCHAR(5) CHARSET utf8mb4", r"'é\0 '", "text", "é\ufffd ", "é\ufffd"),
    ("BINARY(3)", "x'AB'", "bytea", r"\xab0000", r"\xab"),
]
MYSQL_VALUES = [
    ("JSON", """'{"b": [1, true], "a": 0.1}'""", "jsonb", '{"a":0.1,"b":[1,true]}', '{"a":0.1,"b":[1,1]}'),
    ("JSON", "'null'", "jsonb", "null", None),
]
MARIADB_VALUES = [("INET6", "'2001:db8::'", "inet", "2001:db8::", "2001:db8::1")]


@pytest.fixture
def plain(pg_server):
    return pg_server.create_database(extension=False)


def test_values(my, plain):
    my.execute("SET sql_mode = 'ALLOW_INVALID_DATES'")
    values = VALUES + (MARIADB_VALUES if my.server.is_mariadb else MYSQL_VALUES)
    for number, (source_type, literal, target_type, right, wrong) in enumerate(values):
        table = f"t{number}"
        my.execute(f"CREATE TABLE {table} (V {source_type}); INSERT INTO {table} VALUES ({literal})")
        plain.execute(f"CREATE TABLE {table} (v {target_type})")
        plain.execute(f"INSERT INTO {table} VALUES (%s)", [right])
        assert_rows_equal(my, table, plain, table)
        assert_default_types(my, table, plain, table)
        plain.execute(f"UPDATE {table} SET v = %s", [wrong])
        with pytest.raises(AssertionError, match="1 only in the source"):
            assert_rows_equal(my, table, plain, table)


@pytest.mark.one_server
def test_equal_rows_are_counted(my, plain):
    my.execute("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (1), (2)")
    plain.execute("CREATE TABLE t (n int); INSERT INTO t VALUES (1), (2), (2)")
    with pytest.raises(AssertionError, match="1 only in the target"):
        assert_rows_equal(my, "t", plain, "t")
