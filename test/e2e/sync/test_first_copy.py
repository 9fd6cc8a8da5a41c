"""The first copy: in chunks, for any key, while the source takes writes, and resumed after a crash."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Cdc, poll
from harness.background import Repeat

# The columns and key of a table, and the SQL of the key's nth value. Where it can, MySQL's order of the values
# differs from that of their bytes or text.
KEYS = {
    "signed": ("a INT, PRIMARY KEY (a)", lambda n: [n - 150]),
    "unsigned": ("a BIGINT UNSIGNED, PRIMARY KEY (a)", lambda n: [2**63 - 150 + n]),
    "composite": (
        "a INT, b VARCHAR(9), c INT, PRIMARY KEY (c, b, a)",
        lambda n: [n // 12, f"'{'aB_d'[n % 4]}'", n % 3],
    ),
    "descending": ("a INT, b INT, PRIMARY KEY (a DESC, b)", lambda n: [n // 10, n % 10]),
    "collated": (
        "a VARCHAR(9) COLLATE utf8mb4_general_ci, PRIMARY KEY (a)",
        lambda n: ["'" + ["a", "B", "é", "_", "''", "\\\\", "山", "%"][n % 8] + f"{n}'"],
    ),
    "latin1": ("a CHAR(9) CHARSET latin1, PRIMARY KEY (a)", lambda n: [f"'{'zÅäö€A'[n % 6]}{n}'"]),
    "binary": ("a BINARY(4), PRIMARY KEY (a)", lambda n: [f"x'{n * 39 % 256:02x}{n // 256:02x}'"]),
    "varbinary": ("a VARBINARY(9), PRIMARY KEY (a)", lambda n: [f"x'{n // 3 * 2:02x}{'00' * (n % 3)}'"]),
    "prefix": ("a TEXT, PRIMARY KEY (a(3))", lambda n: [f"'{n:03} and a tail'"]),
    "enum": ("a ENUM('z', '2', 'm', '1', 'a'), b INT, PRIMARY KEY (a, b)", lambda n: [n % 5 + 1, n // 5]),
    "set": ("a SET('z', 'm', 'a'), b INT, PRIMARY KEY (a, b)", lambda n: [n % 8, n // 8]),
    "bit": ("a BIT(12), PRIMARY KEY (a)", lambda n: [n * 13]),
    "decimal": ("a DECIMAL(30, 25), PRIMARY KEY (a)", lambda n: [f"-1.{n:025}"]),
    "float": ("a FLOAT, PRIMARY KEY (a)", lambda n: [1234567 + n / 8]),
    "time": ("a TIME(2), PRIMARY KEY (a)", lambda n: [f"SEC_TO_TIME({(n - 150) / 4})"]),
    "datetime": ("a DATETIME(6), PRIMARY KEY (a)", lambda n: [f"'2031-01-01 00:00:00.{n:06}'"]),
    # Berlin's clocks go back in this hour.
    "timestamp": (
        "a TIMESTAMP DEFAULT '2001-01-01', PRIMARY KEY (a)",
        lambda n: [f"FROM_UNIXTIME({1919289600 + n * 24})"],
    ),
    "unique": ("a INT NOT NULL, UNIQUE (a)", lambda n: [n]),
    "none": ("a INT", lambda n: [n % 40]),
}
KEY_VALUES = 300


def fill(my, table, count):
    my.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT)")
    my.execute(f"INSERT INTO {table} VALUES " + ", ".join(f"({n}, {n})" for n in range(count)))


def slow_copies(pg, chunk_rows, rows_per_second):
    pg.server.set("mysql_cdc.chunk_rows", chunk_rows)
    pg.server.set("mysql_cdc.copy_rows_per_second", rows_per_second)


def create_keyed(my, kind):
    """Creates the table `t` with two thirds of the key's values, and returns a function that changes it at random."""
    definition, key = KEYS[kind]
    session = my.session()
    session.execute(f"SET time_zone = '+00:00'; CREATE TABLE t (v INT, {definition})")
    rows = ", ".join(f"({n}, {', '.join(map(str, key(n)))})" for n in range(KEY_VALUES) if n % 3)
    session.execute(f"INSERT INTO t VALUES {rows}")
    chance = random.Random(kind)

    def change():
        n, other = chance.randrange(KEY_VALUES), chance.randrange(KEY_VALUES)
        assignments = ", ".join(f"{column} = {value}" for column, value in zip("abc", key(other), strict=False))
        statements = [
            f"REPLACE INTO t SET v = {other}, {assignments}",
            f"UPDATE t SET v = {other} WHERE v = {n}",
            f"UPDATE IGNORE t SET {assignments} WHERE v = {n}",
            f"DELETE FROM t WHERE v = {n} LIMIT 1",
        ]
        session.execute(chance.choice(statements))

    return change


@pytest.mark.parametrize("kind", KEYS)
def test_any_key_is_copied_at_rest_and_under_writes(my, pg, cdc, kind):
    change = create_keyed(my, kind)
    slow_copies(pg, 7, 0)
    cdc.follow("t")
    cdc.assert_equal()
    assert cdc.table_status("t")["rows_copied"] == 200

    slow_copies(pg, 7, 1000)
    with Repeat(change) as writes:
        writes.advance(5)
        cdc.follow("t", target="public.second", on_delete="soft")
        writes.advance(5)
    cdc.assert_equal()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.refetches
