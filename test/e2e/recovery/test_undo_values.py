"""Every type makes the round trip through undo_sql exactly, whatever the session that runs the script."""

import pytest
from harness.recovery import assert_round_trip, commit, contents, run_script, undo_script
from harness.refusals import refused

# For each type, the values of successive rows. Shorter lists are filled with NULL.
VALUES = {
    "TINYINT": ["-128", "127"],
    "BIGINT": ["-9223372036854775808", "9223372036854775807"],
    "BIGINT UNSIGNED": ["18446744073709551615", "0"],
    "INT(5) ZEROFILL": ["7"],
    "YEAR": ["0", "1901", "2155"],
    "DECIMAL(65, 30)": ["-0.000000000000000000000000000001", "99999999999999999999999999999999999.5"],
    "FLOAT": ["0.1", "3.4028234e38", "1.1754944e-38", "16777217", "-0e0"],
    "FLOAT(7, 3)": ["1234.567", "-0.001"],
    "DOUBLE": ["0.30000000000000004", "1.7976931348623157e308", "5e-324", "-0e0"],
    "BIT(1)": ["0", "1"],
    "BIT(64)": ["18446744073709551615", "1"],
    "DATE": ["'0001-01-01'", "'9999-12-31'"],
    "DATETIME(6)": ["'2021-03-28 02:30:00.000001'", "'1000-01-01'"],
    "TIMESTAMP(6) NULL": ["'2021-10-31 00:30:00.5'", "'2021-10-31 01:30:00.5'", "'1970-01-01 00:00:01'"],
    "TIME(6)": ["'-838:59:59'", "'-00:00:00.000001'", "'100:00:00'"],
    "CHAR(5)": ["'a '", "''", "' a'"],
    "VARCHAR(40) CHARSET utf8mb4": [
        "'it''s \\\\ \"q\" \\n\\r\\Z'",
        "''",
        "'😀 é  '",
        "'NULL'",
        "'\ufffd'",
        "'; -- %s'",
    ],
    "TEXT CHARSET utf8mb4": ["REPEAT('é\\\\', 2000)"],
    "TEXT CHARSET latin1": ["X'80819dff'", "REPEAT('é', 2000)", "'what?'"],
    "ENUM('a', '1', 'é', 'it''s') CHARSET latin1": ["'1'", "'é'", "4", "'wrong'"],
    "SET('a', 'b', '3')": ["''", "'a,3'", "4"],
    "BINARY(4)": ["X'00'", "X'ff5c27'"],
    "BLOB": ["''", "X'005c27ff'", "REPEAT(X'00ff', 2000)"],
    "GEOMETRY": ["ST_GeomFromText('POINT(0.1 -2)')", "ST_GeomFromText('LINESTRING(1 2, 3 4)', 4326)"],
    "JSON": [
        "'null'",
        """'{"b":  [1, 1.0, -2.5e-300, 1e300, 18446744073709551615, true, null], "a\\\\n": "é\\\\\\\\", "": ""}'""",
        "JSON_OBJECT('d', 1.50, 'f', 0.1e0 + 0.2e0, 'at', DATE '2020-01-02')",
        "'\"text\"'",
        "'2.5'",
    ],
}
MARIADB_VALUES = {"UUID": ["'123e4567-e89b-12d3-a456-426655440000'"], "INET6": ["'::ffff:1.2.3.4'", "'2001:db8::1'"]}


