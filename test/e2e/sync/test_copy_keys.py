"""A copy in tiny chunks meets every row once, whatever the key's type, collation and direction."""

import pytest

KEYS = {
    "BIGINT UNSIGNED": ["0", "9223372036854775808", "18446744073709551614", "18446744073709551615"],
    "YEAR": ["0", "1901", "2000", "2155"],
    "DECIMAL(40,2) ZEROFILL": ["0", "0.5", "98765432109876543210987654321.01", "98765432109876543210987654321.02"],
    "FLOAT": ["0.1", "0.3", "1234567.875", "-3e38"],
    "DOUBLE": ["0.3", "0.30000000000000004", "-1e300"],
    "BIT(64)": ["0", "1", "x'8000001100000003'", "x'8000001100000004'"],
    "DATETIME(6)": ["'1000-01-01'", "'2031-04-05 06:07:08.000009'", "'2031-04-05 06:07:08.00001'"],
    "TIMESTAMP(3)": ["'1970-01-02'", "'2030-10-27 00:20:00.5'", "'2030-10-27 01:20:00.5'"],
    "TIME(4)": ["'-837:12:05.0003'", "'-00:00:00.07'", "'9:00:00'", "'101:30:00'"],
    "VARCHAR(9) COLLATE latin1_german2_ci": ["''", "'ä'", "'af'", "'ad'", "'B'"],
    "CHAR(9) CHARSET utf8mb4": ["'a'", "'a\\t'", "'B'", "'🌲'", "'山'"],
    "VARCHAR(9) CHARSET gbk": ["'山'", "'水'", "'a'"],
    "VARCHAR(4) CHARSET utf16": ["'🌲'", "'a'", "'B'"],
    "BINARY(4)": ["x'00'", "x'20'", "x'ab12'", "x'ab120001'"],
    "ENUM('z','3','a','1')": ["'z'", "'3'", "'a'", "'1'"],
    "SET('z','a','m')": ["''", "'z'", "'a,m'", "'m'"],
    "SET({})".format(",".join(f"'l{bit}'" for bit in range(64))): ["'l0'", "'l62'", "'l63'", "'l0,l63'"],
    "TEXT": ["'ab'", "'abcdef'", "'abd'", "'ABEz'", "'b'"],
}
MARIADB_KEYS = {
    "UUID": ["'123e4567-e89b-12d3-a456-426655440000'", "'023e4567-e89b-12d3-a456-526655440000'"],
    "INET6": ["'::1'", "'ff::'", "'::ffff:1.2.3.4'"],
}


def test_every_kind_of_key(my, pg, cdc):
    pg.server.set("mysql_cdc.chunk_rows", 3)
    my.execute("SET time_zone = '+00:00'")
    for number, (type_, values) in enumerate((KEYS | (MARIADB_KEYS if my.server.is_mariadb else {})).items()):
        part = "k(3)" if type_ == "TEXT" else "k"
        for name, key in [(f"up{number}", f"i, {part}"), (f"down{number}", f"{part} DESC, i")]:
            my.execute(f"CREATE TABLE {name} (k {type_}, i INT, PRIMARY KEY ({key}))")
            my.execute(f"INSERT INTO {name} VALUES " + ", ".join(f"({k}, {i})" for k in values for i in (1, 2)))
    cdc.add_database()
    cdc.assert_equal()


def test_rows_far_larger_than_the_first_ones(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
    my.execute(
        "INSERT INTO t VALUES " + ", ".join(f"({n}, REPEAT('x', {1 if n < 20 else 3000000}))" for n in range(28))
    )
    cdc.add_table("t")
    cdc.assert_equal("t")


@pytest.mark.resyncs
def test_labels_that_show_create_table_hides(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, e ENUM('🌲', 'why?', '🌳'), s SET('a', '🌲', '🌳')) CHARSET utf8mb4
          COLLATE utf8mb4_bin;
        INSERT INTO t VALUES (1, '🌲', 'a,🌲'), (2, 'why?', '')""")
    target = cdc.follow("t")
    my.execute("INSERT INTO t VALUES (3, '🌳', '🌲,🌳')")
    cdc.wait()
    assert pg.rows(f"SELECT e, s FROM {target} ORDER BY id") == [("🌲", "a,🌲"), ("why?", ""), ("🌳", "🌲,🌳")]


@pytest.mark.resyncs
@pytest.mark.refetches
@pytest.mark.parametrize("key", ["id, v", "v"])
def test_a_refetch_is_not_read_by_a_key_that_the_table_has_lost(my, pg, cdc, key):
    my.execute("CREATE TABLE t (id CHAR(1) PRIMARY KEY, v INT NOT NULL, a INT, b INT)")
    my.execute("INSERT INTO t VALUES ('x', 1, 1, 1), ('y', 2, 2, 2)")
    target = cdc.follow("t", query="SELECT id, v, a + b AS total FROM t")
    cdc.pause()
    # The query also reads b, which this image lacks.
    my.execute("SET binlog_row_image = MINIMAL; UPDATE t SET a = 5 WHERE id = 'x'")
    my.execute(f"ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY ({key})")
    cdc.resume()
    cdc.wait(20)
    assert pg.rows(f"SELECT id, v, total FROM {target} ORDER BY id") == [("x", 1, 6), ("y", 2, 4)]
    assert not cdc.events("error")