def test_partial_row_images_during_a_copy(my, pg, cdc, seed):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, body TEXT)")
    my.execute("INSERT INTO t VALUES " + ", ".join(f"({n}, 0, 'body {n}')" for n in range(0, 600, 2)))
    slow_copies(pg, 10, 1000)
    session, chance = my.session(), random.Random(seed)
    session.execute("SET binlog_row_image = MINIMAL")

    def change():
        n, other = chance.randrange(600), chance.randrange(600)
        action = chance.choice(["UPDATE t SET v = v + 1", f"UPDATE IGNORE t SET id = {other}", "DELETE FROM t"])
        session.execute(f"{action} WHERE id = {n}; INSERT IGNORE INTO t (id) VALUES ({chance.randrange(6000)})")

    with Repeat(change):
        cdc.follow("t")
    cdc.assert_equal()


def test_other_tables_stream_while_one_is_copied(my, pg, cdc):
    fill(my, "small", 1)
    fill(my, "large", 3000)
    small = cdc.follow("small")
    slow_copies(pg, 10, 20)
    cdc.add_table("large")
    poll(lambda: cdc.table_status("large")["rows_copied"])

    my.execute("UPDATE small SET v = 77")
    poll(lambda: pg.value(f"SELECT v FROM {small}"), 77)
    large = cdc.table_status("large")
    assert large["state"] == "copying"
    assert 0 < large["rows_copied"] < 3000
    assert 0 <= large["progress"] < 100

    slow_copies(pg, 500, 0)
    cdc.assert_equal()
    large = cdc.table_status("large")
    assert (large["rows_copied"], large["progress"]) == (3000, 100)


def test_a_copy_goes_on_where_a_crash_left_it(my, pg, cdc):
    fill(my, "t", 3000)
    slow_copies(pg, 50, 1000)
    target = cdc.add_table("t")
    poll(lambda: cdc.table_status("t")["rows_copied"] >= 300)
    slow_copies(pg, 10, 10)
    pg.execute("CHECKPOINT")
    pg.server.kill()

    # A copy that began again would bring this change, which the binlog does not have.
    my.execute("SET sql_log_bin = 0; UPDATE t SET v = -1 WHERE id = 0; SET sql_log_bin = 1")
    my.execute(
        "DELETE FROM t WHERE id IN (1, 2990); UPDATE t SET id = 5000 WHERE id = 2; UPDATE t SET id = -1 WHERE id = 2991"
    )
    pg.server.start()
    assert cdc.table_status("t")["state"] == "copying"
    slow_copies(pg, 500, 0)
    cdc.wait()
    assert pg.value(f"SELECT v FROM {target} WHERE id = 0") == 0

    my.execute("UPDATE t SET v = 9 WHERE id = 0")
    cdc.assert_equal()


@pytest.mark.parametrize("on_delete", ["hard", "soft"])
def test_an_adopted_target_gets_only_the_differences(my, pg, cdc, on_delete):
    fill(my, "t", 100)
    pg.execute("""
        CREATE TABLE old (id int PRIMARY KEY, v int);
        INSERT INTO old SELECT n, CASE WHEN n % 10 = 0 THEN -1 ELSE n END
        FROM generate_series(-5, 120) n WHERE n % 7 <> 0""")
    right = "SELECT id, xmin::text FROM old WHERE id BETWEEN 0 AND 99 AND id % 7 > 0 AND id % 10 > 0 ORDER BY id"
    strays = "SELECT count(*) FROM old WHERE id NOT BETWEEN 0 AND 99"
    untouched, stray_count = pg.rows(right), pg.value(strays)
    slow_copies(pg, 9, 0)

    cdc.follow("t", target="public.old", adopt=True, on_delete=on_delete)

    cdc.assert_equal()
    assert pg.rows(right) == untouched
    assert pg.value(strays) == (stray_count if on_delete == "soft" else 0)


@pytest.mark.one_server
def test_an_adopted_target_under_writes_and_a_crash(my, pg, cdc):
    change = create_keyed(my, "signed")
    pg.execute("CREATE TABLE old (a int PRIMARY KEY, v int); INSERT INTO old SELECT generate_series(-200, 200), -1")
    slow_copies(pg, 7, 200)
    with Repeat(change):
        cdc.add_table("t", target="public.old", adopt=True)
        poll(lambda: cdc.table_status("t")["rows_copied"])
        pg.server.crash()
        cdc.wait()
    cdc.assert_equal()


def delay_visibility(server):
    """The next commit stays unseen for a second or more after it has reached the binlog."""
    if server.is_mariadb:
        # It waits for an acknowledgement that no replica gives.
        server.admin.execute("""
            SET GLOBAL rpl_semi_sync_master_enabled = 0;
            SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_timeout = 1500;
            SET GLOBAL rpl_semi_sync_master_enabled = 1""")
    else:
        server.admin.execute("SET GLOBAL binlog_group_commit_sync_delay = 1000000")


@pytest.mark.parametrize("gtids", [False, True])
def test_a_commit_that_is_logged_but_not_yet_visible_is_not_lost(flavour, new_mysql, pg, gtids):
    options = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"] if gtids else ["--gtid-mode=OFF"]
    server = new_mysql(*(["--gtid-strict-mode"] * gtids if flavour.startswith("mariadb") else options))
    my = server.create_database()
    cdc = Cdc(my, pg)
    fill(my, "first", 5)
    fill(my, "second", 5)

    # The first table meets the gap with a new source, and the second with one that is streaming.
    for table in ("first", "second"):
        delay_visibility(server)
        before = server.binlog_position()
        changes = f"""BEGIN; INSERT INTO {table} VALUES (99, 99); UPDATE {table} SET v = -1 WHERE id = 1;
                      DELETE FROM {table} WHERE id = 2; COMMIT"""
        with ThreadPoolExecutor() as threads:
            commit = threads.submit(my.session().execute, changes)
            poll(lambda before=before: server.binlog_position() != before)
            assert my.value(f"SELECT count(*) FROM {table} WHERE id = 99") == 0, "the gap is not open"
            cdc.add_table(table)
            commit.result()
        cdc.assert_equal(table)