def test_every_type_in_any_session(my, cdc):
    values = VALUES | (MARIADB_VALUES if my.server.is_mariadb else {})
    names = [f"c{i}" for i in range(len(values))]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, values, strict=True))
    rows = [[column[row] if row < len(column) else "NULL" for column in values.values()] for row in range(7)]
    my.execute(f"""
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, {columns}, `odd `` ?` INT DEFAULT 1,
          touched TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6),
          half INT AS (`odd `` ?` DIV 2) STORED, twice INT AS (`odd `` ?` * 2) VIRTUAL);
        CREATE TABLE bag (id INT, {columns})""")
    cdc.add_database(history=True)
    cdc.wait()
    inserts = "; ".join(
        f"INSERT IGNORE INTO {table} (id, {', '.join(names)}) VALUES ({key}, {', '.join(row)})"
        for table in ("t", "bag")
        for key, row in enumerate(rows)
    )
    my.execute("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00'")
    assert_round_trip(cdc, inserts)
    commit(my, inserts)

    odd = my.session()
    modes = "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,PIPES_AS_CONCAT,TRADITIONAL"
    odd.execute(f"SET NAMES gbk, time_zone = '-07:30', sql_safe_updates = 1, sql_mode = '{modes}'")
    if my.server.is_mariadb:
        odd.execute("SET sql_mode = CONCAT(@@sql_mode, ',EMPTY_STRING_IS_NULL,ORACLE')")
    settings = "SELECT @@sql_mode, @@time_zone, @@character_set_client, @@collation_connection, @@autocommit"
    before = odd.rows(settings)
    emptied = ", ".join(f"{name} = NULL" for name in names)
    for sql in (
        "DELETE FROM t; DELETE FROM bag",
        f"UPDATE t SET {emptied}; UPDATE bag SET {emptied}",
        "UPDATE t SET `odd `` ?` = 9, touched = touched; UPDATE bag SET id = id + 1; UPDATE t SET id = id + 100",
    ):
        script = assert_round_trip(cdc, sql, odd)
        assert all(line.isascii() and "\\" not in line and "\n" not in line for line in script)
    assert odd.rows(settings) == before
    assert "triggers will fire" in "".join(line for line in script if line.startswith("--"))
    cdc.wait()


def test_every_character_set(my, cdc):
    charsets = [row[0] for row in my.rows("SHOW CHARACTER SET") if row[0] not in ("binary", "filename")]
    my.execute(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c_{c} VARCHAR(99) CHARSET {c}' for c in charsets)})")
    converted = ", ".join(
        f"REPLACE(CONVERT(_utf8mb4 'Az é ß ж ω ש 漢 한 ｱ 😀 [' USING {c}), '?', '')" for c in charsets
    )
    my.execute(f"SET sql_mode = ''; INSERT INTO t VALUES (1, {converted})")
    cdc.follow("t", history=True)
    for sql in ("DELETE FROM t", "UPDATE t SET id = 2"):
        assert_round_trip(cdc, sql)


@pytest.mark.one_server
def test_values_without_an_exact_record_are_refused(my, cdc):
    my.execute("""
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE t (id INT PRIMARY KEY, day DATE, note VARCHAR(9), kanji CHAR(1) CHARSET cp932,
                        FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1), (2), (3), (4), (5); SET sql_mode = '';
        INSERT INTO t VALUES (1, 0, '', ''), (2, 0, '', ''), (3, NULL, 'a\\0', ''), (4, NULL, '', X'8790'),
                             (5, NULL, '', '')""")
    cdc.add_database(history=True)
    cdc.wait()
    assert_round_trip(cdc, "DELETE FROM parent WHERE id = 5")
    for table, key, column in [("t", 1, "day"), ("parent", 2, "day"), ("t", 3, "note"), ("t", 4, "kanji")]:
        position = commit(my, f"DELETE FROM {table} WHERE id = {key}")
        with refused("55000", rf"column `{column}` of the row .*\.t \(id = {key}\) has no exact record", "as_of"):
            undo_script(cdc, position)


@pytest.mark.one_server
def test_targets_with_other_types(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id BINARY(16) PRIMARY KEY, flag TINYINT(1), bits BIT(8), s SET('a', 'b'), e ENUM('x', 'y'));
        INSERT INTO t VALUES (X'00112233445566778899aabbccddeeff', 1, 200, 'a,b', 'y');
        CREATE TABLE lossy (id INT PRIMARY KEY, code VARCHAR(9)); INSERT INTO lossy VALUES (1, '007')""")
    pg.execute("""
        CREATE TYPE letter AS ENUM ('x', 'y'); CREATE TABLE lossy (id int PRIMARY KEY, code int);
        CREATE TABLE own (id uuid PRIMARY KEY, flag bool, bits int, s text[], e letter)""")
    cdc.follow("t", target="own", history=True)
    cdc.follow("lossy", target="lossy", history=True)
    assert_round_trip(cdc, "DELETE FROM t")
    with refused("55000", "column `code` of .*lossy has no exact record", ""):
        undo_script(cdc, commit(my, "DELETE FROM lossy"))


@pytest.mark.one_server
def test_the_script_is_in_the_columns_of_today(my, cdc):
    my.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3)"
    )
    cdc.follow("t", history=True)
    position = commit(my, "DELETE FROM t WHERE id = 1; UPDATE t SET a = 9 WHERE id = 2")
    my.execute("ALTER TABLE t CHANGE a amount BIGINT, DROP b, ADD c INT NOT NULL DEFAULT 5; RENAME TABLE t TO u")
    run_script(my, undo_script(cdc, position))
    before = contents(my)
    assert before["u"][1] == [(1, 1, 5), (2, 2, 5), (3, 3, 5)]
    my.execute("TRUNCATE u")
    run_script(my, undo_script(cdc, my.server.binlog_position()))
    assert contents(my) == before


CASCADING = """
    CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3), (4);
    CREATE TABLE child (id INT PRIMARY KEY, p INT, note VARCHAR(9) DEFAULT 'none',
                        FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO child VALUES (1, 1, 'secret'), (2, 2, 'b'), (3, 3, 'c'), (4, 4, 'd')"""


@pytest.mark.servers("mariadb", "mysql84")
@pytest.mark.one_server
def test_values_that_were_changed_in_the_target_do_not_go_to_mysql(my, pg, cdc):
    my.execute(CASCADING)
    pg.execute("""
        CREATE TABLE child (id int PRIMARY KEY, p int, note text);
        CREATE FUNCTION mask() RETURNS trigger LANGUAGE plpgsql AS
          $$BEGIN NEW.note = replace(NEW.note, 'secret', '***'); RETURN NEW; END$$;
        CREATE TRIGGER mask BEFORE INSERT OR UPDATE ON child FOR EACH ROW EXECUTE FUNCTION mask();
        ALTER TABLE child ENABLE ALWAYS TRIGGER mask""")
    cdc.add_table("parent", history=True)
    child = cdc.follow("child", target="public.child", history=True)
    cdc.call("resync", child)
    cdc.wait()
    pg.execute("UPDATE child SET note = 'by hand' WHERE id IN (2, 3)")
    my.execute("UPDATE parent SET id = 20 WHERE id = 2; UPDATE child SET note = 'sent' WHERE id = 3")
    my.execute("ALTER TABLE child ADD later INT")
    for parent, row in [(1, 1), (20, 2)]:
        position = commit(my, f"DELETE FROM parent WHERE id = {parent}")
        with refused("55000", f'row {{"id": {row}}} of .*child has no exact record', "as_of"):
            undo_script(cdc, position)
    assert_round_trip(cdc, "DELETE FROM parent")


@pytest.mark.servers("mariadb")
@pytest.mark.refetches
def test_a_cascade_to_a_row_that_waits_to_be_read_again(my, cdc):
    my.execute(CASCADING + "; ALTER TABLE child ADD twice INT AS (id * 2) STORED")
    cdc.add_database(history=True)
    cdc.wait()
    cdc.pause()
    my.execute("SET binlog_row_image = MINIMAL; REPLACE INTO child (id, p) VALUES (1, 1)")
    stale = commit(my, "DELETE FROM parent WHERE id = 1")
    before = contents(my)
    sound = commit(my, "DELETE FROM parent WHERE id = 2")
    cdc.resume()
    with refused("55000", "has no exact record", "as_of"):
        undo_script(cdc, stale)
    run_script(my, undo_script(cdc, sound))
    assert contents(my) == before
    assert_round_trip(cdc, "UPDATE child SET note = 'x'")
